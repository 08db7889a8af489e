#include "shared/config/setting.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>

#include "shared/text/text.h"

#define MAX_BYTES ((INT64_C(1) << 53) - 1) /* JSON's numbers are exact up to here */
#define MAX_RATE 1000000000

/* Does not compile unless the field has the type that the row claims. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a type's name cannot be put in parentheses */
#define FIELD(value_type, c_type, field)                                          \
	.type = value_type, .offset = _Generic((struct config){ 0 }.field, c_type \
					       : offsetof(struct config, field))
/* NOLINTEND(bugprone-macro-parentheses) */

#define BOOLEAN(field) FIELD(VALUE_BOOLEAN, bool, field)
#define CHOICE(field, ...)                    \
	FIELD(VALUE_CHOICE, unsigned, field), \
		.choices = ((const char *const[]){ __VA_ARGS__, NULL })
#define BYTES(field) FIELD(VALUE_INTEGER, int64_t, field), .min = 1, .max = MAX_BYTES
#define QUOTA(field) FIELD(VALUE_INTEGER, int64_t, field), .max = MAX_BYTES, .nullable = true
#define RATE(field) FIELD(VALUE_INTEGER, int64_t, field), .min = 1, .max = MAX_RATE
#define PERCENT(field) FIELD(VALUE_INTEGER, int64_t, field), .max = 100
#define NAME(field) FIELD(VALUE_NAME, char *, field)
#define PATH(field) FIELD(VALUE_PATH, char *, field)
#define LIST(field) FIELD(VALUE_LIST, struct config_list, field)

const struct setting settings[SETTING_COUNT] = {
#define SETTING(setting_id, ...) { .id = (setting_id), __VA_ARGS__ },
#include "shared/config/settings.def"
#undef SETTING
};

const char *setting_key(enum setting_id id)
{
	return settings[id].key;
}

const struct setting *setting_find(const char *key)
{
	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++) {
		if (text_equal(setting->key, key))
			return setting;
	}
	return NULL;
}

PRINTF_LIKE(2, 3) static void append(struct setting_words *words, const char *format, ...)
{
	const size_t used = strlen(words->text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(words->text + used, sizeof(words->text) - used, format, arguments);
	va_end(arguments);
}

struct setting_words setting_variable(const struct setting *setting)
{
	struct setting_words name = { SETTING_VARIABLE_PREFIX };

	for (const char *letter = setting->key; *letter; letter++)
		append(&name, "%s%c", isupper(*letter) ? "_" : "", toupper(*letter));
	return name;
}

struct setting_words setting_accepts(const struct setting *setting)
{
	struct setting_words words = { "" };

	switch (setting->type) {
	case VALUE_BOOLEAN:
		return (struct setting_words){ "true or false" };
	case VALUE_CHOICE:
		for (const char *const *choice = setting->choices; *choice; choice++)
			append(&words, "%s%s", *choice, choice[1] ? " or " : "");
		break;
	case VALUE_INTEGER:
		append(&words, "%sa whole number from %" PRId64 " to %" PRId64,
		       setting->nullable ? "null or " : "", setting->min, setting->max);
		break;
	case VALUE_NAME:
		return (struct setting_words){ "a name" };
	case VALUE_PATH:
		return (struct setting_words){ "a path" };
	case VALUE_LIST:
		append(&words, "a list of %s", setting->has_objects ? "objects" : "strings");
		break;
	}
	return words;
}

struct setting_words setting_tightening(const struct setting *setting)
{
	static const char *const permissions[] = {
		[TIGHTEN_NEVER] = "not set it",	  [TIGHTEN_RAISE] = "raise it",
		[TIGHTEN_LOWER] = "lower it",	  [TIGHTEN_ADD] = "add to it",
		[TIGHTEN_RESTRICT] = "narrow it", [TIGHTEN_SHORTEN] = "shorten it",
	};
	const bool raises = setting->tightening == TIGHTEN_RAISE;
	struct setting_words words = { "" };

	if (setting->type == VALUE_BOOLEAN && setting->tightening != TIGHTEN_NEVER)
		append(&words, "turn it %s", raises ? "on" : "off");
	else
		append(&words, "%s", permissions[setting->tightening]);
	return words;
}
