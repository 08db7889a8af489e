#include "shared/config/load.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "shared/config/places.h"
#include "shared/config/spelling.h"
#include "shared/config/value.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

static int refuse_unknown(const char *key, struct error *error)
{
	struct spelling spelling = { .typed = key };

	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++)
		spelling_offer(&spelling, setting->key);
	if (!text_equal(key, DOCUMENT_WRAPPER_KEY))
		spelling_offer(&spelling, DOCUMENT_WRAPPER_KEY);
	return error_set(error, -EINVAL,
			 "unknown key \"%.80s\"; the nearest is \"%s\" (see wardfs help settings)",
			 key, spelling.nearest);
}

static int refuse_twice(const char *key, struct error *error)
{
	return error_set(error, -EINVAL, "\"%s\" appears twice; keep one", key);
}

static int take_member(const cJSON *member, struct document *document, struct error *error)
{
	const struct setting *setting = setting_find(member->string);

	if (!setting)
		return refuse_unknown(member->string, error);
	if (document->values[setting->id])
		return refuse_twice(setting->key, error);

	document->values[setting->id] = member;
	return value_check(setting, member, setting->key, error);
}

static int take_settings(const cJSON *object, struct document *document, struct error *error)
{
	const cJSON *member;

	if (!cJSON_IsObject(object))
		return error_set(error, -EINVAL,
				 "the settings must be an object, such as {\"readOnly\": true}");

	cJSON_ArrayForEach(member, object) {
		if (text_equal(member->string, DOCUMENT_SCHEMA_KEY))
			continue;

		const int r = take_member(member, document, error);
		if (r < 0)
			return r;
	}
	return 0;
}

static int check_alone(const cJSON *wrapped, const cJSON *root, struct error *error)
{
	const cJSON *member;

	cJSON_ArrayForEach(member, root) {
		if (member == wrapped || text_equal(member->string, DOCUMENT_SCHEMA_KEY))
			continue;
		if (text_equal(member->string, DOCUMENT_WRAPPER_KEY))
			return refuse_twice(member->string, error);
		if (!setting_find(member->string))
			return refuse_unknown(member->string, error);
		return error_set(error, -EINVAL, "\"%s\" stands beside \"%s\"; move it inside",
				 member->string, DOCUMENT_WRAPPER_KEY);
	}
	return 0;
}

static int parse(int fd, struct document *document, struct error *error)
{
	auto_free char *text = NULL;

	const ssize_t length = file_read_all(fd, DOCUMENT_MAX_BYTES, &text);
	if (length == -EFBIG)
		return error_set(error, -EFBIG, "larger than %zu MiB; shorten it",
				 DOCUMENT_MAX_BYTES / MIB);
	if (length < 0)
		return error_wrap(error, (int)length, "cannot read it");
	/* A failed command in --config <(...) must not pass for a config that blocks nothing. */
	if (strspn(text, " \t\r\n") == (size_t)length)
		return error_set(error, -EINVAL, "it is empty; write {} for no settings");

	int r = json_parse(text, (size_t)length, &document->root, error);
	if (r < 0)
		return r;

	const cJSON *wrapped = json_member(document->root, DOCUMENT_WRAPPER_KEY);

	r = wrapped ? check_alone(wrapped, document->root, error) : 0;
	return r < 0 ? r : take_settings(wrapped ?: document->root, document, error);
}

int document_read_config(int fd, const char *path, struct document *document, struct error *error)
{
	const int r = parse(fd, document, error);

	return r < 0 ? error_set(error, r, "%s: %s", path, error->message) : 0;
}

/* Projects do live below these. */
static const char *const system_folders[] = { "/", "/home", "/root", "/usr", "/var" };

static const char *const system_trees[] = {
	"/bin",	 "/boot", "/dev",     "/etc",	  "/lib",	"/lib64",    "/proc",
	"/sbin", "/sys",  "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/sbin",
};

static const char *const credential_folders[] = { ".aws", ".gnupg", ".kube", ".ssh" };

bool workspace_is_system_directory(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(system_folders); i++) {
		if (text_equal(path, system_folders[i]))
			return true;
	}
	for (size_t i = 0; i < COUNT_OF(system_trees); i++) {
		if (path_below(path, system_trees[i]))
			return !path_below(path, "/dev/shm");
	}
	return false;
}

static bool is_among_credentials(const char *path)
{
	char folder[PATH_MAX];

	for (text_copy(folder, sizeof(folder), path); *path_name(folder); path_pop(folder)) {
		for (size_t i = 0; i < COUNT_OF(credential_folders); i++) {
			if (strcasecmp(path_name(folder), credential_folders[i]) == 0)
				return true;
		}
	}
	return false;
}

static const char *why_forbidden(const struct config *config)
{
	const char *root = config->workspace_root;
	char other[PATH_MAX];

	if (workspace_is_system_directory(root))
		return "is a system directory";
	if (is_among_credentials(root))
		return "is in a folder of credentials";
	if (path_below(root, config->state_dir) ||
	    (places_other_state(config->state_dir, other) && path_below(root, other)))
		return "is in wardfs's state directory";
	for (size_t i = 0; i < config->own_paths.count; i++) {
		if (path_below(root, config->own_paths.items[i].text))
			return "is in wardfs's config folder";
	}
	return NULL;
}

static int refuse(const struct config *config, int code, const char *problem, struct error *error)
{
	const char *source = config->sources[SETTING_WORKSPACE_ROOT];

	if (text_equal(source, CONFIG_SOURCE_DEFAULT))
		source = "current folder";
	return error_set(error, code, "the workspace %s (%s) %s; name a project's folder",
			 config->workspace_root, source, problem);
}

int workspace_check(const struct config *config, struct error *error)
{
	struct stat status;

	const int r = checked(stat(config->workspace_root, &status));
	if (r == -ENOENT || r == -ENOTDIR)
		return refuse(config, r, "does not exist", error);
	if (r < 0)
		return error_wrap(error, r, "cannot reach the workspace %s",
				  config->workspace_root);
	if (!S_ISDIR(status.st_mode))
		return refuse(config, -ENOTDIR, "is not a folder", error);

	const char *problem = why_forbidden(config);

	return problem ? refuse(config, -EPERM, problem, error) : 0;
}

static const char *const file_names[] = { ".wardfs.json", "mcp-filesystem-config.json" };

/* What a value would do to the present one. */
enum effect {
	EFFECT_NONE,
	EFFECT_REPLACES,
	EFFECT_EXTENDS,
	EFFECT_LOOSENS, /* or moves something */
};

static enum effect weigh_number(int64_t present, int64_t offered, enum tightening tightening)
{
	if (offered == present)
		return EFFECT_NONE;
	return tightening == (offered > present ? TIGHTEN_RAISE : TIGHTEN_LOWER) ? EFFECT_REPLACES
										 : EFFECT_LOOSENS;
}

static enum effect weigh_path(const char *present, const char *offered, const char *folder)
{
	char path[PATH_MAX];
	struct error error;

	return places_resolve(offered, folder, path, &error) == 0 && text_equal(path, present)
		       ? EFFECT_NONE
		       : EFFECT_LOOSENS;
}

static int compare_items(const void *a, const void *b)
{
	return strcmp(((const struct config_item *)a)->text, ((const struct config_item *)b)->text);
}

/* An effect, or -ENOMEM. */
static int weigh_shorter_list(const struct config_list *present, const cJSON *offered)
{
	const cJSON *item;

	if (present->count == 0)
		return offered->child ? EFFECT_LOOSENS : EFFECT_NONE;

	auto_free struct config_item *sorted = calloc(present->count, sizeof(*sorted));
	if (!sorted)
		return -ENOMEM;
	memcpy(sorted, present->items, present->count * sizeof(*sorted));
	qsort(sorted, present->count, sizeof(*sorted), compare_items);

	cJSON_ArrayForEach(item, offered) {
		const struct config_item wanted = { .text = item->valuestring };

		if (!bsearch(&wanted, sorted, present->count, sizeof(*sorted), compare_items))
			return EFFECT_LOOSENS;
	}
	return EFFECT_REPLACES;
}

static int weigh(const struct config *config, const struct setting *setting, const cJSON *value)
{
	switch (setting->type) {
	case VALUE_NAME:
		return text_equal(field_text(config, setting), value->valuestring) ? EFFECT_NONE
										   : EFFECT_LOOSENS;
	case VALUE_PATH:
		return weigh_path(field_text(config, setting), value->valuestring,
				  config->workspace_root);
	case VALUE_LIST:
		if (setting->tightening == TIGHTEN_SHORTEN)
			return weigh_shorter_list(field_list(config, setting), value);
		return setting->tightening == TIGHTEN_NEVER ? EFFECT_LOOSENS : EFFECT_EXTENDS;
	default:
		return weigh_number(field_number(config, setting), value_number(setting, value),
				    setting->tightening);
	}
}

static int apply(struct config *config, const struct document *document, const char *path,
		 struct error *error)
{
	const struct value_source source = { .name = path };
	char ignored[SETTING_COUNT * sizeof(struct setting_words)] = "";
	char *end = ignored;

	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++) {
		const cJSON *value = document->values[setting->id];
		int r = value ? weigh(config, setting, value) : EFFECT_NONE;

		if (r < 0)
			return error_wrap(error, r, "cannot apply %s", path);
		if (r == EFFECT_LOOSENS)
			end += sprintf(end, "%s%s", *ignored ? ", " : "", setting->key);
		else if (r == EFFECT_REPLACES)
			r = field_set(config, setting, value, &source, error);
		else if (r == EFFECT_EXTENDS)
			r = field_extend(config, setting, value, &source, error);
		if (r < 0)
			return r;
	}
	if (*ignored)
		log_line("%s: ignoring %s: a workspace's own file can only tighten; if you trust "
			 "it, "
			 "name it with --config",
			 path, ignored);
	return 0;
}

/* Looks before it opens: a link could lead to a secret, and a FIFO would block. */
static int open_plain_file(const char *path, struct error *error)
{
	struct stat status;

	auto_close int path_fd = checked(open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC));
	if (path_fd < 0)
		return error_wrap(error, path_fd, "cannot open %s", path);
	if (fstat(path_fd, &status) < 0 || !S_ISREG(status.st_mode))
		return error_set(
			error, -EINVAL,
			"%s is a link, folder or special file; make it a plain file or remove it",
			path);

	const int fd = file_reopen(path_fd, O_RDONLY);

	return fd < 0 ? error_wrap(error, fd, "cannot open %s", path) : fd;
}

static bool is_the_persons(const struct config *config, const char *path)
{
	for (size_t i = 0; i < config->own_paths.count; i++) {
		if (text_equal(config->own_paths.items[i].text, path))
			return true;
	}
	return false;
}

static int tighten_from_file(struct config *config, const char *name, struct error *error)
{
	auto_document struct document document = { 0 };
	char path[PATH_MAX];
	struct stat status;

	if (path_join(path, config->workspace_root, name) < 0)
		return error_wrap(error, -ENAMETOOLONG, "cannot look for the workspace's %s", name);
	if (is_the_persons(config, path) || (lstat(path, &status) < 0 && errno == ENOENT))
		return 0;

	auto_close int fd = open_plain_file(path, error);
	if (fd < 0)
		return fd;

	const int r = document_read_config(fd, path, &document, error);

	return r < 0 ? r : apply(config, &document, path, error);
}

int tighten_from_workspace(struct config *config, struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < COUNT_OF(file_names); i++)
		r = tighten_from_file(config, file_names[i], error);
	return r;
}

static int merge(struct config *config, const struct setting *setting, const cJSON *value,
		 const struct value_source *source, struct error *error)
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
	return r < 0 ? r
		     : merge(config, setting, value, &(struct value_source){ .name = source },
			     error);
}

/* Paths wait until they are known to be needed: their defaults can fail. */
static int apply_defaults(struct config *config, struct error *error)
{
	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++) {
		if (setting->type == VALUE_PATH)
			continue;

		const int r = merge_text(config, setting, setting->default_text,
					 CONFIG_SOURCE_DEFAULT, error);
		if (r < 0)
			return r;
	}
	return 0;
}

static int apply_path_defaults(struct config *config, struct error *error)
{
	char state[PATH_MAX] = "";

	if (!config->state_dir && places_state_folder(state) < 0)
		return error_set(error, -ENOENT,
				 "no place for the state; set HOME or pass --state-dir");

	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++) {
		if (config->sources[setting->id])
			continue;

		const char *text = setting->id == SETTING_STATE_DIR ? state : setting->default_text;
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
	struct value_source source = { .name = path };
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
		     : field_extend(config, setting, items, &(struct value_source){ .name = name },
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

	int r = apply_defaults(config, error);
	if (r == 0)
		r = apply_persons_sources(config, request, error);
	if (r == 0)
		r = apply_path_defaults(config, error);
	if (r == 0 && !request->only_names_audit)
		r = workspace_check(config, error);
	if (r == 0 && !request->only_names_audit)
		r = tighten_from_workspace(config, error);
	if (r < 0)
		return r;

	apply_profile(config);
	*ret_config = take_ptr(&config);
	return 0;
}
