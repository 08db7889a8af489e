#include "mcp/files/batch/perform.h"

#include <fcntl.h>

#include "mcp/copy/tree.h"
#include "mcp/files/editing/edits.h"
#include "mcp/files/writing/paths.h"
#include "mcp/files/writing/replace.h"
#include "mcp/walk/walk.h"
#include "mcp/workspace.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

static int make_parents(struct call *call, const char *path)
{
	char folder[PATH_MAX];

	text_copy(folder, sizeof(folder), path);
	path_pop(folder);
	return *folder ? paths_make_folders(call, folder) : 0;
}

/* Done in part, it would pass for done, and a later operation might delete its source. */
static int refuse_skips(struct call *call, const struct skips *skips)
{
	return skips->count ? call_deny(call, &skips->listed[0]->reason, skips->listed[0]->path)
			    : 0;
}

static int perform_copy(struct call *call, const struct operation *operation, struct meter *meter)
{
	char source[PATH_MAX];
	char destination[PATH_MAX];
	auto_tree_copy struct tree_copy copy = { .source = source, .destination = destination };

	int r = workspace_resolve(call, operation->path, source)
			?: make_parents(call, operation->destination);
	r = r ?: paths_resolve_parent(call, operation->destination, destination);
	r = r ?: tree_copy_plan(call, &copy) ?: refuse_skips(call, &copy.skips);
	if (r == 0 && copy.losses.counts[LOSS_OVERWRITE] > operation->overwrites)
		r = paths_fail_creation(call, -EEXIST, destination);
	return r ?: tree_copy_run(call, &copy, meter) ?: refuse_skips(call, &copy.skips);
}

static int perform_move(struct call *call, const struct operation *operation,
			UNUSED struct meter *meter)
{
	const int r = make_parents(call, operation->destination);

	if (r == 0 && operation->overwrites)
		return paths_move_over(call, operation->path, operation->destination);
	return r ?: paths_move(call, operation->path, operation->destination);
}

static int remove_name(struct call *call, const char *path, int flags)
{
	auto_close const int fd = paths_open_parent(call, path);

	if (fd >= 0 && unlinkat(fd, path_name(path), flags) < 0)
		return call_fail_errno(call, last_error(), path);
	return MIN(fd, 0);
}

static int delete_step(struct walk *walk, struct meter *meter)
{
	if (walk->step == WALK_UNREADABLE)
		return call_deny(walk->call, &walk->reason, walk->path);
	if (walk->step == WALK_FOLDER)
		return 0;
	return remove_name(walk->call, walk->path, walk->step == WALK_FILE ? 0 : AT_REMOVEDIR)
		       ?: meter_advance(meter, 1);
}

static int perform_delete(struct call *call, const struct operation *operation, struct meter *meter)
{
	auto_walk struct walk walk = { .call = call };
	char path[PATH_MAX];
	struct stat status;

	int r = paths_resolve_parent(call, operation->path, path)
			?: file_stat_beneath(call->root_fd, path, &status);
	if (r != 0)
		return r;

	const bool is_folder = S_ISDIR(status.st_mode);
	if (is_folder)
		for (r = walk_start(&walk, path); r >= 0 && (r = walk_next(&walk)) > 0;)
			r = delete_step(&walk, meter);
	return r ?: remove_name(call, path, is_folder ? AT_REMOVEDIR : 0);
}

/* Replacing a file reports progress of its own, which is silenced: it has another total. */
static int perform_rewrite(struct call *call, const struct operation *operation,
			   UNUSED struct meter *meter)
{
	const int64_t next_progress_ns = call->next_progress_ns;
	const char *path = operation->path;
	int r;

	call->next_progress_ns = INT64_MAX;
	if (operation->type == OPERATION_EDIT)
		r = edits_apply_to_file(call, path, json_member(operation->given, "edits"), NULL);
	else
		r = make_parents(call, path)
			    ?: replace_file(call, path, operation->content, operation->length, NULL,
					    NULL);
	call->next_progress_ns = next_progress_ns;
	return r;
}

static int perform_mkdir(struct call *call, const struct operation *operation,
			 UNUSED struct meter *meter)
{
	return paths_make_folders(call, operation->path);
}

int operation_perform(struct call *call, const struct operation *operation, struct meter *meter)
{
	static int (*const performers[OPERATION_TYPES])(struct call *, const struct operation *,
							struct meter *) = {
		[OPERATION_COPY] = perform_copy,     [OPERATION_MOVE] = perform_move,
		[OPERATION_DELETE] = perform_delete, [OPERATION_WRITE] = perform_rewrite,
		[OPERATION_EDIT] = perform_rewrite,  [OPERATION_MKDIR] = perform_mkdir,
	};
	const int64_t end = meter->done + operation_weight(operation);

	/* A cancellation is for the next operation: this one is done, and has to say so. */
	const int r =
		meter_advance(meter, 0) ?: performers[operation->type](call, operation, meter);
	meter_advance(meter, MAX(end - meter->done, 0));
	return r;
}
