/* The tool fs_analyze_disk_usage. */
#include <ctype.h>
#include <inttypes.h>

#include "mcp/tools/call.h"
#include "mcp/tools/walk.h"
#include "mcp/tools/workspace.h"
#include "shared/fs/path.h"
#include "shared/fs/path_map.h"

/* The largest few of any number of paths. Of equals, the first offered ranks higher. */

#define RANKING_PLACES 10

/* Starts zeroed. */
struct ranking {
	struct ranked {
		char *path;
		double size;
	} places[RANKING_PLACES];
	size_t count;
};

static int ranking_offer(struct ranking *ranking, const char *path, double size)
{
	struct ranked *places = ranking->places;
	size_t at = ranking->count;

	while (at > 0 && size > places[at - 1].size)
		at--;
	if (at == RANKING_PLACES)
		return 0;

	char *copy = strdup(path);
	if (!copy)
		return -ENOMEM;

	if (ranking->count == RANKING_PLACES)
		free(places[--ranking->count].path);
	memmove(&places[at + 1], &places[at], (ranking->count++ - at) * sizeof(*places));
	places[at] = (struct ranked){ copy, size };
	return 0;
}

/* Adds an array of paths and sizes. False when out of memory. */
static bool ranking_to_json(const struct ranking *ranking, const struct call *call, cJSON *object,
			    const char *key)
{
	cJSON *rows = cJSON_AddArrayToObject(object, key);

	for (size_t i = 0; rows && i < ranking->count; i++) {
		const struct ranked *place = &ranking->places[i];
		cJSON *row = cJSON_CreateObject();

		if (!cJSON_AddItemToArray(rows, row) ||
		    !workspace_add_path(call, row, "path", place->path) ||
		    !cJSON_AddNumberToObject(row, "size", place->size))
			return false;
	}
	return rows;
}

static void ranking_release(struct ranking *ranking)
{
	while (ranking->count > 0)
		free(ranking->places[--ranking->count].path);
}

#define MAX_TYPES 500 /* further extensions are added up as OTHER_TYPES */
#define OTHER_TYPES "(other)"
#define NO_TYPE "(no extension)"

struct type_total {
	struct path_key extension;
	double bytes;
};

/* Sizes are doubles, as in JSON: sparse files can add up to more than an integer holds. */
struct usage {
	int64_t max_depth;
	bool groups_by_type;

	double bytes[PATH_MAX / 2 + 1]; /* so far, of each folder that the walk is in, by depth */
	double allocated_bytes;
	int64_t file_count;
	int64_t too_deep_count;
	struct ranking files;
	struct ranking folders;
	struct path_map types;
	struct path_map linked_inodes;
	struct skips skips;
};

static void usage_release(struct usage *usage)
{
	ranking_release(&usage->files);
	ranking_release(&usage->folders);
	path_map_clear(&usage->types);
	path_map_clear(&usage->linked_inodes);
	skips_release(&usage->skips);
}

static int count_type(struct usage *usage, const char *name, off_t size)
{
	char extension[NAME_MAX + 1];

	/* A first dot only hides a file. */
	text_copy(extension, sizeof(extension), strrchr(name + 1, '.') ?: NO_TYPE);
	for (char *at = extension; *at; at++)
		*at = (char)tolower((unsigned char)*at);

	const bool fits = usage->types.count < MAX_TYPES || path_map_get(&usage->types, extension);
	struct type_total *total =
		path_map_put(&usage->types, fits ? extension : OTHER_TYPES, sizeof(*total));
	if (!total)
		return -ENOMEM;
	total->bytes += (double)size;
	return 0;
}

/* Hard links share their blocks. */
static int count_blocks(struct usage *usage, const struct stat *status)
{
	char inode[sizeof("ffffffffffffffff")];

	if (status->st_nlink > 1) {
		snprintf(inode, sizeof(inode), "%jx", (uintmax_t)status->st_ino);
		if (path_map_get(&usage->linked_inodes, inode))
			return 0;
		if (!path_map_put(&usage->linked_inodes, inode, sizeof(struct path_key)))
			return -ENOMEM;
	}
	usage->allocated_bytes += (double)status->st_blocks * S_BLKSIZE;
	return 0;
}

static int count_file(struct usage *usage, struct tool_walk *walk)
{
	struct stat status;

	int r = walk_stat(walk, &status);
	if (r < 0)
		return skips_add_error(&usage->skips, walk->call, walk->path, r);

	usage->file_count++;
	usage->bytes[walk->depth - 1] += (double)status.st_size;
	r = ranking_offer(&usage->files, walk->path, (double)status.st_size);
	if (r == 0)
		r = count_blocks(usage, &status);
	if (r < 0 || !usage->groups_by_type || !S_ISREG(status.st_mode))
		return r;
	return count_type(usage, path_name(walk->path), status.st_size);
}

static int visit(struct usage *usage, struct tool_walk *walk)
{
	switch (walk->step) {
	case WALK_FILE:
		return S_ISREG(walk->type) || S_ISLNK(walk->type) ? count_file(usage, walk) : 0;
	case WALK_FOLDER:
		usage->bytes[walk->depth] = 0;
		if (walk->depth >= usage->max_depth) {
			usage->too_deep_count++;
			walk_prune(walk);
		}
		return 0;
	case WALK_FOLDER_END:
		usage->bytes[walk->depth - 1] += usage->bytes[walk->depth];
		return ranking_offer(&usage->folders, walk->path, usage->bytes[walk->depth]);
	case WALK_UNREADABLE:
		break;
	}
	return skips_add(&usage->skips, walk->path, &walk->reason);
}

static void add_type(void *record, void *breakdown)
{
	const struct type_total *total = record;
	char key[TEXT_ESCAPED_SIZE(NAME_MAX)];

	cJSON_AddNumberToObject(breakdown, text_escape(total->extension.path, key, sizeof(key)),
				total->bytes);
}

static bool add_types(cJSON *result, const struct usage *usage)
{
	cJSON *breakdown = cJSON_AddObjectToObject(result, "fileTypeBreakdown");

	path_map_each(&usage->types, add_type, breakdown);
	return breakdown && (size_t)cJSON_GetArraySize(breakdown) == usage->types.count;
}

static int reply(struct call *call, const char *path, const struct usage *usage)
{
	auto_json cJSON *result = cJSON_CreateObject();

	if (!cJSON_AddStringToObject(result, "status", "success") ||
	    !workspace_add_path(call, result, "path", path) ||
	    !cJSON_AddNumberToObject(result, "totalSize", usage->bytes[0]) ||
	    !cJSON_AddNumberToObject(result, "allocatedSize", usage->allocated_bytes) ||
	    !cJSON_AddNumberToObject(result, "fileCount", (double)usage->file_count) ||
	    !ranking_to_json(&usage->files, call, result, "largestFiles") ||
	    !ranking_to_json(&usage->folders, call, result, "largestDirectories") ||
	    (usage->groups_by_type && !add_types(result, usage)) ||
	    (usage->too_deep_count > 0 &&
	     !cJSON_AddNumberToObject(result, "directoriesNotEntered",
				      (double)usage->too_deep_count)) ||
	    !skips_to_json(&usage->skips, call, result))
		return -ENOMEM;
	return call_add_json(call, result);
}

static int analyze_disk_usage(struct call *call)
{
	auto_walk struct tool_walk walk = { .call = call };
	scoped(usage_release) struct usage usage = {
		.max_depth = call_integer(call, "depth", INT64_MAX),
		.groups_by_type = call_flag(call, "groupByType"),
	};
	char path[PATH_MAX];

	int r = workspace_folder_argument(call, "path", path);
	if (r == 0)
		r = walk_start(&walk, path);
	while (r >= 0 && (r = walk_next(&walk)) > 0)
		r = visit(&usage, &walk);
	if (r < 0)
		return r;
	return reply(call, path, &usage);
}

const struct tool tool_fs_analyze_disk_usage = {
	.name = "fs_analyze_disk_usage",
	.description = "Total a directory's files in bytes, with its ten largest files and "
		       "directories. Files below depth are not counted.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = analyze_disk_usage,
};
