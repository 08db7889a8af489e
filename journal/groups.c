#include "journal/groups.h"

#include "shared/text/text.h"

struct part *group_of(const struct item *item)
{
	struct part *part = item->part;

	while (part->leader != part)
		part = part->leader = part->leader->leader;
	return part;
}

void group_join(const struct item *a, const struct item *b)
{
	if (a && b)
		group_of(a)->leader = group_of(b);
}

bool group_choose(const struct item *item)
{
	struct part *group = group_of(item);
	const bool is_news = !group->is_chosen;

	group->is_chosen = true;
	return is_news;
}

bool group_leave(const struct item *item, const char *reason, const struct slot *culprit)
{
	struct part *group = group_of(item);

	if (group->left_because)
		return false;
	group->left_because = reason;
	group->culprit = culprit;
	return true;
}

const struct slot *slot_git_root(const struct slot *slot)
{
	const struct slot *root = NULL;

	for (int depth = 0; slot && depth < PATH_MAX; depth++) {
		if (text_equal(slot->name, ".git"))
			root = slot;
		slot = slot->folder->names ?: slot->folder->origin;
	}
	return root;
}
