#pragma once

#include "launcher/grants/grants.h"

void grants_withhold(struct grants *grants, const char *remedy, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* Adds a copy of TEXT to an array. */
void grants_append(struct grants *grants, cJSON *array, const char *text);

/* A remedy is made to be pasted, so a stranger's TEXT goes in only if no shell would act on it. */
const char *plain_or(const char *text, const char *placeholder);

/* Whether the server sees an absolute PATH of the host, and may write there if it WRITES. */
bool grants_cover(const struct grants *grants, const char *path, bool writes);

/* The steps of grants_decide, in their order. */
int decide_variables(const struct manifest *manifest, struct grants *grants, struct error *error);
int decide_inputs(const struct manifest *manifest, struct grants *grants, struct error *error);
void decide_limits(const struct manifest *manifest, struct grants *grants);
void note_unmet_requests(const struct manifest *manifest, struct grants *grants);

/* How the person can give an input its value. */
struct error input_remedy(const struct input *input);
