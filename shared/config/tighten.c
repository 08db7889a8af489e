#include "shared/config/tighten.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "shared/config/document.h"
#include "shared/config/field.h"
#include "shared/config/places.h"
#include "shared/config/value.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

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
	const struct source source = { .name = path };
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
