#include <fcntl.h>

#include "mcp/files/attributes/wanted.h"
#include "mcp/files/toolset.h"
#include "mcp/walk/skips.h"
#include "mcp/walk/walk.h"
#include "mcp/workspace.h"
#include "shared/fs/file.h"

#define SEARCHABLE (S_IRUSR | S_IXUSR)

struct job {
	struct call *call;
	struct wanted wanted;
	size_t changed;
	struct skips skips;
};

static void job_release(struct job *job)
{
	skips_release(&job->skips);
}

/* PATH has no link in it, and one that has been swapped in is refused. */
static int open_entry(const struct job *job, const char *path, struct stat *ret_status)
{
	auto_close int fd = file_open_beneath(job->call->root_fd, path, O_PATH);

	return fd >= 0 && fstat(fd, ret_status) < 0 ? last_error() : take_fd(&fd);
}

static int change(struct job *job, const char *path)
{
	struct stat status;
	auto_close const int fd = open_entry(job, path, &status);

	const int r = fd < 0 ? fd : wanted_apply(&job->wanted, fd, &status);
	job->changed += r == 0;
	return r;
}

/* A folder is changed after what it holds, which a new mode may lock in. It may also let it out. */
static void open_up(const struct job *job, const char *path)
{
	struct stat status;
	auto_close const int fd = open_entry(job, path, &status);

	if (fd >= 0 && (status.st_mode & SEARCHABLE) != SEARCHABLE &&
	    (wanted_mode(&job->wanted, &status) & SEARCHABLE) == SEARCHABLE &&
	    chmod(file_path_of(fd).text, (status.st_mode & ALLPERMS) | SEARCHABLE) < 0)
		call_explain(job->call, last_error()); /* the walk reports the folder */
}

static int visit(struct job *job, const struct walk *walk)
{
	if (walk->step == WALK_UNREADABLE)
		return skips_add(&job->skips, walk->path, &walk->reason);
	if (walk->step == WALK_FOLDER)
		open_up(job, walk->path);
	if (walk->step == WALK_FOLDER || walk->type == S_IFLNK)
		return 0;

	const int r = change(job, walk->path);
	return r < 0 ? skips_add_error(&job->skips, job->call, walk->path, r) : 0;
}

static int change_tree(struct job *job, const char *path)
{
	auto_walk struct walk walk = { .call = job->call };
	int r;

	open_up(job, path);
	for (r = walk_start(&walk, path); r >= 0 && (r = walk_next(&walk)) > 0;)
		r = visit(job, &walk);
	if (r < 0)
		return r;

	r = change(job, path);
	return r < 0 ? skips_add_error(&job->skips, job->call, path, r) : 0;
}

static int change_all(struct job *job, const char *path)
{
	struct call *call = job->call;
	char resolved[PATH_MAX];
	struct stat status = { 0 };

	int r = workspace_resolve(call, path, resolved)
			?: file_stat_beneath(call->root_fd, resolved, &status);
	if (r == 0 && S_ISDIR(status.st_mode) && call_flag(call, "recursive"))
		return change_tree(job, resolved);

	r = r ?: change(job, resolved);
	return r < 0 ? call_fail_errno(call, r, path) : 0;
}

static int set_attributes(struct call *call)
{
	scoped(job_release) struct job job = { .call = call };
	char path[PATH_MAX];

	int r = workspace_path(call, "path", path) ?: wanted_read(call, &job.wanted);
	if (r == 0)
		r = change_all(&job, path);
	if (r < 0)
		return r;

	auto_json cJSON *result = cJSON_CreateObject();
	if (!cJSON_AddStringToObject(result, "status", job.skips.count ? "partial" : "success") ||
	    !cJSON_AddStringToObject(result, "path", workspace_show(call, path).text) ||
	    !cJSON_AddNumberToObject(result, "changed", (double)job.changed) ||
	    !skips_to_json(&job.skips, call, result))
		return -ENOMEM;
	return call_add_json(call, result);
}

const struct tool tool_fs_set_attributes = {
	.name = "fs_set_attributes",
	.description = "Set mode (755, u+x), owner, group, times (ISO 8601, now) or extended "
		       "attributes. An xattr without value or hex is removed.",
	.effect = TOOL_OVERWRITES,
	.path_argument = "path",
	.run = set_attributes,
};
