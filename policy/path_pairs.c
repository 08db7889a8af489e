#include "policy/path_pairs.h"

#include "shared/fs/folder.h"
#include "shared/fs/path.h"

struct path_pair_walk {
	const struct policy *policy;
	path_pair_check *check;
	void *context;
	struct refusal *refusal;
	char present[PATH_MAX];
	char second[PATH_MAX];
};

static struct subject child_of(const struct policy *policy, const struct subject *folder,
			       const char *path, unsigned type)
{
	const bool is_folder = type == DT_DIR;

	return (struct subject){ path, policy_step(policy, &folder->path_class, path, is_folder),
				 is_folder, NULL };
}

/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
static int walk_folder(struct path_pair_walk *walk, const struct pair *folder)
{
	auto_listing struct listing listing = { 0 };

	int r = listing_read(walk->policy->root_fd, walk->present, &listing);
	if (r == -EACCES)
		return refuse(walk->refusal, RULE_UNCHECKED);
	if (r == -ENOENT)
		return 0;

	for (int i = 0; r == 0 && i < listing.count; i++) {
		const struct dirent *entry = listing.entries[i];
		const int present_end = path_push(walk->present, entry->d_name);
		const int second_end = path_push(walk->second, entry->d_name);
		if (present_end < 0 || second_end < 0)
			return -ENAMETOOLONG;

		const struct pair child = {
			child_of(walk->policy, &folder->present, walk->present, entry->d_type),
			child_of(walk->policy, &folder->second, walk->second, entry->d_type),
			entry->d_type,
		};
		r = walk->check(&child, walk->context);
		if (r == 0 && child.type == DT_DIR && !child.present.path_class.in_own_state)
			r = walk_folder(walk, &child);
		walk->present[present_end] = '\0';
		walk->second[second_end] = '\0';
	}
	return r;
}

int path_pairs_check_contents(const struct policy *policy, const struct pair *top,
			      path_pair_check *check, void *context, struct refusal *refusal)
{
	if (top->type != DT_DIR || top->present.path_class.in_own_state)
		return 0;

	struct path_pair_walk walk = { policy, check, context, refusal, "", "" };
	strcpy(walk.present, top->present.path);
	strcpy(walk.second, top->second.path);
	return walk_folder(&walk, top);
}
