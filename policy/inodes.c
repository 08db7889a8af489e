#include "policy/inodes.h"

#include "policy/internal.h"

static int compare_ids(const void *a, const void *b)
{
	return file_id_compare(((const struct blocked_name *)a)->id,
			       ((const struct blocked_name *)b)->id);
}

static void remove_name(struct inodes *inodes, struct blocked_name *name)
{
	if (name->same_inode == name) {
		tdelete(name, &inodes->by_id, compare_ids);
	} else {
		struct blocked_name *before = name;

		while (before->same_inode != name)
			before = before->same_inode;
		before->same_inode = name->same_inode;
		*(void **)tfind(name, &inodes->by_id, compare_ids) = before;
	}
	path_map_remove(&inodes->names, name);
}

void inodes_note_gone(struct inodes *inodes, const char *path)
{
	for (struct blocked_name *name; (name = path_map_any_within(&inodes->names, path));)
		remove_name(inodes, name);
}

int inodes_note(struct inodes *inodes, const char *path, const struct stat *status)
{
	inodes_note_gone(inodes, path);
	if (inodes->names.count >= TREE_SCAN_MAX_RECORDS)
		return -E2BIG;

	struct blocked_name *name = path_map_put(&inodes->names, path, sizeof(*name));
	if (!name)
		return -ENOMEM;
	name->id = file_id_of(status);
	name->same_inode = name;

	struct blocked_name **first = tsearch(name, &inodes->by_id, compare_ids);
	if (!first) {
		path_map_remove(&inodes->names, name);
		return -ENOMEM;
	}
	name->same_inode = (*first)->same_inode;
	(*first)->same_inode = name;
	return 0;
}

void inodes_release(struct inodes *inodes)
{
	tree_release(&inodes->by_id);
	path_map_clear(&inodes->names);
}

const struct blocked_name *inodes_find(const struct inodes *inodes, const struct stat *status)
{
	return tree_find(&inodes->by_id, &(struct blocked_name){ .id = file_id_of(status) },
			 compare_ids);
}

void inodes_strengthen(struct policy *policy, const struct subject *subject,
		       struct verdict *verdict)
{
	const struct blocked_name *first = inodes_find(&policy->inodes, subject->status);
	const struct blocked_name *name = first;

	while (name) {
		struct subject path_pair =
			policy_subject(policy, name->key.path, false, subject->status);

		path_pair.path_class.granted = subject->path_class.granted ||
					       path_map_nearest(&policy->granted, subject->path);
		const struct rule *rule = policy_judge_path(policy, &path_pair).rule;

		if (rule_protection(rule) >= PROTECTION_ASK &&
		    rule_protection(rule) > rule_protection(verdict->rule))
			*verdict = (struct verdict){ .rule = rule,
						     .relation = RELATION_HARD_LINK,
						     .other = name->key.path };
		name = name->same_inode == first ? NULL : name->same_inode;
	}
}
