/*
 * A value on its way into a setting. Every source gives it as JSON, so that one check serves all.
 * SUBJECT begins each error: "WARDFS_PROFILE", or "config.json: profile".
 */
#pragma once

#include "shared/config/setting.h"
#include "shared/json/json.h"

/* Reads a variable's text. What does not suit the setting stays a string, for value_check. */
int value_from_text(const struct setting *setting, const char *text, const char *subject,
		    cJSON **ret_value, struct error *error);

int value_check(const struct setting *setting, const cJSON *value, const char *subject,
		struct error *error);

/* A checked boolean, choice or integer, as a number. */
int64_t value_number(const struct setting *setting, const cJSON *value);

/* The reverse, for printing: it keeps every digit, as cJSON's own numbers do not. */
cJSON *value_from_number(const struct setting *setting, int64_t number);

/* The setting's default, or null when it is worked out. NULL when out of memory. */
cJSON *value_default(const struct setting *setting);

/* The fields of struct config, reached through their settings. */

/* Where values come from. */
struct value_source {
	const char *name;
	const char *folder; /* for its relative paths; NULL for the current one */
};

/* Each for the settings of its own types: boolean, choice or integer; name or path; list. */
int64_t field_number(const struct config *config, const struct setting *setting);
const char *field_text(const struct config *config, const struct setting *setting);
const struct config_list *field_list(const struct config *config, const struct setting *setting);

/* Takes a checked value in place of the present one. */
int field_set(struct config *config, const struct setting *setting, const cJSON *value,
	      const struct value_source *source, struct error *error);

/* Adds a checked list's items to the present ones. */
int field_extend(struct config *config, const struct setting *setting, const cJSON *items,
		 const struct value_source *source, struct error *error);

/* Frees what the field holds. */
void field_clear(struct config *config, const struct setting *setting);
