#include "journal/groups.h"
#include "shared/base/array.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

const char *const action_names[ACTION_KINDS] = {
	"restore", "remove", "move", "partial", "leave", "failed",
};

bool plan_includes(const struct item *item)
{
	const struct part *group = group_of(item);

	return group->is_chosen && !group->left_because;
}

struct slot *item_stray_name(const struct item *item)
{
	struct slot *slot = item->names;

	while (slot && slot->was == item)
		slot = slot->next_name;
	return slot;
}

static int form_groups(struct plan *plan)
{
	struct part *part = plan->parts = calloc(plan->history->item_count, sizeof(*part));
	if (!part)
		return -ENOMEM;

	for (struct item *item = plan->history->items; item; item = item->next, part++)
		item->part = part->leader = part;

	for (const struct slot *slot = plan->history->slots; slot; slot = slot->next) {
		const struct slot *git = slot_is_changed(slot) ? slot_git_root(slot) : NULL;

		group_join(slot->was, slot->now);
		if (git)
			group_join(slot_item(slot), slot_item(git));
	}
	return 0;
}

static bool is_chosen(const struct choice *choice, const struct slot *slot)
{
	char path[PATH_MAX];

	return choice->count == 0 ||
	       (slot_path(slot, TENSE_WAS, path) == 0 && choice_covers(choice, path)) ||
	       (slot_path(slot, TENSE_NOW, path) == 0 && choice_covers(choice, path));
}

/* What is put back needs its folder, and a folder that is to go needs to be emptied. */
static bool follow_folder(const struct history *history, const struct slot *slot)
{
	const struct item *folder = slot->folder;

	if (slot->was && plan_includes(slot->was) && folder != history->root && !folder->names)
		return folder->origin && !group_of(folder)->left_because
			       ? group_choose(folder)
			       : group_leave(slot->was, LEFT_NO_FOLDER, slot);

	if (slot->now && folder->is_created && folder->names && plan_includes(folder))
		return group_of(slot->now)->left_because
			       ? group_leave(folder, LEFT_HOLDS, folder->names)
			       : group_choose(slot->now);
	return false;
}

static void choose_groups(const struct history *history, const struct choice *choice)
{
	if (choice_covers(choice, ""))
		group_choose(history->root);
	for (const struct slot *slot = history->slots; slot; slot = slot->next)
		if (slot_item(slot) && is_chosen(choice, slot))
			group_choose(slot_item(slot));
	for (const struct slot *slot = history->slots; choice->forbids && slot; slot = slot->next)
		if (slot_is_changed(slot) && choice->forbids(slot, choice->context))
			group_leave(slot_item(slot), LEFT_FORBIDDEN, slot);

	for (bool again = true; again;) {
		again = false;
		for (const struct slot *slot = history->slots; slot; slot = slot->next)
			again |= follow_folder(history, slot);
	}
}

void plan_add_action(struct plan *plan, enum action_kind kind, const char *path, const char *other,
		     const char *reason)
{
	auto_free char *own_path = strdup(path);
	auto_free char *own_other = other ? strdup(other) : NULL;

	plan->counts[kind]++;
	if (!ARRAY_MAKE_ROOM(plan->actions, plan->action_count) || !own_path ||
	    (other && !own_other)) {
		plan->is_incomplete = true;
		return;
	}
	plan->actions[plan->action_count++] =
		(struct action){ kind, take_ptr(&own_path), take_ptr(&own_other), reason };
}

void plan_log_exceptions(const struct plan *plan)
{
	for (size_t i = 0; i < plan->action_count; i++)
		if (plan->actions[i].reason)
			log_line("but for %s: %s", plan->actions[i].path, plan->actions[i].reason);
}

static const char *show(const struct slot *slot, enum tense tense, char path[static PATH_MAX + 1])
{
	if (slot_path(slot, tense, path) < 0)
		slot_path(slot, tense == TENSE_WAS ? TENSE_NOW : TENSE_WAS, path);
	return item_is_folder(tense == TENSE_NOW && slot->now ? slot->now : slot_item(slot))
		       ? strcat(path, "/")
		       : path;
}

/* Where the slot will be after the undo: a moved folder above it may not be going back. */
static const char *show_restored(const struct slot *slot, char path[static PATH_MAX + 1])
{
	char below[PATH_MAX + 1];
	const struct slot *top = slot;

	show(slot, TENSE_WAS, path);
	while (top->folder->origin && (!top->folder->names || plan_includes(top->folder)))
		top = top->folder->origin;
	if (slot_path(top, TENSE_WAS, below) < 0)
		return path;

	text_copy(below, sizeof(below), path + strlen(below));
	if (slot_path(top, TENSE_NOW, path) < 0 || strlen(path) + strlen(below) > PATH_MAX)
		return show(slot, TENSE_WAS, path);
	return strcat(path, below);
}

static void list_left(struct plan *plan, const struct slot *slot)
{
	const struct part *group = group_of(slot_item(slot));
	char path[PATH_MAX + 1];
	char other[PATH_MAX + 1];

	plan_add_action(plan, ACTION_LEAVE, show(slot, TENSE_NOW, path),
			group->culprit == slot ? NULL : show(group->culprit, TENSE_NOW, other),
			group->left_because);
}

static void list_undone(struct plan *plan, const struct slot *slot)
{
	const struct slot *stray =
		slot->was && slot->was != slot->now ? item_stray_name(slot->was) : NULL;
	char path[PATH_MAX + 1];
	char other[PATH_MAX + 1];

	if (stray)
		plan_add_action(plan, ACTION_MOVE, show_restored(slot, path),
				show(stray, TENSE_NOW, other), NULL);
	else if (slot->was)
		plan_add_action(plan, ACTION_RESTORE, show_restored(slot, path), NULL, NULL);
	else if (slot->now->is_created || slot->now->origin->now == slot->now)
		plan_add_action(plan, ACTION_REMOVE, show(slot, TENSE_NOW, path), NULL, NULL);
}

static void list_slot(struct plan *plan, const struct slot *slot, const struct slot **listed_git)
{
	const struct slot *git = slot_git_root(slot);
	const struct item *item = slot_item(slot);
	char path[PATH_MAX + 1];

	if (!item || !group_of(item)->is_chosen)
		return;
	if (!git && !group_of(item)->left_because && (slot->is_partial || item->is_partial))
		plan_add_action(plan, ACTION_PARTIAL, show(slot, TENSE_WAS, path), NULL,
				"someone else changed it during the run, and their version stays");
	if (!slot_is_changed(slot) || (git && git == *listed_git))
		return;

	if (git && slot_item(git))
		*listed_git = slot = git;
	(group_of(item)->left_because ? list_left : list_undone)(plan, slot);
}

static bool needs_retiming(const struct history *history, const struct item *folder)
{
	char path[PATH_MAX];
	struct stat status;

	return plan_includes(folder) && folder->part->may_retime && folder_is_as_it_was(folder) &&
	       item_path(history, folder, TENSE_NOW, path) == 0 &&
	       file_stat_beneath(history->journal->root_fd, path, &status) == 0 &&
	       !moment_equal(image_of(&status).modified, folder->was.modified);
}

static int compare_actions(const void *left, const void *right)
{
	const struct action *a = left;
	const struct action *b = right;

	return TREE_COMPARE(a->kind, b->kind) ?: strcmp(a->path, b->path);
}

static void sort_actions(struct plan *plan)
{
	size_t count = 0;

	if (!plan->actions)
		return;

	qsort(plan->actions, plan->action_count, sizeof(*plan->actions), compare_actions);
	for (size_t i = 0; i < plan->action_count; i++) {
		const struct action action = plan->actions[i];

		if (count == 0 || compare_actions(&plan->actions[count - 1], &action) != 0) {
			plan->actions[count++] = action;
			continue;
		}
		plan->counts[action.kind]--;
		free(action.path);
		free(action.other);
	}
	plan->action_count = count;
}

static int list_actions(struct plan *plan)
{
	const struct history *history = plan->history;
	const struct slot *listed_git = NULL;

	for (const struct slot *slot = history->slots; slot; slot = slot->next)
		list_slot(plan, slot, &listed_git);
	if (history->root->is_altered && plan_includes(history->root))
		plan_add_action(plan, ACTION_RESTORE, "./", NULL, NULL);
	for (const struct item *item = history->items; item; item = item->next)
		plan->retimed_folders += needs_retiming(history, item);

	sort_actions(plan);
	return plan->is_incomplete ? -ENOMEM : 0;
}

int plan_make(const struct journal *journal, const struct history_query *query,
	      const struct choice *choice, struct plan *ret_plan, struct error *error)
{
	int r = history_load(journal, query, &ret_plan->history, error);
	if (r < 0)
		return r;

	r = history_find_links(ret_plan->history) ?: history_follow_renames(ret_plan->history);
	if (r == 0)
		r = form_groups(ret_plan) ?: conflicts_find(ret_plan->history);
	if (r == 0)
		choose_groups(ret_plan->history, choice);
	r = r ?: list_actions(ret_plan);
	return r < 0 ? error_wrap(error, r, "cannot plan the undo") : 0;
}

void plan_release(struct plan *plan)
{
	for (size_t i = 0; i < plan->action_count; i++) {
		free(plan->actions[i].path);
		free(plan->actions[i].other);
	}
	free(plan->actions);
	free(plan->parts);
	history_free_scoped(&plan->history);
}
