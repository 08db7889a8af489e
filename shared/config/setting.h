/* What there is to know about each setting. The rows are in settings.def. */
#pragma once

#include "shared/config/config.h"

#define SETTING_MAX_ITEMS 10000
#define SETTING_MAX_NAME_BYTES 128
#define SETTING_MAX_TEXT_BYTES 4095

#define SETTING_VARIABLE_PREFIX "WARDFS_"

enum value_type {
	VALUE_BOOLEAN,
	VALUE_CHOICE,
	VALUE_INTEGER,
	VALUE_NAME,
	VALUE_PATH,
	VALUE_LIST,
};

/* What a workspace's own file may do to a setting. Booleans and choices rank as numbers. */
enum tightening {
	TIGHTEN_NEVER,
	TIGHTEN_RAISE,
	TIGHTEN_LOWER,
	TIGHTEN_ADD,
	TIGHTEN_RESTRICT, /* add a list that a path must suit as well */
	TIGHTEN_SHORTEN,  /* leave items out */
};

struct setting {
	const char *key;
	const char *help;
	const char *default_text; /* the default, as a variable would give it; NULL if worked out */
	const char *flag;	/* without the dashes; NULL for none. A list's flag adds an item. */
	const char *flag_value; /* its value's name in the help; NULL for a switch */
	const char *const *choices; /* ends with NULL */
	size_t offset;		    /* of its field in struct config */
	int64_t min;
	int64_t max;
	enum setting_id id;
	enum value_type type;
	enum tightening tightening;
	bool has_objects; /* a list of JSON objects, which it keeps as text */
	bool nullable;	  /* null stands for CONFIG_UNLIMITED */
	bool adds_up;	  /* over all sources; otherwise the strongest source wins */
};

extern const struct setting settings[SETTING_COUNT];
#define SETTINGS_END (settings + SETTING_COUNT)

struct setting_words {
	char text[96];
};

/* "WARDFS_MAX_FILE_SIZE" */
struct setting_words setting_variable(const struct setting *setting);

/* The values it takes, to follow "must be": "true or false". */
struct setting_words setting_accepts(const struct setting *setting);

/* What a workspace may do to it: "lower it". */
struct setting_words setting_tightening(const struct setting *setting);

/* The setting with exactly this key, or NULL. */
const struct setting *setting_find(const char *key);
