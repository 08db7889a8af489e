/* The table of the launcher's settings, and how each type of value is read from text. */
#pragma once

#include "launcher/settings.h"

enum key_type {
	KEY_URL,
	KEY_PATH,
	KEY_SWITCH,
	KEY_CHOICE,
	KEY_NUMBER,
	KEY_SIZE,
	KEY_TIME,
	KEY_WORDS,
	KEY_PATHS,
};

struct launcher_key {
	const char *name;
	const char *nested; /* its dotted name, as in "cache.dir" */
	enum key_type type;
	size_t offset;
	const char *default_text;
	const char *variable;
	int64_t least; /* of a number; with 1, a size or time cannot be 0 either */
	int64_t most;
	const char *const *choices; /* in the order of their enum; ends with NULL */
};

extern const struct launcher_key keys[]; /* ends with a row without a name */

/* Finds a key by either of its names, in any letter case. */
const struct launcher_key *key_find(const char *name);

/* Whether other launchers read NAME from the same file, though it means nothing here. */
bool key_is_foreign(const char *name);

static inline void *key_field(const struct launcher_key *key, struct launcher_settings *settings)
{
	return (char *)settings + key->offset;
}

static inline bool key_is_list(const struct launcher_key *key)
{
	return key->type == KEY_WORDS || key->type == KEY_PATHS;
}

/* Sets KEY, or adds to its list. A relative path is meant in FOLDER; NULL is the current one. */
int key_set(const struct launcher_key *key, struct launcher_settings *settings, const char *text,
	    const char *folder, struct error *error);

void key_clear(const struct launcher_key *key, struct launcher_settings *settings);
