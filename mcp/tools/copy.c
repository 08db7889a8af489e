/* Copies a file's data, then one file or link, then a tree: its plan and its run. */
#include "mcp/tools/copy.h"

#include <fcntl.h>

#include "control/client.h"
#include "mcp/tools/replace.h"
#include "mcp/tools/workspace.h"
#include "shared/base/array.h"
#include "shared/fs/draft.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define CHUNK_BYTES ((off_t)(16 * MIB)) /* between two looks for a cancellation */

/* Returns where it stopped, which is before END if the source has shrunk. */
static off_t copy_range(int from_fd, int to_fd, off_t at, off_t end, struct progress_meter *meter)
{
	while (at < end) {
		const ssize_t copied =
			copy_file_range(from_fd, &(off_t){ at }, to_fd, &(off_t){ at },
					(size_t)MIN(end - at, CHUNK_BYTES), 0);
		if (copied <= 0)
			return copied < 0 ? last_error() : at;

		const int r = meter_advance(meter, copied);
		if (r < 0)
			return r;
		at += copied;
	}
	return at;
}

static off_t copy_around_holes(int from_fd, int to_fd, off_t size, struct progress_meter *meter)
{
	for (off_t end = 0; end < size;) {
		const off_t start = lseek(from_fd, end, SEEK_DATA);

		end = start < 0 ? start : lseek(from_fd, start, SEEK_HOLE);
		if (end < 0)
			return errno == ENXIO ? size : last_error();

		const off_t reached = copy_range(from_fd, to_fd, start, MIN(end, size), meter);
		if (reached < MIN(end, size))
			return reached;
	}
	return size;
}

/*
 * Copies into an empty file, inside the guard and by reflink where the filesystem has that. Holes
 * stay holes. Returns the size of the copy.
 */
static int64_t data_copy(int from_fd, const struct stat *from, int to_fd,
			 struct progress_meter *meter)
{
	const off_t size = from->st_size;
	const bool is_sparse = data_bytes(from) < size;

	/* This makes a final hole, and has a file that is too large refused before the work. */
	if ((is_sparse || size > CHUNK_BYTES) && ftruncate(to_fd, size) < 0)
		return last_error();

	const off_t reached = is_sparse ? copy_around_holes(from_fd, to_fd, size, meter)
					: copy_range(from_fd, to_fd, 0, size, meter);
	if (reached >= 0 && reached < size && ftruncate(to_fd, reached) < 0)
		return last_error();
	return reached;
}

/* What is being made in the destination's folder. It is removed unless it was finished. */
struct copy_draft {
	int folder_fd;
	struct draft_name name;
	bool exists;
};

static void draft_clear(const struct copy_draft *draft)
{
	if (draft->exists)
		unlinkat(draft->folder_fd, draft->name.text, 0);
	close_scoped(&draft->folder_fd);
}
#define auto_draft scoped(draft_clear)

static int draft_open_folder(const struct call *call, const struct file_copy *copy,
			     struct copy_draft *draft)
{
	draft->folder_fd = file_open_parent(call->root_fd, copy->destination);
	return MIN(draft->folder_fd, 0);
}

static int draft_finish(struct copy_draft *draft, const struct file_copy *copy)
{
	int r = meter_advance(copy->meter, 0);
	if (r < 0)
		return r;

	r = replace_rename_draft(draft->folder_fd, &draft->name, path_name(copy->destination),
				 copy->replaces);
	draft->exists = r < 0;
	return r == -ESTALE && !copy->replaces ? -EEXIST : r;
}

static int set_mode(int fd, mode_t mode)
{
	struct stat status;

	/* Mostly it is right already, and looking is answered from the kernel's cache. */
	if (fstat(fd, &status) < 0)
		return last_error();
	return (status.st_mode & ALLPERMS) == mode ? 0 : checked(fchmod(fd, mode));
}

/* The guard names the draft, and refuses before the work. RET_OLD has no mode if none is there. */
static int draft_announce(const struct call *call, const struct file_copy *copy,
			  struct copy_draft *draft, struct stat *ret_old)
{
	if (!copy->replaces || fstatat(draft->folder_fd, path_name(copy->destination), ret_old,
				       AT_SYMLINK_NOFOLLOW) < 0)
		ret_old->st_mode = 0;

	const struct draft_basis basis = draft_basis_of(ret_old->st_mode ? ret_old : NULL, false);
	const int r = control_draft(call->control, copy->destination, &basis, &draft->name);
	return r == -ESTALE && !ret_old->st_mode ? -EEXIST : r;
}

static int draft_create_file(const struct call *call, const struct file_copy *copy, mode_t mode,
			     struct copy_draft *draft)
{
	struct stat old;

	int r = draft_announce(call, copy, draft, &old);
	if (r < 0)
		return r;

	const bool inherits = S_ISREG(old.st_mode) && !copy->keeps_metadata;
	mode = (inherits ? old.st_mode : mode) & ACCESSPERMS;
	auto_close int fd = checked(openat(draft->folder_fd, draft->name.text,
					   O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
	if (fd < 0)
		return fd;
	draft->exists = true;
	if (inherits || copy->keeps_metadata) {
		r = set_mode(fd, mode);
		if (r < 0)
			return r;
	}
	return take_fd(&fd);
}

static int write_copy(const struct call *call, struct file_copy *copy, int source_fd,
		      const struct stat *source)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, source->st_mtim };
	auto_draft struct copy_draft draft = { .folder_fd = -EBADF };

	const int r = draft_open_folder(call, copy, &draft);
	if (r < 0)
		return r;

	auto_close int fd = draft_create_file(call, copy, source->st_mode, &draft);
	if (fd < 0)
		return fd;

	copy->size = data_copy(source_fd, source, fd, copy->meter);
	if (copy->size < 0)
		return (int)copy->size;
	if (copy->keeps_metadata && futimens(fd, times) < 0)
		return last_error();

	/* A power cut could keep the rename and lose both contents. A new file has none to lose. */
	if (copy->replaces && fsync(fd) < 0)
		return last_error();
	if (close(take_fd(&fd)) < 0)
		return last_error();
	return draft_finish(&draft, copy);
}

static int copy_regular(const struct call *call, struct file_copy *copy)
{
	struct stat source;

	/* It may have become a FIFO since the caller looked. */
	auto_close const int fd =
		file_open_beneath(call->root_fd, copy->source, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return fd;

	const int r = workspace_stat_regular(fd, &source);
	if (r < 0)
		return r;

	copy->culprit = copy->destination;
	return write_copy(call, copy, fd, &source);
}

static int copy_link(const struct call *call, struct file_copy *copy)
{
	auto_draft struct copy_draft draft = { .folder_fd = -EBADF };
	char text[PATH_MAX];
	struct stat source;
	struct stat old;

	int r = file_stat_beneath(call->root_fd, copy->source, &source);
	if (r < 0)
		return r;
	r = workspace_link_text(call, copy->source, text);
	if (r < 0)
		return r;

	/* A new link is whole at once, and needs no draft. */
	const char *name = copy->replaces ? draft.name.text : path_name(copy->destination);
	copy->culprit = copy->destination;
	r = draft_open_folder(call, copy, &draft);
	if (r == 0 && copy->replaces)
		r = draft_announce(call, copy, &draft, &old);
	if (r < 0)
		return r;
	r = checked(symlinkat(text, draft.folder_fd, name));
	if (r < 0)
		return r;
	draft.exists = copy->replaces;

	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, source.st_mtim };
	if (copy->keeps_metadata &&
	    utimensat(draft.folder_fd, name, times, AT_SYMLINK_NOFOLLOW) < 0)
		return last_error();
	return draft.exists ? draft_finish(&draft, copy) : 0;
}

int file_copy_run(const struct call *call, struct file_copy *copy)
{
	copy->size = 0;
	copy->culprit = copy->source;
	return S_ISLNK(copy->type) ? copy_link(call, copy) : copy_regular(call, copy);
}

/* A source, and what is in its place at the destination. */
struct copy_pair {
	const char *relative;
	const char *source;
	char destination[PATH_MAX];
	struct stat from;
	struct stat to;
	bool exists;
};

enum decision {
	DECIDED_AGAINST,
	DECIDED_FOR,
};

static const struct denial kinds_differ = {
	.code = "FILE_EXISTS",
	.reason = "only one of source and destination is a directory; a link does not count as one",
	.remedy = "move or delete what is at the destination, or choose another",
};

static const struct denial into_itself = {
	.code = "INVALID_OPERATION",
	.reason = "the destination is the source, or lies inside it",
	.remedy = "choose a destination outside the source",
};

static int leave_out(struct call *call, struct tree_copy *copy, const struct copy_pair *pair,
		     const char *path, const struct denial *reason)
{
	return *pair->relative ? skips_add(&copy->skips, path, reason)
			       : call_deny(call, reason, path);
}

static int leave_out_for(struct call *call, struct tree_copy *copy, const struct copy_pair *pair,
			 const char *path, int error)
{
	return *pair->relative ? skips_add_error(&copy->skips, call, path, error)
			       : call_fail_errno(call, error, path);
}

static bool are_equal_links(const struct call *call, const struct copy_pair *pair)
{
	char from[PATH_MAX];
	char to[PATH_MAX];

	if (!S_ISLNK(pair->from.st_mode) || !S_ISLNK(pair->to.st_mode))
		return false;

	int r = workspace_link_text(call, pair->source, from);
	if (r == 0)
		r = workspace_link_text(call, pair->destination, to);
	if (r < 0)
		call_explain(call, r);
	return r == 0 && text_equal(from, to);
}

static bool is_current(const struct call *call, const struct copy_pair *pair)
{
	const struct timespec from = pair->from.st_mtim;
	const struct timespec to = pair->to.st_mtim;
	const bool is_newer =
		from.tv_sec == to.tv_sec ? from.tv_nsec > to.tv_nsec : from.tv_sec > to.tv_sec;

	return !is_newer || are_equal_links(call, pair);
}

/* Policy is asked now, so that nobody has to confirm an overwrite that would be refused. */
static int decide_overwrite(struct call *call, struct tree_copy *copy, const struct copy_pair *pair)
{
	const struct {
		const char *path;
		mode_t mode;
		bool changing;
	} ends[] = {
		{ pair->source, pair->from.st_mode, false },
		{ pair->destination, pair->to.st_mode, true },
	};
	struct denial denial;

	for (size_t i = 0; i < COUNT_OF(ends); i++) {
		/* The answer for a link would be about its target. */
		if (S_ISLNK(ends[i].mode))
			continue;

		const int r = control_check(call->control, ends[i].path, ends[i].changing, &denial);
		if (r != 0)
			return r < 0 ? r : leave_out(call, copy, pair, ends[i].path, &denial);
	}
	losses_add(&copy->losses, LOSS_OVERWRITE, pair->destination, pair->to.st_size);
	return DECIDED_FOR;
}

static int decide(struct call *call, struct tree_copy *copy, struct copy_pair *pair)
{
	const mode_t mode = pair->from.st_mode;

	if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))
		return leave_out_for(call, copy, pair, pair->source, -ENXIO);
	if (path_join(pair->destination, copy->destination, pair->relative) < 0)
		return leave_out_for(call, copy, pair, pair->source, -ENAMETOOLONG);

	/* Checked for each entry, since a copy of a/b into a would put a/b/b at a/b. */
	if (path_below(pair->destination, copy->source))
		return leave_out(call, copy, pair, pair->destination, &into_itself);

	const int r = file_stat_beneath(call->root_fd, pair->destination, &pair->to);
	pair->exists = r == 0;
	if (r < 0)
		return r == -ENOENT ? DECIDED_FOR
				    : leave_out_for(call, copy, pair, pair->destination, r);

	if (S_ISDIR(mode) != S_ISDIR(pair->to.st_mode))
		return leave_out(call, copy, pair, pair->destination, &kinds_differ);
	if (S_ISDIR(mode))
		return DECIDED_FOR;
	if (!copy->only_newer || !is_current(call, pair))
		return decide_overwrite(call, copy, pair);

	copy->current_count++;
	return DECIDED_AGAINST;
}

static int add_item(struct call *call, struct tree_copy *copy, const struct copy_pair *pair)
{
	if (copy->item_count == TREE_COPY_MAX_ENTRIES)
		return call_fail(call, "BATCH_SIZE_EXCEEDED", "copy its subdirectories one by one",
				 "%s has more than %d entries to copy", path_or_dot(copy->source),
				 TREE_COPY_MAX_ENTRIES);

	if (!ARRAY_MAKE_ROOM(copy->items, copy->item_count))
		return -ENOMEM;

	char *path = strdup(pair->relative);
	if (!path)
		return -ENOMEM;
	copy->items[copy->item_count++] = (struct tree_copy_item){
		.path = path,
		.mode = pair->from.st_mode,
		.replaces = pair->exists,
		.modified = pair->from.st_mtim,
	};
	copy->bytes += S_ISREG(pair->from.st_mode) ? data_bytes(&pair->from) : 0;
	return 0;
}

/* LOOKED is the result of the source's stat. Returns a decision, or a negative errno. */
static int plan_pair(struct call *call, struct tree_copy *copy, struct copy_pair *pair, int looked)
{
	const int decision = looked < 0 ? leave_out_for(call, copy, pair, pair->source, looked)
					: decide(call, copy, pair);

	if (decision != DECIDED_FOR)
		return decision;
	const int r = add_item(call, copy, pair);
	if (r < 0)
		return r;
	return DECIDED_FOR;
}

static int plan_step(struct tree_copy *copy, struct tool_walk *walk)
{
	if (walk->step == WALK_FOLDER_END)
		return 0;
	if (walk->step == WALK_UNREADABLE) {
		/* An empty folder would pass for a copy of it. */
		free(copy->items[--copy->item_count].path);
		return skips_add(&copy->skips, walk->path, &walk->reason);
	}

	struct copy_pair pair = { .relative = walk->relative, .source = walk->path };
	const int r = plan_pair(walk->call, copy, &pair, walk_stat(walk, &pair.from));

	if (r != DECIDED_FOR || !S_ISDIR(pair.from.st_mode))
		walk_prune(walk);
	return r;
}

int tree_copy_plan(struct call *call, struct tree_copy *copy)
{
	auto_walk struct tool_walk walk = { .call = call, .exclusions = copy->exclusions };
	struct copy_pair top = { .relative = "", .source = copy->source };

	int r = plan_pair(call, copy, &top,
			  file_stat_beneath(call->root_fd, copy->source, &top.from));
	if (r < 0 || !S_ISDIR(top.from.st_mode))
		return MIN(r, 0);

	for (r = walk_start(&walk, copy->source); r >= 0 && (r = walk_next(&walk)) > 0;)
		r = plan_step(copy, &walk);
	return r;
}

void tree_copy_release(struct tree_copy *copy)
{
	for (size_t i = 0; i < copy->item_count; i++)
		free(copy->items[i].path);
	free(copy->items);
	losses_clear(&copy->losses);
	skips_release(&copy->skips);
}

/* Makes the folders, fills them from several threads, then gives them their modes and times. */

struct copy_run {
	struct tree_copy *copy;
	struct progress_meter *meter;
};

/* 1 if it was made, 0 if it is there already. */
static int make_folder(const struct call *call, const char *path, mode_t mode)
{
	struct stat status;

	auto_close const int fd = file_open_parent(call->root_fd, path);
	if (fd < 0)
		return fd;

	const char *name = path_or_dot(path_name(path));
	if (mkdirat(fd, name, mode) == 0)
		return 1;
	if (errno != EEXIST || fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return last_error();
	return S_ISDIR(status.st_mode) ? 0 : -ENOTDIR;
}

static int make_parents(struct call *call, const char *path)
{
	char folder[PATH_MAX];

	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		text_copy(folder, (size_t)(slash - path) + 1, path);

		const int r = make_folder(call, folder, ACCESSPERMS);
		if (r < 0)
			return call_fail_errno(call, r, folder);
	}
	return 0;
}

static int skip_or_fail(struct call *call, struct tree_copy *copy,
			const struct tree_copy_item *item, const char *path, int error)
{
	return *item->path ? skips_add_error(&copy->skips, call, path, error)
			   : call_fail_errno(call, error, path);
}

/* Clears the mode of everything in the folder at INDEX, so that none of it is copied. */
static void drop_entries(struct tree_copy *copy, size_t index)
{
	const char *folder = copy->items[index].path;

	while (++index < copy->item_count && path_below(copy->items[index].path, folder))
		copy->items[index].mode = 0;
}

static int make_folder_item(struct call *call, const struct copy_run *run, size_t index)
{
	struct tree_copy_item *item = &run->copy->items[index];
	char path[PATH_MAX];

	if (!S_ISDIR(item->mode))
		return 0;

	int r = path_join(path, run->copy->destination, item->path);
	if (r == 0)
		r = make_folder(call, path, (item->mode & ACCESSPERMS) | S_IRWXU);
	item->is_made = r > 0;
	if (r >= 0)
		return meter_advance(run->meter, 1);

	drop_entries(run->copy, index);
	return skip_or_fail(call, run->copy, item, path, r);
}

static int copy_file_item(struct call *call, size_t index, void *context)
{
	const struct copy_run *run = context;
	struct tree_copy *copy = run->copy;
	const struct tree_copy_item *item = &copy->items[index];
	char source[PATH_MAX];
	char destination[PATH_MAX];
	struct file_copy file = {
		.source = source,
		.destination = destination,
		.type = item->mode & S_IFMT,
		.replaces = item->replaces,
		.keeps_metadata = copy->keeps_metadata,
		.meter = run->meter,
	};

	if (!S_ISREG(item->mode) && !S_ISLNK(item->mode))
		return 0;
	if (path_join(source, copy->source, item->path) < 0 ||
	    path_join(destination, copy->destination, item->path) < 0)
		return -ENAMETOOLONG;

	const int r = file_copy_run(call, &file);
	if (r < 0)
		return skip_or_fail(call, copy, item, file.culprit, r);

	copy->files_copied++;
	copy->bytes_copied += file.size;
	return meter_advance(run->meter, 1);
}

static int set_folder_metadata(const struct call *call, const char *path,
			       const struct tree_copy_item *item)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, item->modified };

	auto_close const int fd = file_open_beneath(call->root_fd, path, O_RDONLY | O_DIRECTORY);
	if (fd < 0)
		return fd;
	const int r = checked(futimens(fd, times));
	if (r < 0)
		return r;
	return checked(fchmod(fd, item->mode & ALLPERMS & ~S_ISUID));
}

static int finish_folder_item(struct call *call, struct tree_copy *copy,
			      const struct tree_copy_item *item)
{
	char path[PATH_MAX];

	if (!item->is_made || !copy->keeps_metadata)
		return 0;

	int r = path_join(path, copy->destination, item->path);
	if (r == 0)
		r = set_folder_metadata(call, path, item);
	return r < 0 ? skip_or_fail(call, copy, item, path, r) : 0;
}

int tree_copy_run(struct call *call, struct tree_copy *copy, struct progress_meter *meter)
{
	struct copy_run run = { copy, meter };
	int r = make_parents(call, copy->destination);

	for (size_t i = 0; r == 0 && i < copy->item_count; i++)
		r = make_folder_item(call, &run, i);
	if (r == 0)
		r = parallel_for(call, copy->item_count, copy_file_item, &run);

	/* Innermost first, since a folder's mode may bar the way to those in it. */
	for (size_t i = copy->item_count; r == 0 && i > 0; i--)
		r = finish_folder_item(call, copy, &copy->items[i - 1]);
	return r;
}
