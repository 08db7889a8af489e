#include "shared/config/load.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "shared/config/document.h"
#include "shared/config/field.h"
#include "shared/config/places.h"
#include "shared/config/spelling.h"
#include "shared/config/tighten.h"
#include "shared/config/value.h"
#include "shared/config/workspace.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

static int merge(struct config *config, const struct setting *setting, const cJSON *value,
		 const struct source *source, struct error *error)
{
	return setting->adds_up ? field_extend(config, setting, value, source, error)
				: field_set(config, setting, value, source, error);
}

static int merge_text(struct config *config, const struct setting *setting, const char *text,
		      const char *source, struct error *error)
{
	auto_json cJSON *value = NULL;

	int r = value_from_text(setting, text, source, &value, error);
	if (r == 0)
		r = value_check(setting, value, source, error);
	return r < 0 ? r : merge(config, setting, value, &(struct source){ .name = source }, error);
}

/* Paths wait until they are known to be needed: their defaults can fail. */
static int apply_presets(struct config *config, struct error *error)
{
	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++) {
		if (setting->type == VALUE_PATH)
			continue;

		const int r =
			merge_text(config, setting, setting->preset, CONFIG_SOURCE_DEFAULT, error);
		if (r < 0)
			return r;
	}
	return 0;
}

static int apply_path_presets(struct config *config, struct error *error)
{
	char state[PATH_MAX] = "";

	if (!config->state_dir && places_state_folder(state) < 0)
		return error_set(error, -ENOENT,
				 "no place for the state; set HOME or pass --state-dir");

	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++) {
		if (config->sources[setting->id])
			continue;

		const char *text = setting->id == SETTING_STATE_DIR ? state : setting->preset;
		const int r = merge_text(config, setting, text, CONFIG_SOURCE_DEFAULT, error);
		if (r < 0)
			return r;
	}
	return 0;
}

/* Notes each name that leads to PATH: as given, with its folder resolved, and wholly resolved. */
static int add_own_path(struct config *config, const char *path, struct error *error)
{
	char folder[PATH_MAX];
	char entry[PATH_MAX];
	char target[PATH_MAX];

	text_copy(folder, sizeof(folder), path);
	path_pop(folder);

	const char *source = config_keep_source(config, path);
	int r = source ? path_resolve(folder, entry) : -ENOMEM;

	if (r >= 0)
		r = path_push(entry, path_name(path));
	if (r >= 0)
		r = path_resolve(path, target);
	if (r >= 0)
		r = config_list_add(&config->own_paths, entry, source);
	if (r >= 0 && !text_equal(target, entry))
		r = config_list_add(&config->own_paths, target, source);
	if (r >= 0 && !text_equal(path, entry) && !strstr(path, "/../"))
		r = config_list_add(&config->own_paths, path, source);
	return r < 0 ? error_wrap(error, r, "cannot protect %s", path) : 0;
}

static int apply_file(struct config *config, const char *path, struct error *error)
{
	auto_document struct document document = { 0 };
	struct source source = { .name = path };
	char folder[PATH_MAX];
	struct stat status;

	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_wrap(error, last_error(), "cannot open the config %s", path);

	int r = document_read_config(fd, path, &document, error);
	if (r < 0)
		return r;

	/* A pipe has no folder, and nothing to protect. */
	if (S_ISREG(status.st_mode)) {
		text_copy(folder, sizeof(folder), path);
		path_pop(folder);
		source.folder = folder;
		r = add_own_path(config, path, error);
	}
	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++) {
		if (r == 0 && document.values[setting->id])
			r = merge(config, setting, document.values[setting->id], &source, error);
	}
	return r;
}

static int apply_personal_file(struct config *config, struct error *error)
{
	char folder[PATH_MAX];
	char path[PATH_MAX];
	struct stat status;

	if (places_config_folder(path) < 0)
		return 0;

	int r = places_locate(path, NULL, folder, error);
	if (r == 0)
		r = add_own_path(config, folder, error);
	if (r == 0)
		r = places_locate("config.json", folder, path, error);
	if (r < 0)
		return r;

	/* A folder that cannot be entered is another user's, left in the environment by sudo. */
	if (lstat(path, &status) < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES))
		return 0;
	return apply_file(config, path, error);
}

static int apply_named_file(struct config *config, const char *name, struct error *error)
{
	char path[PATH_MAX];

	if (!*name)
		return error_set(error, -EINVAL, "--config is empty; name a file");

	const int r = places_locate(name, NULL, path, error);

	return r < 0 ? r : apply_file(config, path, error);
}

/* The variables by which clients configure another filesystem server. */
static int apply_server_variables(struct config *config, struct error *error)
{
	static const char root_variable[] = "MCP_FILESYSTEM_WORKSPACE_ROOT";
	static const char file_variable[] = "MCP_FILESYSTEM_CONFIG";
	const char *root = getenv(root_variable) ?: "";
	const char *file = getenv(file_variable) ?: "";
	int r = 0;

	if (*root)
		r = merge_text(config, &settings[SETTING_WORKSPACE_ROOT], root, root_variable,
			       error);
	if (r < 0 || !*file)
		return r;

	r = apply_named_file(config, file, error);
	return r < 0 ? error_set(error, r, "%s: %s", file_variable, error->message) : 0;
}

/* Other programs may use the prefix too, so only a slip of the pen is an error. */
static int check_unknown_variable(const char *name, struct error *error)
{
	const size_t prefix = strlen(SETTING_VARIABLE_PREFIX);
	struct spelling spelling = { .typed = name + prefix };

	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++)
		spelling_offer(&spelling, setting_variable(setting).text + prefix);
	if (!spelling_is_slip(&spelling))
		return 0;
	return error_set(error, -EINVAL, "unknown variable %s; did you mean %s%s?", name,
			 SETTING_VARIABLE_PREFIX, spelling.nearest);
}

static int apply_variable(struct config *config, const char *assignment, struct error *error)
{
	const char *equals = strchr(assignment, '=');
	char name[sizeof(struct setting_words)];

	if (!equals || !equals[1 + strspn(equals + 1, " \t\r\n")])
		return 0;
	text_copy(name, MIN(sizeof(name), (size_t)(equals - assignment) + 1), assignment);

	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++) {
		if (text_equal(setting_variable(setting).text, name))
			return merge_text(config, setting, equals + 1, name, error);
	}
	return check_unknown_variable(name, error);
}

static int apply_variables(struct config *config, struct error *error)
{
	int r = 0;

	for (char **assignment = environ; r == 0 && assignment && *assignment; assignment++) {
		if (text_after(*assignment, SETTING_VARIABLE_PREFIX))
			r = apply_variable(config, *assignment, error);
	}
	return r;
}

static int apply_flag(struct config *config, const struct config_flag *flag, struct error *error)
{
	const struct setting *setting = &settings[flag->id];
	char name[sizeof(struct setting_words)];

	snprintf(name, sizeof(name), "--%s", setting->flag);
	if (setting->type != VALUE_LIST)
		return merge_text(config, setting, setting->flag_value ? flag->text : "true", name,
				  error);

	auto_json cJSON *items = cJSON_CreateStringArray(&flag->text, 1);
	if (!items)
		return error_wrap(error, -ENOMEM, "cannot read %s", name);

	const int r = value_check(setting, items, name, error);

	return r < 0 ? r
		     : field_extend(config, setting, items, &(struct source){ .name = name },
				    error);
}

static int apply_operand(struct config *config, const struct config_request *request,
			 struct error *error)
{
	const struct setting *setting = &settings[SETTING_WORKSPACE_ROOT];
	char flagged[PATH_MAX] = "";

	if (!*request->workspace)
		return error_set(error, -EINVAL, "the workspace's name is empty; name a folder");
	for (size_t i = 0; i < request->flag_count; i++) {
		if (request->flags[i].id == setting->id)
			text_copy(flagged, sizeof(flagged), config->workspace_root);
	}

	const int r = merge_text(config, setting, request->workspace, CONFIG_SOURCE_OPERAND, error);

	if (r == 0 && *flagged && !text_equal(flagged, config->workspace_root))
		return error_set(error, -EINVAL,
				 "both %s and --workspace %s name the workspace; keep one",
				 config->workspace_root, flagged);
	return r;
}

static int apply_persons_sources(struct config *config, const struct config_request *request,
				 struct error *error)
{
	int r = apply_personal_file(config, error);

	for (size_t i = 0; r == 0 && request->own_paths && request->own_paths[i]; i++)
		r = add_own_path(config, request->own_paths[i], error);
	if (r == 0 && request->reads_server_variables)
		r = apply_server_variables(config, error);
	if (r == 0 && request->file)
		r = apply_named_file(config, request->file, error);
	if (r == 0)
		r = apply_variables(config, error);
	for (size_t i = 0; r == 0 && i < request->flag_count; i++)
		r = apply_flag(config, &request->flags[i], error);
	if (r == 0 && request->workspace)
		r = apply_operand(config, request, error);
	return r;
}

static void apply_profile(struct config *config)
{
	if (config->profile == PROFILE_STRICT && config->audit_level != AUDIT_LEVEL_ALL) {
		config->audit_level = AUDIT_LEVEL_ALL;
		config->sources[SETTING_AUDIT_LEVEL] = config->sources[SETTING_PROFILE];
	}
}

int config_load(const struct config_request *request, struct config **ret_config,
		struct error *error)
{
	auto_config struct config *config = calloc(1, sizeof(*config));
	if (!config)
		return error_wrap(error, -ENOMEM, "cannot load the settings");

	int r = apply_presets(config, error);
	if (r == 0)
		r = apply_persons_sources(config, request, error);
	if (r == 0)
		r = apply_path_presets(config, error);
	if (r == 0 && !request->only_names_audit)
		r = workspace_check(config, error) ?: tighten_from_workspace(config, error);
	if (r < 0)
		return r;

	apply_profile(config);
	*ret_config = take_ptr(&config);
	return 0;
}
