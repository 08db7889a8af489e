/*
 * Plans an undo: forms the groups, leaves those that conflict with what is on disk, selects from
 * the rest, and lists the actions.
 */
#include "journal/plan.h"

#include "shared/base/array.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

static struct history_item *slot_item(const struct history_slot *slot)
{
	return slot->was ?: slot->now;
}

static bool slot_is_changed(const struct history_slot *slot)
{
	return slot->was != slot->now || (slot->now && item_is_changed(slot->now));
}

static struct plan_node *group_of(const struct history_item *item)
{
	struct plan_node *node = item->node;

	while (node->leader != node)
		node = node->leader = node->leader->leader;
	return node;
}

static void group_join(const struct history_item *a, const struct history_item *b)
{
	if (a && b)
		group_of(a)->leader = group_of(b);
}

/* Returns false if the group was chosen already. */
static bool group_choose(const struct history_item *item)
{
	struct plan_node *group = group_of(item);
	const bool is_new = !group->is_chosen;

	group->is_chosen = true;
	return is_new;
}

static bool group_leave(const struct history_item *item, const char *reason,
			const struct history_slot *culprit)
{
	struct plan_node *group = group_of(item);

	if (group->left_because)
		return false;
	group->left_because = reason;
	group->culprit = culprit;
	return true;
}

/* The outermost .git that the slot is, or lies in; or NULL. */
static const struct history_slot *slot_git_root(const struct history_slot *slot)
{
	const struct history_slot *root = NULL;

	for (int depth = 0; slot && depth < PATH_MAX; depth++) {
		if (text_equal(slot->name, ".git"))
			root = slot;
		slot = slot->folder->names ?: slot->folder->origin;
	}
	return root;
}

/*
 * Conflicts. A folder that is closed to its owner cannot be looked into without changing it. What
 * it holds is then taken to be as the run left it, and the undo looks again before each step.
 */

/* Returns 0, -ENOENT if PATH is not there, or -EACCES if that cannot be told. */
static int read_image(const struct history *history, const char *path, struct file_image *ret_image)
{
	struct stat status;

	const int r = file_stat_beneath(history->journal->root_fd, path, &status);
	if (r == -ENOENT || r == -ENOTDIR || r == -ELOOP || r == -ENAMETOOLONG)
		return -ENOENT;
	if (r < 0)
		return -EACCES;
	*ret_image = image_of(&status);
	return 0;
}

static bool is_kept(const struct history_item *item)
{
	if (S_ISLNK(item->was.mode))
		return item->names || item->attributes.step;
	if (!S_ISREG(item->was.mode) || item->was.size == 0 || (item->names && !item->is_written))
		return true;

	auto_close const int fd = step_ref_open_kept(&item->content);
	return fd >= 0;
}

static bool holds_others(const struct history *history, const struct history_item *folder,
			 const char *path)
{
	auto_listing struct listing listing = { 0 };

	listing_read(history->journal->root_fd, path, &listing);
	for (int i = 0; i < listing.count; i++) {
		const struct history_slot *slot = slot_find(folder, listing.entries[i]->d_name);

		if (!slot || !slot->now)
			return true;
	}
	return false;
}

static const char *check_empty(const struct history *history, struct history_slot *slot)
{
	char path[PATH_MAX];
	struct file_image image;

	if (slot_path(slot, HISTORY_NOW, path) < 0)
		return NULL;

	if (read_image(history, path, &image) < 0) {
		path_pop(path);
		const int r = read_image(history, path, &image);
		return r == -ENOENT || (r == 0 && !S_ISDIR(image.mode)) ? LEFT_NO_FOLDER : NULL;
	}
	if (!slot_lost_folder(slot) || !S_ISDIR(image.mode))
		return LEFT_TAKEN;

	/* Someone has made the folder again. It stays theirs, and gets back what it held. */
	slot_fill(slot, slot->was);
	slot->was->is_altered = slot->was->is_described = false;
	return NULL;
}

static const char *check_filled(const struct history *history, struct history_slot *slot)
{
	struct history_item *item = slot->now;
	char path[PATH_MAX];
	struct file_image image = { 0 };

	int r = slot_path(slot, HISTORY_NOW, path);
	if (r == 0)
		r = read_image(history, path, &image);
	if (r == -ENOENT && item->is_created && !slot->was) {
		slot_fill(slot, NULL);
		return NULL;
	}
	if (!item->is_created && !item->origin)
		return LEFT_REPLACED;
	if (item->is_contested)
		return LEFT_CONTESTED;
	if (r < 0)
		return r == -EACCES ? NULL : LEFT_DELETED;

	if (item->is_created && slot_is_git_index(slot) && S_ISREG(image.mode))
		item->now = image;
	if (!item_is_folder(item) || !S_ISDIR(image.mode) || item->is_altered)
		if (!item_is_as_left(item, &image))
			return LEFT_CHANGED;
	return item_is_folder(item) && item->is_created && holds_others(history, item, path)
		       ? LEFT_HOLDS
		       : NULL;
}

static void check_slot(const struct history *history, struct history_slot *slot)
{
	const struct history_item *item = slot_item(slot);
	const char *reason = slot->now ? check_filled(history, slot) : check_empty(history, slot);

	if (!reason && slot->was && !is_kept(slot->was))
		reason = LEFT_NOT_KEPT;
	if (reason)
		group_leave(item, reason, slot);
}

struct git_check {
	struct history *history;
	const struct history_slot *root;
};

/* A commit that someone else made since may build on objects that the run added. */
static int check_git_file(const struct walk_entry *entry, void *context)
{
	const char *path = entry->path;
	const struct git_check *check = context;
	const struct history_slot *slot = history_find(check->history, path);
	struct file_image image;

	if (entry->type == DT_DIR || (slot && slot->now) || path_is_git_index(path) ||
	    read_image(check->history, path, &image) < 0)
		return 0;
	if (MIN(timespec_to_ns(disk_time_to_timespec(image.modified)), image.changed_ns) <=
	    check->root->seen_ns)
		return 0;

	group_leave(slot_item(check->root), LEFT_CHANGED, check->root);
	return -ECANCELED;
}

static int check_git(struct history *history, const struct history_slot *slot)
{
	const struct history_slot *root = slot_git_root(slot);
	char path[PATH_MAX];

	/* A .git that the run deleted is restored in any case: nothing can build on it. */
	if (!root || !item_is_folder(root->now) || group_of(root->now)->left_because)
		return 0;
	if (slot->is_partial || (slot->was && slot->was->is_partial))
		group_leave(root->now, LEFT_CONTESTED, slot);
	if (slot != root || !root->seen_ns || slot_path(root, HISTORY_NOW, path) < 0)
		return 0;

	const int r = journal_walk(history->journal->root_fd, path, check_git_file,
				   &(struct git_check){ history, root });
	return r == -ECANCELED ? 0 : r;
}

static bool may_retime(const struct history *history, const struct history_item *folder)
{
	char path[PATH_MAX];
	struct file_image image;

	return item_path(history, folder, HISTORY_NOW, path) < 0 ||
	       read_image(history, path, &image) < 0 || folder_has_own_time(folder, &image);
}

/* Compares the history with the disk, and leaves the groups that differ. */
static int conflicts_find(struct history *history)
{
	int r = 0;

	/* First the empty slots, where folders may turn up whose contents then count too. */
	for (struct history_slot *slot = history->slots; slot; slot = slot->next)
		if (slot_lost_folder(slot))
			check_empty(history, slot);
	for (struct history_slot *slot = history->slots; slot; slot = slot->next)
		if (slot_is_changed(slot))
			check_slot(history, slot);
	for (const struct history_slot *slot = history->slots; r == 0 && slot; slot = slot->next)
		r = check_git(history, slot);

	for (const struct history_item *item = history->items; item; item = item->next)
		item->node->may_retime = item_is_folder(item) && item->is_described &&
					 !item->is_created && !item->has_others_time &&
					 may_retime(history, item);
	return r;
}

const char *const action_names[ACTION_KINDS] = {
	"restore", "remove", "move", "partial", "leave", "failed",
};

bool plan_includes(const struct history_item *item)
{
	const struct plan_node *group = group_of(item);

	return group->is_chosen && !group->left_because;
}

struct history_slot *item_stray_name(const struct history_item *item)
{
	struct history_slot *slot = item->names;

	while (slot && slot->was == item)
		slot = slot->next_name;
	return slot;
}

static int form_groups(struct undo_plan *plan)
{
	struct plan_node *node = plan->nodes = calloc(plan->history->item_count, sizeof(*node));
	if (!node)
		return -ENOMEM;

	for (struct history_item *item = plan->history->items; item; item = item->next, node++)
		item->node = node->leader = node;

	for (const struct history_slot *slot = plan->history->slots; slot; slot = slot->next) {
		const struct history_slot *git = slot_is_changed(slot) ? slot_git_root(slot) : NULL;

		group_join(slot->was, slot->now);
		if (git)
			group_join(slot_item(slot), slot_item(git));
	}
	return 0;
}

static bool is_chosen(const struct path_filter *filter, const struct history_slot *slot)
{
	char path[PATH_MAX];

	return filter->count == 0 ||
	       (slot_path(slot, HISTORY_WAS, path) == 0 && path_filter_covers(filter, path)) ||
	       (slot_path(slot, HISTORY_NOW, path) == 0 && path_filter_covers(filter, path));
}

/* What is put back needs its folder, and a folder that is to go needs to be emptied. */
static bool follow_folder(const struct history *history, const struct history_slot *slot)
{
	const struct history_item *folder = slot->folder;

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

static void choose_groups(const struct history *history, const struct path_filter *filter)
{
	if (path_filter_covers(filter, ""))
		group_choose(history->root);
	for (const struct history_slot *slot = history->slots; slot; slot = slot->next)
		if (slot_item(slot) && is_chosen(filter, slot))
			group_choose(slot_item(slot));
	for (const struct history_slot *slot = history->slots; filter->forbids && slot;
	     slot = slot->next)
		if (slot_is_changed(slot) && filter->forbids(slot, filter->context))
			group_leave(slot_item(slot), LEFT_FORBIDDEN, slot);

	for (bool again = true; again;) {
		again = false;
		for (const struct history_slot *slot = history->slots; slot; slot = slot->next)
			again |= follow_folder(history, slot);
	}
}

void plan_add_action(struct undo_plan *plan, enum action_kind kind, const char *path,
		     const char *other, const char *reason)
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
		(struct undo_action){ kind, take_ptr(&own_path), take_ptr(&own_other), reason };
}

void plan_log_exceptions(const struct undo_plan *plan)
{
	for (size_t i = 0; i < plan->action_count; i++)
		if (plan->actions[i].reason)
			log_line("but for %s: %s", plan->actions[i].path, plan->actions[i].reason);
}

static const char *display_path(const struct history_slot *slot, enum history_time when,
				char path[static PATH_MAX + 1])
{
	if (slot_path(slot, when, path) < 0)
		slot_path(slot, when == HISTORY_WAS ? HISTORY_NOW : HISTORY_WAS, path);
	return item_is_folder(when == HISTORY_NOW && slot->now ? slot->now : slot_item(slot))
		       ? strcat(path, "/")
		       : path;
}

/* Where the slot will be after the undo: a moved folder above it may not be going back. */
static const char *display_restored_path(const struct history_slot *slot,
					 char path[static PATH_MAX + 1])
{
	char below[PATH_MAX + 1];
	const struct history_slot *top = slot;

	display_path(slot, HISTORY_WAS, path);
	while (top->folder->origin && (!top->folder->names || plan_includes(top->folder)))
		top = top->folder->origin;
	if (slot_path(top, HISTORY_WAS, below) < 0)
		return path;

	text_copy(below, sizeof(below), path + strlen(below));
	if (slot_path(top, HISTORY_NOW, path) < 0 || strlen(path) + strlen(below) > PATH_MAX)
		return display_path(slot, HISTORY_WAS, path);
	return strcat(path, below);
}

static void list_left(struct undo_plan *plan, const struct history_slot *slot)
{
	const struct plan_node *group = group_of(slot_item(slot));
	char path[PATH_MAX + 1];
	char other[PATH_MAX + 1];

	plan_add_action(plan, ACTION_LEAVE, display_path(slot, HISTORY_NOW, path),
			group->culprit == slot ? NULL
					       : display_path(group->culprit, HISTORY_NOW, other),
			group->left_because);
}

static void list_undone(struct undo_plan *plan, const struct history_slot *slot)
{
	const struct history_slot *stray =
		slot->was && slot->was != slot->now ? item_stray_name(slot->was) : NULL;
	char path[PATH_MAX + 1];
	char other[PATH_MAX + 1];

	if (stray)
		plan_add_action(plan, ACTION_MOVE, display_restored_path(slot, path),
				display_path(stray, HISTORY_NOW, other), NULL);
	else if (slot->was)
		plan_add_action(plan, ACTION_RESTORE, display_restored_path(slot, path), NULL,
				NULL);
	else if (slot->now->is_created || slot->now->origin->now == slot->now)
		plan_add_action(plan, ACTION_REMOVE, display_path(slot, HISTORY_NOW, path), NULL,
				NULL);
}

static void list_slot(struct undo_plan *plan, const struct history_slot *slot,
		      const struct history_slot **listed_git)
{
	const struct history_slot *git = slot_git_root(slot);
	const struct history_item *item = slot_item(slot);
	char path[PATH_MAX + 1];

	if (!item || !group_of(item)->is_chosen)
		return;
	if (!git && !group_of(item)->left_because && (slot->is_partial || item->is_partial))
		plan_add_action(plan, ACTION_PARTIAL, display_path(slot, HISTORY_WAS, path), NULL,
				"someone else changed it during the run, and their version stays");
	if (!slot_is_changed(slot) || (git && git == *listed_git))
		return;

	if (git && slot_item(git))
		*listed_git = slot = git;
	(group_of(item)->left_because ? list_left : list_undone)(plan, slot);
}

static bool needs_retiming(const struct history *history, const struct history_item *folder)
{
	char path[PATH_MAX];
	struct stat status;

	return plan_includes(folder) && folder->node->may_retime && folder_is_as_it_was(folder) &&
	       item_path(history, folder, HISTORY_NOW, path) == 0 &&
	       file_stat_beneath(history->journal->root_fd, path, &status) == 0 &&
	       !disk_time_equal(image_of(&status).modified, folder->was.modified);
}

static int compare_actions(const void *left, const void *right)
{
	const struct undo_action *a = left;
	const struct undo_action *b = right;

	return TREE_COMPARE(a->kind, b->kind) ?: strcmp(a->path, b->path);
}

static void sort_actions(struct undo_plan *plan)
{
	size_t count = 0;

	if (!plan->actions)
		return;

	qsort(plan->actions, plan->action_count, sizeof(*plan->actions), compare_actions);
	for (size_t i = 0; i < plan->action_count; i++) {
		const struct undo_action action = plan->actions[i];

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

static int list_actions(struct undo_plan *plan)
{
	const struct history *history = plan->history;
	const struct history_slot *listed_git = NULL;

	for (const struct history_slot *slot = history->slots; slot; slot = slot->next)
		list_slot(plan, slot, &listed_git);
	if (history->root->is_altered && plan_includes(history->root))
		plan_add_action(plan, ACTION_RESTORE, "./", NULL, NULL);
	for (const struct history_item *item = history->items; item; item = item->next)
		plan->retimed_folders += needs_retiming(history, item);

	sort_actions(plan);
	return plan->is_incomplete ? -ENOMEM : 0;
}

static int decide(struct undo_plan *plan, const struct path_filter *filter)
{
	int r = history_find_links(plan->history);
	if (r < 0)
		return r;

	r = history_follow_renames(plan->history);
	if (r < 0)
		return r;

	r = form_groups(plan);
	if (r < 0)
		return r;

	r = conflicts_find(plan->history);
	if (r < 0)
		return r;

	choose_groups(plan->history, filter);
	return list_actions(plan);
}

int plan_make(const struct journal *journal, const struct history_query *query,
	      const struct path_filter *filter, struct undo_plan *ret_plan, struct error *error)
{
	int r = history_load(journal, query, &ret_plan->history, error);
	if (r < 0)
		return r;

	r = decide(ret_plan, filter);
	return r < 0 ? error_wrap(error, r, "cannot plan the undo") : 0;
}

void plan_release(struct undo_plan *plan)
{
	for (size_t i = 0; i < plan->action_count; i++) {
		free(plan->actions[i].path);
		free(plan->actions[i].other);
	}
	free(plan->actions);
	free(plan->nodes);
	history_free_scoped(&plan->history);
}

bool plan_equal(const struct undo_plan *a, const struct undo_plan *b)
{
	bool is_same = a->action_count == b->action_count;

	for (size_t i = 0; is_same && i < a->action_count; i++)
		is_same = a->actions[i].kind == b->actions[i].kind &&
			  text_equal(a->actions[i].path, b->actions[i].path);
	return is_same;
}
