#include "control/client.h"
#include "mcp/copy/data.h"
#include "mcp/copy/tree.h"
#include "mcp/walk/walk.h"
#include "mcp/workspace.h"
#include "shared/base/array.h"
#include "shared/base/tree.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* A source, and what is in its place at the destination. */
struct pair {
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

static int leave_out(struct call *call, struct tree_copy *copy, const struct pair *pair,
		     const char *path, const struct denial *reason)
{
	return *pair->relative ? skips_add(&copy->skips, path, reason)
			       : call_deny(call, reason, path);
}

static int leave_out_for(struct call *call, struct tree_copy *copy, const struct pair *pair,
			 const char *path, int error)
{
	return *pair->relative ? skips_add_error(&copy->skips, call, path, error)
			       : call_fail_errno(call, error, path);
}

static bool are_equal_links(const struct call *call, const struct pair *pair)
{
	char from[PATH_MAX];
	char to[PATH_MAX];

	if (!S_ISLNK(pair->from.st_mode) || !S_ISLNK(pair->to.st_mode))
		return false;

	const int r = workspace_link_text(call, pair->source, from)
			      ?: workspace_link_text(call, pair->destination, to);
	if (r < 0)
		call_explain(call, r);
	return r == 0 && text_equal(from, to);
}

static bool is_current(const struct call *call, const struct pair *pair)
{
	const struct timespec from = pair->from.st_mtim;
	const struct timespec to = pair->to.st_mtim;

	return (TREE_COMPARE(from.tv_sec, to.tv_sec) ?: TREE_COMPARE(from.tv_nsec, to.tv_nsec)) <=
		       0 ||
	       are_equal_links(call, pair);
}

/* Policy is asked now, so that nobody has to confirm an overwrite that would be refused. */
static int decide_overwrite(struct call *call, struct tree_copy *copy, const struct pair *pair)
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

static int decide(struct call *call, struct tree_copy *copy, struct pair *pair)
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

static int add_item(struct call *call, struct tree_copy *copy, const struct pair *pair)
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

/* LOOKED is the result of filling in the source's status. */
static int plan_pair(struct call *call, struct tree_copy *copy, struct pair *pair, int looked)
{
	const int decision = looked < 0 ? leave_out_for(call, copy, pair, pair->source, looked)
					: decide(call, copy, pair);

	if (decision != DECIDED_FOR)
		return decision;
	return add_item(call, copy, pair) ?: DECIDED_FOR;
}

static int plan_step(struct tree_copy *copy, struct walk *walk)
{
	if (walk->step == WALK_FOLDER_END)
		return 0;
	if (walk->step == WALK_UNREADABLE) {
		/* An empty folder would pass for a copy of it. */
		free(copy->items[--copy->item_count].path);
		return skips_add(&copy->skips, walk->path, &walk->reason);
	}

	struct pair pair = { .relative = walk->relative, .source = walk->path };
	const int r = plan_pair(walk->call, copy, &pair, walk_stat(walk, &pair.from));

	if (r != DECIDED_FOR || !S_ISDIR(pair.from.st_mode))
		walk_prune(walk);
	return r;
}

int tree_copy_plan(struct call *call, struct tree_copy *copy)
{
	auto_walk struct walk walk = { .call = call, .exclusions = copy->exclusions };
	struct pair top = { .relative = "", .source = copy->source };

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
