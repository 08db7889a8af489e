/* The ordered, resumable walk of the tools, and the list of what they had to skip. */
#include "mcp/tools/walk.h"

#include <fcntl.h>

#include "mcp/tools/workspace.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define HOW_TO_SEE_THE_REST "Call again on each subdirectory to see the rest."

bool skips_may_skip(int error)
{
	static const int of_one_entry[] = {
		EACCES, EPERM, ENOENT, ENOTDIR, EISDIR,	 ELOOP,	       ENXIO,
		EEXIST, EFBIG, EBUSY,  ESTALE,	ETXTBSY, ENAMETOOLONG,
	};

	for (size_t i = 0; i < COUNT_OF(of_one_entry); i++)
		if (error == -of_one_entry[i])
			return true;
	return false;
}

int skips_add(struct skips *skips, const char *path, const struct denial *reason)
{
	HOLD(&skips->lock);
	size_t at = skips->listed_count;

	skips->count++;
	while (at > 0 && strcmp(path, skips->listed[at - 1]->path) < 0)
		at--;
	if (at == SKIPS_LISTED)
		return 0;

	struct skip *skip = malloc(sizeof(*skip) + strlen(path) + 1);
	if (!skip)
		return -ENOMEM;
	skip->reason = *reason;
	strcpy(skip->path, path);

	if (skips->listed_count == SKIPS_LISTED)
		free(skips->listed[--skips->listed_count]);
	for (size_t i = skips->listed_count++; i > at; i--)
		skips->listed[i] = skips->listed[i - 1];
	skips->listed[at] = skip;
	return 0;
}

int skips_add_error(struct skips *skips, struct call *call, const char *path, int error)
{
	if (!skips_may_skip(error))
		return call_fail_errno(call, error, path);

	const struct denial reason = call_explain(call, error);
	return skips_add(skips, path, &reason);
}

static bool add_skip_row(cJSON *rows, const struct call *call, const struct skip *skip)
{
	char reason[sizeof(skip->reason.reason)];
	cJSON *row = cJSON_CreateObject();

	/* Escaped anew, since it may have been cut inside a character. */
	strcpy(reason, skip->reason.reason);
	return cJSON_AddItemToArray(rows, row) &&
	       workspace_add_path(call, row, "path", skip->path) &&
	       cJSON_AddStringToObject(row, "code", skip->reason.code) &&
	       json_add_escaped(row, "reason", text_unescape(reason));
}

bool skips_to_json(const struct skips *skips, const struct call *call, cJSON *object)
{
	if (skips->count == 0)
		return true;

	cJSON *rows = cJSON_AddArrayToObject(object, "skipped");
	for (size_t i = 0; i < skips->listed_count; i++)
		if (!rows || !add_skip_row(rows, call, skips->listed[i]))
			return false;
	return cJSON_AddNumberToObject(object, "skippedCount", (double)skips->count) &&
	       (skips->count == skips->listed_count ||
		cJSON_AddStringToObject(object, "skippedNote", HOW_TO_SEE_THE_REST));
}

int skips_to_text(const struct skips *skips, struct call *call, const char *heading)
{
	auto_free char *text = NULL;
	size_t length;

	if (skips->count == 0)
		return 0;

	FILE *out = open_memstream(&text, &length);
	if (!out)
		return -ENOMEM;

	fputs(heading, out);
	for (size_t i = 0; i < skips->listed_count; i++)
		fprintf(out, "\n%s (%s)", workspace_show(call, skips->listed[i]->path).text,
			skips->listed[i]->reason.code);
	if (skips->count > skips->listed_count)
		fprintf(out, "\n[%zu more. " HOW_TO_SEE_THE_REST "]",
			skips->count - skips->listed_count);
	return fclose(out) == 0 && text ? call_add_text(call, text) : -ENOMEM;
}

void skips_release(struct skips *skips)
{
	while (skips->listed_count > 0)
		free(skips->listed[--skips->listed_count]);
}

/* A folder that the walk is in. There are at most as many as fit a path. */
struct walk_level {
	struct walk_level *above;
	struct listing listing;
	int next;
	unsigned depth; /* of its entries */
	size_t path_length;
};

static void forget_folder_fd(struct tool_walk *walk)
{
	if (walk->has_folder_fd)
		close(walk->folder_fd);
	walk->has_folder_fd = false;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(struct dirent *const *)a)->d_name, (*(struct dirent *const *)b)->d_name);
}

static int level_push(struct tool_walk *walk)
{
	auto_free struct walk_level *level = malloc(sizeof(*level));
	if (!level)
		return -ENOMEM;

	*level = (struct walk_level){
		.above = walk->level,
		.depth = walk->depth + 1,
		.path_length = strlen(walk->path),
	};
	struct listing *listing = &level->listing;
	const int r = listing_read(walk->call->root_fd, walk->path, listing);
	if (r < 0)
		return r;

	if (listing->count > 1)
		qsort(listing->entries, (size_t)listing->count, sizeof(struct dirent *),
		      compare_names);
	forget_folder_fd(walk);
	walk->level = take_ptr(&level);
	return 0;
}

static void level_pop(struct tool_walk *walk)
{
	auto_free struct walk_level *level = walk->level;

	forget_folder_fd(walk);
	listing_release(&level->listing);
	walk->level = level->above;
}

int walk_start(struct tool_walk *walk, const char *path)
{
	int r = workspace_resolve(walk->call, path, walk->path);
	if (r == 0)
		r = level_push(walk);
	if (r < 0)
		return call_fail_errno(walk->call, r, path);

	const size_t length = strlen(walk->path);
	walk->relative = walk->path + MIN(length + (length > 0), PATH_MAX - 1);
	return 0;
}

static int report_unreadable(struct tool_walk *walk, int error)
{
	if (!skips_may_skip(error))
		return call_fail_errno(walk->call, error, walk->path);

	walk->step = WALK_UNREADABLE;
	walk->reason = call_explain(walk->call, error);
	return 1;
}

/* The order of the walk: as strcmp, but a folder's entries come before its next neighbour. */
static bool precedes(const char *a, const char *b)
{
	while (*a && *a == *b) {
		a++;
		b++;
	}
	if (!*a || !*b)
		return *b;
	return *a == '/' || (*b != '/' && (unsigned char)*a < (unsigned char)*b);
}

static bool is_passed_over(struct tool_walk *walk)
{
	walk->is_repeat = walk->after && path_below(walk->after, walk->relative);
	if (walk->after && !walk->is_repeat && precedes(walk->relative, walk->after))
		return true;
	return walk->exclusions &&
	       globs_match(walk->exclusions, walk->relative, S_ISDIR(walk->type));
}

/* 0 if the entry is passed over. */
static int visit_entry(struct tool_walk *walk, const struct dirent *entry)
{
	walk->depth = walk->level->depth;
	walk->type = DTTOIF(entry->d_type);
	if (path_push(walk->path, entry->d_name) < 0)
		return call_fail_errno(walk->call, -ENAMETOOLONG, walk->path);
	if (is_passed_over(walk))
		return 0;

	walk->enters = S_ISDIR(walk->type);
	walk->step = walk->enters ? WALK_FOLDER : WALK_FILE;
	return 1;
}

static int leave_folder(struct tool_walk *walk)
{
	walk->depth = walk->level->depth - 1;
	walk->type = S_IFDIR;
	walk->step = WALK_FOLDER_END;
	level_pop(walk);
	return walk->level != NULL;
}

int walk_next(struct tool_walk *walk)
{
	int r = walk->enters ? level_push(walk) : 0;

	walk->enters = false;
	if (r < 0)
		return report_unreadable(walk, r);

	while (r == 0 && walk->level) {
		struct walk_level *level = walk->level;

		if (walk->call->cancelled)
			return -ECANCELED;
		walk->path[level->path_length] = '\0';
		r = level->next < level->listing.count
			    ? visit_entry(walk, level->listing.entries[level->next++])
			    : leave_folder(walk);
	}
	return r;
}

void walk_prune(struct tool_walk *walk)
{
	walk->enters = false;
}

/* The folder that holds the latest entry, opened with O_PATH. It is the walk's, for this step. */
static int walk_folder_fd(struct tool_walk *walk)
{
	char folder[PATH_MAX];

	if (!walk->has_folder_fd) {
		text_copy(folder, walk->level->path_length + 1, walk->path);
		walk->folder_fd =
			file_open_beneath(walk->call->root_fd, folder, O_PATH | O_DIRECTORY);
		walk->has_folder_fd = walk->folder_fd >= 0;
	}
	return walk->folder_fd;
}

int walk_stat(struct tool_walk *walk, struct stat *ret_status)
{
	const int fd = walk_folder_fd(walk);
	if (fd < 0)
		return fd;
	return checked(fstatat(fd, path_name(walk->path), ret_status, AT_SYMLINK_NOFOLLOW));
}

void walk_release(struct tool_walk *walk)
{
	while (walk->level)
		level_pop(walk);
}
