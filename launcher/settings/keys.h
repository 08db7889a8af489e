/* The table of the launcher's settings. */
#pragma once

#include "launcher/settings/settings.h"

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

struct key {
	const char *name;
	const char *nested; /* its other name */
	enum key_type type;
	size_t offset;
	const char *preset;
	const char *variable;
	int64_t least; /* of a number; with 1, a size or time cannot be 0 either */
	int64_t most;
	const char *choices; /* in the order of their enum, as "a, b, c" */
};

extern const struct key keys[]; /* ends with a row without a name */

/* By either name. */
const struct key *key_find(const char *name);

/* Whether other launchers read NAME from the same file, though it means nothing here. */
bool key_is_foreign(const char *name);

static inline void *key_field(const struct key *key, struct launcher_settings *settings)
{
	return (char *)settings + key->offset;
}

static inline bool key_is_list(const struct key *key)
{
	return key->type == KEY_WORDS || key->type == KEY_PATHS;
}
