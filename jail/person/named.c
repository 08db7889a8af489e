#include "jail/person/named.h"

#include "jail/person/presets.h"
#include "jail/person/setting_values.h"
#include "shared/base/path.h"
#include "shared/base/text.h"
#include "shared/config/places.h"

struct scan {
	const cJSON *preset;
	struct references *references;
	struct caches *caches;
	char folder[PATH_MAX];	    /* of the file that is being read */
	struct text_list providers; /* those that the settings turn on */
	int failure;
};

static bool is_on(const char *value)
{
	return value && *value && !text_equal(value, "0") && strcasecmp(value, "false") != 0;
}

static void note_provider(struct scan *scan, const char *key, const char *value)
{
	if (json_member(json_member(scan->preset, "providers"), key) && is_on(value))
		text_list_add(&scan->providers, key);
}

/* As NAME, or as {env:NAME}. */
static void pass_variable(struct scan *scan, const char *value)
{
	char name[256];

	text_copy(name, sizeof(name), text_after(value, "{env:") ?: value);
	*strchrnul(name, '}') = '\0';
	environment_pass(&scan->caches->spec->environment, name);
}

static void add_cache(struct scan *scan, const char *key, const char *value)
{
	char path[PATH_MAX];
	struct error ignored;

	scan->caches->names_pnpm_store |= text_equal(key, "storeDir");
	if ((*value == '/' || *value == '~') && places_locate(value, NULL, path, &ignored) == 0 &&
	    scan->failure == 0)
		scan->failure = caches_add(scan->caches, path, false);
}

static void take_persons_value(const char *key, const char *value, void *context)
{
	struct scan *scan = context;

	note_provider(scan, key, value);
	if (preset_matches(scan->preset, "commandKeys", key))
		references_add_command(scan->references, value);
	if (preset_matches(scan->preset, "pathKeys", key))
		references_add_path(scan->references, scan->folder, value);
	if (preset_matches(scan->preset, "variableKeys", key))
		pass_variable(scan, value);
	if (preset_matches(scan->preset, "cacheKeys", key))
		add_cache(scan, key, value);
}

/* A project can come from anyone, so what it names is not brought. */
static void take_projects_value(const char *key, const char *value, void *context)
{
	struct scan *scan = context;

	note_provider(scan, key, value);
	if (preset_matches(scan->preset, "commandKeys", key))
		references_check_command(scan->references, value);
}

static void scan_file(struct scan *scan, const char *path, setting_visitor *visit)
{
	auto_free char *text = NULL;

	if (file_read_path(path, COPY_MAX_BYTES, &text) < 0)
		return;

	text_copy(scan->folder, sizeof(scan->folder), path);
	path_pop(scan->folder);
	if (setting_values_each(text, visit, scan) < 0)
		scan->failure = -ENOMEM;
}

static void scan_persons_file(struct scan *scan, const char *real)
{
	if (text_ends_with(real, ".md"))
		references_add_imports(scan->references, real);
	else
		scan_file(scan, real, take_persons_value);
}

/* Those of the person's, in the folders above the workspace. A link there could lead anywhere. */
static void bring_inherited(struct scan *scan, const char *workspace, const char *name)
{
	char folder[PATH_MAX];
	char path[PATH_MAX];
	struct stat status;

	text_copy(folder, sizeof(folder), workspace);
	for (path_pop(folder); *path_name(folder); path_pop(folder)) {
		if (path_join(path, folder, name) == 0 && lstat(path, &status) == 0 &&
		    S_ISREG(status.st_mode) && !path_map_get(&scan->references->copied, path))
			layout_offer(scan->references->layout, path);
	}
}

static void bring_variables_file(struct scan *scan, const char *name)
{
	const char *path = getenv(name);
	char real[PATH_MAX];

	if (!path)
		return;
	references_add_path(scan->references, NULL, path);
	if (layout_resolve(scan->references->layout, path, real) == 0)
		scan_persons_file(scan, real);
}

/* Adds the options that would hand a credential over. Returns whether the jail has it already. */
static bool check_credential(const struct scan *scan, const char *item, FILE *options)
{
	const struct jail_spec *spec = scan->caches->spec;
	const bool is_variable = *item != '~' && *item != '/';
	const char *value = is_variable ? getenv(item) : item;
	char real[PATH_MAX];
	struct error ignored;

	if (!value)
		return false;

	const bool lacks_variable = is_variable && !environment_get(&spec->environment, item);
	const bool is_file = (*value == '/' || *value == '~') &&
			     places_resolve(value, NULL, real, &ignored) == 0 &&
			     access(real, F_OK) == 0;
	const bool lacks_file = is_file && !layout_shows(&spec->layout, real);

	if (lacks_variable)
		fprintf(options, " --allow-env %s", item);
	if (lacks_file)
		fprintf(options, " --allow-read %s",
			home_abbreviate(scan->references->home, real).text);
	return (is_variable || is_file) && !lacks_variable && !lacks_file;
}

/* A cloud account can do far more than call a model, so it is the person's to hand over. */
static void check_provider(const struct scan *scan, const cJSON *provider)
{
	auto_free char *text = NULL;
	const cJSON *item;
	bool has_one = false;
	size_t length = 0;

	if (!is_on(getenv(provider->string)) && !text_list_has(&scan->providers, provider->string))
		return;

	FILE *options = open_memstream(&text, &length);
	if (!options)
		return;
	cJSON_ArrayForEach(item, provider)
		has_one |= check_credential(scan, item->valuestring, options);
	fclose(options);
	if (!has_one && length)
		log_line(
			"%s is on, but your credentials for it stay outside the jail; to give them "
			"to %s, add%s",
			provider->string, preset_name(scan->preset), text);
}

int named_bring(const cJSON *preset, const struct settings *settings, struct caches *caches)
{
	struct scan scan = { .preset = preset,
			     .references = settings->references,
			     .caches = caches };
	const struct settings_source *source;
	char path[PATH_MAX];

	PRESET_EACH(name, preset, "variables")
		environment_pass(&caches->spec->environment, name->valuestring);
	STAILQ_FOREACH(source, &settings->sources, next) {
		if (source->preset != preset)
			continue;
		TEXT_LIST_EACH(file, &source->top_files)
			scan_persons_file(&scan, file);
	}
	PRESET_EACH(name, preset, "pathVariables")
		bring_variables_file(&scan, name->valuestring);
	PRESET_EACH(name, preset, "inherited")
		bring_inherited(&scan, settings->workspace, name->valuestring);
	PRESET_EACH(name, preset, "projectSettings") {
		if (path_join(path, settings->workspace, name->valuestring) == 0)
			scan_file(&scan, path, take_projects_value);
	}
	PRESET_EACH(provider, preset, "providers")
		check_provider(&scan, provider);
	text_list_release(&scan.providers);
	return scan.failure;
}
