/* The fields of struct config, reached through their settings. */
#pragma once

#include "shared/config/setting.h"
#include "shared/json/json.h"

/* Where values come from. */
struct source {
	const char *name;
	const char *folder; /* for its relative paths; NULL for the current one */
};

/* Each for the settings of its own types: boolean, choice or integer; name or path; list. */
int64_t field_number(const struct config *config, const struct setting *setting);
const char *field_text(const struct config *config, const struct setting *setting);
const struct config_list *field_list(const struct config *config, const struct setting *setting);

/* Takes a checked value in place of the present one. */
int field_set(struct config *config, const struct setting *setting, const cJSON *value,
	      const struct source *source, struct error *error);

/* Adds a checked list's items to the present ones. */
int field_extend(struct config *config, const struct setting *setting, const cJSON *items,
		 const struct source *source, struct error *error);

/* Frees what the field holds. */
void field_clear(struct config *config, const struct setting *setting);
