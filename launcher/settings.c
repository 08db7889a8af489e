/* Loading the launcher's settings from their defaults, the file and the variables. */
#include "launcher/settings.h"

#include <assert.h>

#include "launcher/failure.h"
#include "launcher/settings_keys.h"
#include "launcher/yaml.h"
#include "shared/config/places.h"
#include "shared/config/spelling.h"
#include "shared/text/text.h"

/* Reading goes on after a fault, for launcher_settings_salvage. The first one is reported. */
struct settings_loader {
	struct launcher_settings *settings;
	char home[PATH_MAX];
	uint64_t seen; /* a bit for each key that the file has set */
	bool has_failed;
	struct error *error;
};

static void note_fault(struct settings_loader *loading, const char *source,
		       const struct error *cause)
{
	if (!loading->has_failed)
		error_write(loading->error, 0, "%s: %s", source, cause->message);
	loading->has_failed = true;
}

static int refuse_unknown(const char *name, struct error *error)
{
	struct spelling spelling = { .typed = name };

	if (text_ends_with(name, "token"))
		return error_set(error, FAILURE_USAGE,
				 "a token does not belong in this file; use wardfs login");
	for (const struct launcher_key *key = keys; key->name; key++) {
		const char *below = text_after(key->nested, name);

		if (below && *below == '.')
			return error_set(error, FAILURE_USAGE,
					 "it takes keys, as in \"%s: VALUE\" with a plain space",
					 below + 1);
		spelling_offer(&spelling, strchr(name, '.') ? key->nested : key->name);
	}
	return error_set(error, FAILURE_USAGE, "unknown key; the nearest is %s", spelling.nearest);
}

static int add_input(struct launcher_settings *settings, const char *key, const char *text,
		     struct error *error)
{
	settings->user_config = settings->user_config ?: cJSON_CreateObject();

	cJSON *texts = cJSON_GetObjectItemCaseSensitive(settings->user_config, key)
			       ?: cJSON_AddArrayToObject(settings->user_config, key);

	if (!texts || (text && !cJSON_AddItemToArray(texts, cJSON_CreateString(text))))
		return error_set(error, -ENOMEM, "out of memory");
	return 0;
}

static int apply_value(struct settings_loader *loading, const struct yaml_value *value,
		       struct error *error)
{
	const char *input = text_after(value->key, "user_config.");
	if (input)
		return add_input(loading->settings, input, value->text, error);

	const struct launcher_key *key = key_find(value->key);
	if (!key)
		return key_is_foreign(value->key) ? 0 : refuse_unknown(value->key, error);

	const uint64_t bit = UINT64_C(1) << (key - keys);

	if (!key_is_list(key) && (value->is_item || !value->text))
		return error_set(error, FAILURE_USAGE, "it takes one value, not a list");
	if (!value->is_item && (loading->seen & bit))
		return error_set(error, FAILURE_USAGE, "it is set twice; keep one");

	loading->seen |= bit;
	if (value->text)
		return key_set(key, loading->settings, value->text, loading->home, error);

	((struct word_list *)key_field(key, loading->settings))->is_set = true;
	return 0;
}

static void visit_value(const struct yaml_value *value, void *context)
{
	struct settings_loader *loading = context;
	char source[PATH_MAX];
	struct error cause;

	if (apply_value(loading, value, &cause) == 0)
		return;
	snprintf(source, sizeof(source), "%s: line %zu: %.80s", loading->settings->config_file,
		 value->line, value->key);
	note_fault(loading, source, &cause);
}

static int read_file(struct settings_loader *loading, struct error *error)
{
	auto_free char *text = NULL;

	const ssize_t length = yaml_load(loading->settings->config_file, &text, error);
	if (length <= 0)
		return (int)length;
	return yaml_read(text, (size_t)length, visit_value, loading, error);
}

static void apply_sources(struct settings_loader *loading)
{
	struct launcher_settings *settings = loading->settings;
	struct error cause;

	for (const struct launcher_key *key = keys; key->name; key++) {
		if (key->default_text &&
		    key_set(key, settings, key->default_text, NULL, &cause) < 0)
			note_fault(loading, key->name, &cause);
	}
	if (read_file(loading, &cause) < 0)
		note_fault(loading, settings->config_file, &cause);
	for (const struct launcher_key *key = keys; key->name; key++) {
		const char *text = key->variable ? getenv(key->variable) : NULL;

		if (text && *text && key_set(key, settings, text, NULL, &cause) < 0)
			note_fault(loading, key->variable, &cause);
	}
}

/* Leaves the settings NULL only if there is nothing to salvage. */
static int load(struct settings_loader *loading)
{
	auto_launcher_settings struct launcher_settings *settings = calloc(1, sizeof(*settings));
	struct error *error = loading->error;

	if (!settings)
		return error_wrap(error, -ENOMEM, "cannot load the settings");
	if (places_locate(LAUNCHER_HOME, NULL, loading->home, error) < 0 ||
	    places_locate(LAUNCHER_CONFIG, NULL, settings->config_file, error) < 0 ||
	    places_locate(LAUNCHER_LOGINS, loading->home, settings->login_file, error) < 0)
		return FAILURE_USAGE;

	loading->settings = take_ptr(&settings);
	apply_sources(loading);
	return loading->has_failed ? FAILURE_USAGE : 0;
}

int launcher_settings_load(struct launcher_settings **ret_settings, struct error *error)
{
	struct settings_loader loading = { .error = error };
	const int r = load(&loading);
	auto_launcher_settings struct launcher_settings *settings = loading.settings;

	if (r < 0)
		return r;
	if (settings->registry_url && !(settings->token_registry = strdup(settings->registry_url)))
		return error_wrap(error, -ENOMEM, "cannot load the settings");

	*ret_settings = take_ptr(&settings);
	return 0;
}

struct launcher_settings *launcher_settings_salvage(void)
{
	struct error ignored;
	struct settings_loader loading = { .error = &ignored };

	load(&loading);
	return loading.settings;
}

int launcher_settings_set(struct launcher_settings *settings, const char *key, const char *text,
			  const char *flag, struct error *error)
{
	const struct launcher_key *row = key_find(key);
	struct error cause;

	assert(row);
	if (key_set(row, settings, text, NULL, &cause) < 0)
		return error_set(error, FAILURE_USAGE, "%s: %s", flag, cause.message);
	return 0;
}

void launcher_settings_free(struct launcher_settings *settings)
{
	for (const struct launcher_key *key = keys; key->name; key++)
		key_clear(key, settings);
	free(settings->token_registry);
	cJSON_Delete(settings->user_config);
	free(settings);
}
