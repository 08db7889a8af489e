/*
 * A preset says what an agent or a tool needs of the person's home. The built-in ones are the files
 * in presets/; docs/presets.md describes their fields.
 */
#pragma once

#include <limits.h>

#include "shared/config/config.h"
#include "shared/json/json.h"

struct presets {
	cJSON *all;	    /* by name; those that share one are merged */
	cJSON *chosen;	    /* an array that refers to those which apply */
	const cJSON *agent; /* the one that the command is known by, or NULL */
};

/* Reads the built-in presets and the config's, and chooses for COMMAND, which ends with NULL. */
int presets_load(const struct config *config, char *const *command, struct presets *ret_presets,
		 struct error *error);
void presets_release(struct presets *presets);

#define PRESET_EACH(item, preset, field) \
	for (const cJSON *(item) = preset_first(preset, field); item; (item) = (item)->next)

static inline const cJSON *preset_first(const cJSON *preset, const char *field)
{
	const cJSON *list = json_member(preset, field);

	return list ? list->child : NULL;
}

static inline const char *preset_name(const cJSON *preset)
{
	return json_string(preset, "name");
}

/* Whether one of the patterns in a list matches TEXT. */
bool preset_matches(const cJSON *preset, const char *field, const char *text);

/* The preset whose "movedBy" holds for all others too. */
const cJSON *presets_common(const struct presets *presets);

/* The absolute path that a variable of "movedBy" holds, or false. */
bool preset_move_target(const cJSON *move, char ret_path[static PATH_MAX]);

/* Where a preset's PATH is for this person, after the variables that move it. */
int preset_locate(const struct presets *presets, const cJSON *preset, const char *path,
		  char ret_path[static PATH_MAX]);
