/*
 * What the readers of each form share. A reader keeps its first complaint and goes on with harmless
 * values, so that a form reads as a plain list of its members.
 */
#pragma once

#include "launcher/manifest/manifest.h"

struct reader {
	const struct package *package;
	struct manifest *manifest;
	struct error *error;
	int result;
};

void reader_complain(struct reader *reader, const char *format, ...) PRINTF_LIKE(2, 3);

/* These give NULL, false or 0 for a member that is missing or null, and complain of a wrong one. */
const cJSON *reader_object(struct reader *reader, const cJSON *parent, const char *key);
const cJSON *reader_array(struct reader *reader, const cJSON *parent, const char *key);
const cJSON *reader_texts(struct reader *reader, const cJSON *parent, const char *key);
const char *reader_text(struct reader *reader, const cJSON *parent, const char *key);
bool reader_boolean(struct reader *reader, const cJSON *parent, const char *key);
int64_t reader_count(struct reader *reader, const cJSON *parent, const char *key);

/* The same for a text that must be there; "" if it is not. */
const char *reader_needed_text(struct reader *reader, const cJSON *parent, const char *key);

void reader_add_argument(struct reader *reader, struct word word);
void reader_add_arguments(struct reader *reader, const cJSON *texts, enum word_syntax syntax);
void reader_add_variable(struct reader *reader, struct word word);
void reader_add_variables(struct reader *reader, const cJSON *object, enum word_syntax syntax);

/* Of two inputs with one key the first stays, and is secret if either is. */
void reader_add_input(struct reader *reader, struct input input);

void reader_set_port(struct reader *reader, int64_t port);

/* The forms. */
void read_v1(struct reader *reader, const cJSON *document);
void read_mcpb(struct reader *reader, const cJSON *document);
void read_npm(struct reader *reader);
void read_registry_entry(struct reader *reader, const cJSON *entry);
