#include "run/home/setting_scan.h"

#include <envz.h>
#include <fcntl.h>
#include <glob.h>

#include "run/home/credentials.h"
#include "run/home/presets.h"
#include "run/home/setting_values.h"
#include "shared/config/places.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define FILE_PLACEHOLDER "{file:"
#define MAX_MATCHES 512 /* of one pattern */

struct setting_scan {
	const struct presets *presets;
	const cJSON *preset;
	struct references *references;
	struct caches *caches;
	char folder[PATH_MAX];	      /* of the file that is being read */
	struct text_list providers;   /* those that the settings turn on */
	struct text_list credentials; /* NAME=VALUE, for those that the settings hold */
	const char *inner_key;	      /* the one key that counts in the file that is being read */
	int failure;
};

static bool is_on(const char *value)
{
	return value && *value && !text_equal(value, "0") && strcasecmp(value, "false") != 0;
}

/* A provider is a switch, or the value that chooses it. */
static void note_provider(struct setting_scan *scan, const char *key, const char *value)
{
	const cJSON *item;

	PRESET_EACH(provider, scan->preset, "providers") {
		if (text_equal(provider->string, value) ||
		    (text_equal(provider->string, key) && is_on(value)))
			text_list_add(&scan->providers, provider->string);
		cJSON_ArrayForEach(item, provider) {
			if (text_equal(item->valuestring, key) &&
			    envz_add(&scan->credentials.items, &scan->credentials.size, key,
				     value) != 0)
				scan->failure = -ENOMEM;
		}
	}
}

static void each_match(struct setting_scan *scan, const char *pattern,
		       void (*visit)(struct setting_scan *scan, const char *path))
{
	scoped(globfree) glob_t found = { 0 };

	if (glob(pattern, 0, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < MIN(found.gl_pathc, (size_t)MAX_MATCHES); i++)
		visit(scan, found.gl_pathv[i]);
}

static void add_path(struct setting_scan *scan, const char *path)
{
	references_add_path(scan->references, scan->folder, path);
}

/* A relative pattern is for the project, which the jail has. */
static void add_paths(struct setting_scan *scan, const char *value)
{
	char pattern[PATH_MAX];
	struct error ignored;

	add_path(scan, value);
	if (strchr(value, '*') && (*value == '/' || *value == '~') &&
	    places_locate(value, NULL, pattern, &ignored) == 0)
		each_match(scan, pattern, add_path);
}

/* Any of OpenCode's values may hold {file:PATH}. It could be a key, so it counts as an argument. */
static void add_inserted_files(struct setting_scan *scan, const char *value)
{
	char path[PATH_MAX];

	for (const char *at = value; (at = strstr(at, FILE_PLACEHOLDER));) {
		at += strlen(FILE_PLACEHOLDER);
		text_copy(path, MIN(sizeof(path), strcspn(at, "}") + 1), at);
		references_add_command(scan->references, path);
	}
}

/* As NAME, or as {env:NAME}. */
static void pass_variable(struct setting_scan *scan, const char *value)
{
	char name[256];

	text_copy(name, sizeof(name), text_after(value, "{env:") ?: value);
	*strchrnul(name, '}') = '\0';
	environment_pass(&scan->caches->spec->environment, name);
}

static void add_cache(struct setting_scan *scan, const char *key, const char *value)
{
	char path[PATH_MAX];
	struct error ignored;

	scan->caches->names_pnpm_store |= text_equal(key, "storeDir");
	if ((*value != '/' && *value != '~') || places_locate(value, NULL, path, &ignored) < 0)
		return;
	/* The rest of a GOPATH holds the person's programs and other projects. */
	if (text_equal(key, "GOPATH")) {
		*strchrnul(path, ':') = '\0';
		if (path_push(path, "pkg") < 0)
			return;
	}
	if (scan->failure == 0)
		scan->failure = caches_add(scan->caches, path, false);
}

static void take_persons_value(const char *key, const char *value, void *context)
{
	struct setting_scan *scan = context;

	note_provider(scan, key, value);
	add_inserted_files(scan, value);
	if (preset_matches(scan->preset, "commandKeys", key))
		references_add_command(scan->references, value);
	if (preset_matches(scan->preset, "pathKeys", key))
		add_paths(scan, value);
	if (preset_matches(scan->preset, "variableKeys", key))
		pass_variable(scan, value);
	if (preset_matches(scan->preset, "cacheKeys", key))
		add_cache(scan, key, value);
}

/* A project can come from anyone, so what it names is not brought. */
static void take_projects_value(const char *key, const char *value, void *context)
{
	struct setting_scan *scan = context;

	note_provider(scan, key, value);
	if (preset_matches(scan->preset, "commandKeys", key))
		references_check_command(scan->references, value);
}

/* The settings of a Markdown file stand between two lines of dashes at its top. */
static void cut_after_front_matter(char *text)
{
	char *end = text_after(text_after(text, TEXT_BOM) ?: text, "---") ? strstr(text, "\n---")
									  : NULL;

	*(end ?: text) = '\0';
}

static void scan_file(struct setting_scan *scan, const char *path, setting_visitor *visit)
{
	auto_free char *text = NULL;

	if (file_read_path(path, COPY_MAX_BYTES, &text) < 0)
		return;

	if (text_ends_with(path, ".md"))
		cut_after_front_matter(text);
	text_copy(scan->folder, sizeof(scan->folder), path);
	path_pop(scan->folder);
	if (setting_values_each(text, visit, scan) < 0)
		scan->failure = -ENOMEM;
}

static void scan_persons_file(struct setting_scan *scan, const char *real)
{
	if (text_ends_with(real, ".md"))
		references_add_imports(scan->references, real);
	else
		scan_file(scan, real, take_persons_value);
}

static void take_inner_value(const char *key, const char *value, void *context)
{
	struct setting_scan *scan = context;

	if (!text_equal(key, scan->inner_key))
		return;
	if (preset_matches(scan->preset, "commandKeys", key))
		references_add_command(scan->references, value);
	else
		add_path(scan, value);
}

static void scan_inner_file(struct setting_scan *scan, const char *path)
{
	char real[PATH_MAX];

	const int r = layout_resolve(scan->references->layout, path, real);
	if (r == -EPERM)
		scan_file(scan, path, take_projects_value);
	if (r < 0)
		return;
	if (*scan->inner_key)
		scan_file(scan, real, take_inner_value);
	else
		scan_persons_file(scan, real);
}

/* ITEM is a pattern, with ":KEY" after it if only that key counts. */
static void scan_inner_files(struct setting_scan *scan, const char *item)
{
	const size_t length = strcspn(item, ":");
	char usual[PATH_MAX];
	char pattern[PATH_MAX];

	text_copy(usual, MIN(sizeof(usual), length + 1), item);
	scan->inner_key = text_after(item + length, ":") ?: "";
	if (preset_locate(scan->presets, scan->preset, usual, pattern) == 0)
		each_match(scan, pattern, scan_inner_file);
}

/*
 * For settings that the jail sees as they are, and has no copy of. Where an agent can write them,
 * they count as a project's.
 */
static void scan_shown_file(struct setting_scan *scan, const char *path, bool is_granted)
{
	char real[PATH_MAX];

	const int r = layout_resolve(scan->references->layout, path, real);

	if (r == -EPERM && path_resolve(path, real) == 0) {
		references_check_command(scan->references, real);
		scan_file(scan, real, take_projects_value);
	} else if (r == 0 && is_granted && !layout_is_masked(scan->references->layout, real)) {
		references_add_path(scan->references, NULL, path);
		scan_persons_file(scan, real);
	}
}

static void scan_shown(struct setting_scan *scan, const char *usual)
{
	const struct layout *layout = scan->references->layout;
	auto_listing struct listing listing = { 0 };
	char path[PATH_MAX];
	char real[PATH_MAX];
	char file[PATH_MAX];

	if (preset_locate(scan->presets, scan->preset, usual, path) < 0 ||
	    path_resolve(path, real) < 0)
		return;

	const bool is_granted = layout_shows(layout, real) && layout_holder(layout, real)->granted;
	auto_close const int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return scan_shown_file(scan, path, is_granted);
	listing_read(fd, "", &listing);
	for (int i = 0; i < listing.count; i++) {
		const char *name = listing.entries[i]->d_name;

		if (settings_have_name(name) && !credentials_have_name(name, true) &&
		    path_join(file, path, name) == 0)
			scan_shown_file(scan, file, is_granted);
	}
}

/* Those of the person's, in the folders above the workspace. A link there could lead anywhere. */
static void bring_inherited(struct setting_scan *scan, const char *workspace, const char *name)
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

static void bring_variables_file(struct setting_scan *scan, const char *name)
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
static bool check_credential(const struct setting_scan *scan, const char *item, FILE *options)
{
	const struct jail_spec *spec = scan->caches->spec;
	const bool is_variable = *item != '~' && *item != '/';
	const char *setting = envz_get(scan->credentials.items, scan->credentials.size, item);
	const char *value = is_variable ? setting ?: getenv(item) : item;
	char real[PATH_MAX];
	struct error ignored;

	if (!is_on(value))
		return false;

	const bool lacks_variable =
		is_variable && !setting && !environment_get(&spec->environment, item);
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
static void check_provider(const struct setting_scan *scan, const cJSON *provider)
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

int setting_scan_preset(const struct presets *presets, const cJSON *preset,
			const struct settings *settings, struct caches *caches)
{
	struct setting_scan scan = { .presets = presets,
				     .preset = preset,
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
	PRESET_EACH(item, preset, "folders")
		scan_shown(&scan, item->valuestring);
	PRESET_EACH(item, preset, "files")
		scan_shown(&scan, item->valuestring);
	PRESET_EACH(item, preset, "innerFiles")
		scan_inner_files(&scan, item->valuestring);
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
	text_list_release(&scan.credentials);
	return scan.failure;
}
