#include <fcntl.h>

#include "mcp/files/attributes/owners.h"
#include "mcp/files/attributes/xattrs.h"
#include "mcp/files/toolset.h"
#include "mcp/walk/skips.h"
#include "mcp/walk/walk.h"
#include "mcp/workspace.h"
#include "shared/base/clock.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"

/* A page ends with the entry that takes it past this. */
#define PAGE_BYTES (64 * KIB)

struct inspection {
	struct call *call;
	struct owner user;
	struct owner group;
	struct skips skips;
};

static void inspection_release(struct inspection *inspection)
{
	skips_release(&inspection->skips);
}

static const char *type_name(mode_t mode)
{
	switch (mode & S_IFMT) {
	case S_IFREG:
		return "file";
	case S_IFDIR:
		return "directory";
	case S_IFLNK:
		return "symlink";
	case S_IFIFO:
		return "fifo";
	case S_IFSOCK:
		return "socket";
	default:
		return "device";
	}
}

static bool add_status(struct inspection *inspection, const struct stat *status, cJSON *object)
{
	char mode[8];

	snprintf(mode, sizeof(mode), "%03o", status->st_mode & ALLPERMS);
	return cJSON_AddStringToObject(object, "type", type_name(status->st_mode)) &&
	       cJSON_AddStringToObject(object, "mode", mode) &&
	       json_add_escaped(object, "owner",
				owner_name(&inspection->user, OWNER_USER, status->st_uid)) &&
	       json_add_escaped(object, "group",
				owner_name(&inspection->group, OWNER_GROUP, status->st_gid)) &&
	       cJSON_AddNumberToObject(object, "size", (double)status->st_size) &&
	       cJSON_AddNumberToObject(object, "hardLinks", (double)status->st_nlink) &&
	       cJSON_AddStringToObject(object, "accessed", clock_format(status->st_atim).text) &&
	       cJSON_AddStringToObject(object, "modified", clock_format(status->st_mtim).text);
}

/* Where PATH leads in the end, if that is elsewhere, or why it leads nowhere. */
static int add_resolution(const struct call *call, const char *path, cJSON *object)
{
	char resolved[PATH_MAX];
	struct stat status;

	int r = workspace_resolve(call, path, resolved);
	if (r == 0 && text_equal(resolved, path))
		return 0;
	if (r == 0 &&
	    !cJSON_AddStringToObject(object, "resolvedPath", workspace_show(call, resolved).text))
		return -ENOMEM;

	r = r ?: file_stat_beneath(call->root_fd, resolved, &status);
	return r == 0 || cJSON_AddStringToObject(object, "broken", call_explain(call, r).code)
		       ? 0
		       : -ENOMEM;
}

/* The guard keeps the text of a link that leads out to itself; the resolution says so. */
static int add_link_text(const struct call *call, const char *path, cJSON *object)
{
	char folder[PATH_MAX];
	char link[PATH_MAX];
	char text[PATH_MAX];

	path_pop(strcpy(folder, path));
	int r = workspace_resolve(call, folder, link) ?: MIN(path_push(link, path_name(path)), 0);
	r = r ?: workspace_link_text(call, link, text);
	if (r < 0)
		call_explain(call, r);
	return r < 0 || json_add_escaped(object, "target", text) ? 0 : -ENOMEM;
}

/* Returns the type of PATH itself. */
static int describe(struct inspection *inspection, const char *path, bool is_start, cJSON *object)
{
	const struct call *call = inspection->call;
	struct stat status;

	auto_close const int fd = workspace_open(call, path, O_PATH | O_NOFOLLOW);
	if (fd < 0 || fstat(fd, &status) < 0)
		return fd < 0 ? fd : last_error();
	if (!add_status(inspection, &status, object))
		return -ENOMEM;

	const bool is_link = S_ISLNK(status.st_mode);
	int r = is_link ? add_link_text(call, path, object) : xattrs_describe(call, fd, object);
	if (r == 0 && (is_link || is_start))
		r = add_resolution(call, path, object);
	return r ?: (int)(status.st_mode & S_IFMT);
}

/* Returns the size of the entry that it added. */
static int add_entry(struct inspection *inspection, const struct walk *walk, cJSON *entries)
{
	auto_json cJSON *entry = cJSON_CreateObject();

	if (!json_add_escaped(entry, "path", walk->relative))
		return -ENOMEM;

	const int r = describe(inspection, walk->path, false, entry);
	if (r < 0)
		return skips_add_error(&inspection->skips, inspection->call, walk->path, r);

	auto_free char *text = cJSON_PrintUnformatted(entry);
	return text && cJSON_AddItemToArray(entries, cJSON_CreateRaw(text)) ? (int)strlen(text)
									    : -ENOMEM;
}

static int add_entries(struct inspection *inspection, const char *path, cJSON *result)
{
	struct call *call = inspection->call;
	auto_free char *cursor = strdup(call_string(call, "cursor") ?: "");
	cJSON *entries = cJSON_AddArrayToObject(result, "entries");
	char last[PATH_MAX] = "";
	size_t bytes = 0;
	int r;

	if (!cursor || !entries)
		return -ENOMEM;

	auto_walk struct walk walk = { .call = call,
				       .after = *cursor ? text_unescape(cursor) : NULL };
	for (r = walk_start(&walk, path); r >= 0 && (r = walk_next(&walk)) > 0;) {
		if (walk.step == WALK_UNREADABLE)
			r = skips_add(&inspection->skips, walk.path, &walk.reason);
		if (walk.step == WALK_UNREADABLE || walk.step == WALK_FOLDER_END || walk.is_repeat)
			continue;
		if (bytes > PAGE_BYTES)
			return json_add_escaped(result, "nextCursor", last) ? 0 : -ENOMEM;

		r = add_entry(inspection, &walk, entries);
		bytes += (size_t)MAX(r, 0);
		text_copy(last, sizeof(last), walk.relative);
	}
	return r;
}

static int get_attributes(struct call *call)
{
	scoped(inspection_release) struct inspection inspection = { .call = call };
	auto_json cJSON *result = cJSON_CreateObject();
	char path[PATH_MAX];

	int r = workspace_path(call, "path", path);
	if (r < 0)
		return r;
	if (!cJSON_AddStringToObject(result, "status", "success") ||
	    !cJSON_AddStringToObject(result, "path", workspace_show(call, path).text))
		return -ENOMEM;

	const int type = describe(&inspection, path, true, result);
	if (type < 0)
		return call_fail_errno(call, type, path);
	if (type == S_IFDIR && call_flag(call, "recursive"))
		r = add_entries(&inspection, path, result);
	if (r < 0)
		return r;
	return skips_to_json(&inspection.skips, call, result) ? call_add_json(call, result)
							      : -ENOMEM;
}

const struct tool tool_fs_get_attributes = {
	.name = "fs_get_attributes",
	.description =
		"Show mode, owner, times and extended attributes; for a link, its target and "
		"resolved path.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = get_attributes,
};
