/*
 * A history's two trees: their operations, then the replay of steps that builds them, then what is
 * added to them from the disk.
 */
#include "journal/history.h"

#include <fcntl.h>
#include <inttypes.h>

#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* How much later than its step a folder's time can be, if a kill came between the two. */
#define STEP_NS (20 * NS_PER_MS)

static int compare_slots(const void *a, const void *b)
{
	return strcmp(((const struct history_slot *)a)->name,
		      ((const struct history_slot *)b)->name);
}

void history_free(struct history *history)
{
	tree_release(&history->by_id);
	link_index_release(&history->link_index);
	for (struct history_item *item = history->items, *next; item; item = next) {
		next = item->next;
		tdestroy(item->children, free);
		free(item);
	}
	for (size_t i = 0; i < history->run_count; i++)
		run_log_close(history->runs[i]);
	free(history->runs);
	free(history);
}

/* Both give NULL when out of memory. A new slot is empty in both trees. */
static struct history_item *history_add_item(struct history *history,
					     const struct file_image *image)
{
	struct history_item *item = malloc(sizeof(*item));
	if (!item)
		return NULL;

	*item = (struct history_item){ .was = image ? *image
						    : (struct file_image){ .mode = S_IFDIR },
				       .is_described = image,
				       .next = history->items };
	item->now = item->was;
	item->links = item->was.links;
	history->item_count++;
	return history->items = item;
}

struct history_slot *slot_find(const struct history_item *folder, const char *name)
{
	return tree_find(&folder->children, &(struct history_slot){ .name = name }, compare_slots);
}

struct history_slot *history_find(const struct history *history, const char *path)
{
	const struct history_item *folder = history->root;
	struct history_slot *slot = NULL;
	char name[NAME_MAX + 1];

	while (path_next(&path, name)) {
		slot = folder ? slot_find(folder, name) : NULL;
		folder = slot ? slot->now : NULL;
	}
	return slot;
}

struct history_slot *history_add_slot(struct history *history, struct history_item *folder,
				      const char *name)
{
	struct history_slot *slot = slot_find(folder, name);
	if (slot)
		return slot;

	slot = malloc(sizeof(*slot) + strlen(name) + 1);
	if (!slot)
		return NULL;
	*slot = (struct history_slot){ .name = strcpy((char *)(slot + 1), name), .folder = folder };
	if (!tsearch(slot, &folder->children, compare_slots)) {
		free(slot);
		return NULL;
	}
	*history->last_slot = slot;
	history->last_slot = &slot->next;
	return slot;
}

void slot_fill(struct history_slot *slot, struct history_item *item)
{
	if (slot->now) {
		struct history_slot **link = &slot->now->names;

		while (*link != slot)
			link = &(*link)->next_name;
		*link = slot->next_name;
	}
	slot->now = item;
	if (item) {
		slot->next_name = item->names;
		item->names = slot;
	}
}

/* Puts into both trees what the run did not put there. */
static void slot_admit(struct history_slot *slot, struct history_item *item)
{
	slot->is_partial |= slot->now && slot->now != item;
	slot_fill(slot, item);

	/* The folders that the run made around it have to stay too. */
	for (; slot; item = slot->folder, slot = item->is_created ? item->names : NULL) {
		if (slot->was && slot->was != item) {
			slot->is_partial = true;
			if (slot->was->origin == slot)
				slot->was->origin = NULL;
		}
		slot->was = item;
		item->origin = item->origin ?: slot;
		item->is_created = false;
	}
}

/* The slot of a path in the present tree, where folders on the way count as having been there. */
static struct history_slot *history_reach(struct history *history, const char *path,
					  int64_t time_ns)
{
	struct history_item *folder = history->root;
	struct history_slot *slot = NULL;
	char name[NAME_MAX + 1];

	while (path_next(&path, name)) {
		slot = history_add_slot(history, folder, name);
		if (!slot)
			return NULL;

		slot->seen_ns = slot->seen_ns ?: time_ns;
		if (*path && !item_is_folder(slot->now)) {
			struct history_item *item =
				slot_lost_folder(slot) ?: history_add_item(history, NULL);
			if (!item)
				return NULL;
			slot_admit(slot, item);
		}
		folder = slot->now;
	}
	return slot;
}

/* Someone else has renamed a file of one name to SLOT, so that is its place in both trees. */
static void slot_adopt(struct history_slot *slot, struct history_item *item)
{
	if (item->origin)
		item->origin->was = NULL;
	item->origin = NULL;
	while (item->names)
		slot_fill(item->names, NULL);
	slot_admit(slot, item);
}

int slot_path(const struct history_slot *slot, enum history_time when,
	      char ret_path[static PATH_MAX])
{
	char *start = ret_path + PATH_MAX;
	const struct history_item *folder = NULL;

	for (char end = '\0'; slot; end = '/') {
		const size_t length = strlen(slot->name);

		if ((size_t)(start - ret_path) <= length) {
			*ret_path = '\0';
			return -ENAMETOOLONG;
		}
		*--start = end;
		start = memcpy(start - length, slot->name, length);
		folder = slot->folder;
		slot = when == HISTORY_WAS ? folder->origin : folder->names;
	}
	memmove(ret_path, start, (size_t)(ret_path + PATH_MAX - start));
	/* The root was the first item. */
	return folder && !folder->next ? 0 : -ENOENT;
}

int item_path(const struct history *history, const struct history_item *item,
	      enum history_time when, char ret_path[static PATH_MAX])
{
	const struct history_slot *slot = when == HISTORY_WAS ? item->origin : item->names;

	*ret_path = '\0';
	if (item == history->root)
		return 0;
	return slot ? slot_path(slot, when, ret_path) : -ENOENT;
}

bool folder_has_own_time(const struct history_item *folder, const struct file_image *image)
{
	return disk_time_equal(image->modified, folder->now.modified) ||
	       timespec_to_ns(disk_time_to_timespec(image->modified)) <=
		       folder->touched_ns + STEP_NS;
}

static void compare_trees(void *record, void *is_same)
{
	const struct history_slot *slot = record;

	*(bool *)is_same &= slot->was == slot->now;
}

bool folder_is_as_it_was(const struct history_item *folder)
{
	bool is_same = true;

	tree_each(folder->children, compare_trees, &is_same);
	return is_same;
}

bool item_is_as_left(const struct history_item *item, const struct file_image *image)
{
	if (item->is_overtaken)
		return false;
	return image_matches(&item->now, image) ||
	       (file_id_compare(item->id, image_id(image)) == 0 &&
		image_is_outcome(image, item->unsettled_ns));
}

struct kept_version item_kept_version(const struct history_item *item, bool with_content)
{
	const struct journal_step *attributes = item->attributes.step;
	const struct journal_step *content = with_content ? item->content.step : NULL;

	return (struct kept_version){ attributes ? attributes->time_ns : 0,
				      content ? content->time_ns : 0 };
}

int step_ref_open_kept(const struct step_ref *source)
{
	const struct journal_step *step = source->step;
	struct stat status;

	if (!step)
		return -ENOENT;

	auto_close int fd = file_open_beneath(source->run->journal_fd,
					      run_log_content_name(source->run, step).text, O_PATH);
	if (fd < 0)
		return fd;
	if (fstat(fd, &status) < 0)
		return last_error();

	/* A power failure can leave a copy short. */
	return (step->flags & STEP_TAKEN) || status.st_size >= step->before.size ? take_fd(&fd)
										 : -ENOENT;
}

bool path_is_git_index(const char *path)
{
	const char *git = text_after(path, ".git/") ? path : strstr(path, "/.git/");
	if (!git || !text_ends_with(path, "/index"))
		return false;

	/* Submodules and linked worktrees have one each, and a branch may be called index. */
	const char *inside = strchr(git + 1, '/');
	return text_equal(inside, "/index") ||
	       ((text_after(inside, "/modules/") || text_after(inside, "/worktrees/")) &&
		!strstr(inside, "/refs/"));
}

bool slot_is_git_index(const struct history_slot *slot)
{
	char path[PATH_MAX];

	return text_equal(slot->name, "index") && slot_path(slot, HISTORY_NOW, path) == 0 &&
	       path_is_git_index(path);
}

/* Replay: the steps of a run and its undos are applied in order of time. */

struct replay {
	struct history *history;
	struct step_ref source;
	struct history_slot
		*slot; /* of the step's path; NULL for the root, or a file without a name */
};

static int compare_ids(const void *a, const void *b)
{
	return file_id_compare(*(const struct file_id *)a, *(const struct file_id *)b);
}

static void unindex(struct history *history, const struct history_item *item)
{
	if (tree_find(&history->by_id, item, compare_ids) == item)
		tdelete(item, &history->by_id, compare_ids);
}

/* An inode number may have passed to it from another item. */
static int index_item(struct history *history, struct history_item *item, struct file_id id)
{
	if (file_id_compare(item->id, id) != 0)
		unindex(history, item);
	item->id = id;

	void **place = tsearch(item, &history->by_id, compare_ids);
	if (!place)
		return -ENOMEM;
	*place = item;
	return 0;
}

/* Marks the item as unchanged. The next step that changes it keeps it anew. */
static void forget_changes(struct history_item *item)
{
	item->attributes = item->content = (struct step_ref){ 0 };
	item->is_written = item->is_altered = item->content_has_changed = false;
}

/* Makes IMAGE how the item was. */
static void rebase(struct history_item *item, const struct file_image *image)
{
	item->is_partial |=
		item->is_described && (item->is_created || item->is_written || item->is_altered);
	item->was = item->now = *image;
	forget_changes(item);
	item->is_contested = item->is_overtaken = false;
	item->is_described = true;
	if (item->is_created && item->names)
		slot_admit(item->names, item);
}

static struct history_item *add_unknown_item(const struct replay *replay)
{
	struct history_item *item = history_add_item(replay->history, &replay->source.step->before);
	struct history_slot *slot = replay->slot;

	if (!item || !slot)
		return item;
	item->is_created = slot->now && slot->now->is_created && slot_is_git_index(slot);
	if (item->is_created)
		slot_fill(slot, item);
	else
		slot_admit(slot, item);
	return item;
}

static struct history_item *find_folder_item(const struct replay *replay)
{
	const struct journal_step *step = replay->source.step;
	struct history_slot *slot = replay->slot;

	if (slot && slot_lost_folder(slot))
		slot_fill(slot, slot->was);

	struct history_item *item = slot ? slot->now : replay->history->root;
	if ((step->flags & STEP_NAMELESS) || !item_is_folder(item))
		return add_unknown_item(replay);
	if (!item->is_described || !item_is_as_left(item, &step->before))
		rebase(item, &step->before);
	else if (!folder_has_own_time(item, &step->before))
		item->has_others_time = true;
	return item;
}

static struct history_item *find_file_item(const struct replay *replay)
{
	const struct journal_step *step = replay->source.step;
	const struct file_id id = image_id(&step->before);
	struct history_item *known = tree_find(&replay->history->by_id, &id, compare_ids);
	struct history_slot *slot = replay->slot;
	struct history_item *item = slot ? slot->now : known;

	if (item && item_is_as_left(item, &step->before))
		return item;
	if (slot && known && item_is_as_left(known, &step->before)) {
		if (known->is_created)
			slot_fill(slot, known);
		else if (known->links == 1 && known->names && step->before.links == 1)
			slot_adopt(slot, known);
		else
			slot_admit(slot, known);
		return known;
	}
	if (!item || item != known || (item->now.mode ^ step->before.mode) & S_IFMT ||
	    (slot && slot_is_git_index(slot)))
		return add_unknown_item(replay);

	/* For a file that someone else kept changing, the last copy is the best there is. */
	if (!item->is_contested || (step->flags & STEP_HAS_CONTENT))
		rebase(item, &step->before);
	return item;
}

/*
 * Whether the step put back the very state that this history starts at. Its image cannot tell,
 * since a run can give any content the former size and time.
 */
static bool restores(const struct journal_step *step, const struct history_item *item)
{
	const bool writes = step->flags & STEP_WRITTEN;
	const struct kept_version kept = item_kept_version(item, writes);

	if (!(step->flags & STEP_RESTORED) || item->is_created ||
	    kept.attributes_ns != step->restored.attributes_ns ||
	    kept.content_ns != step->restored.content_ns)
		return false;
	return writes ? kept.content_ns || item->was.size == 0 : !item->is_written;
}

static struct history_item *find_restored_item(const struct journal_step *step,
					       const struct history_slot *slot)
{
	struct history_item *const candidates[] = { slot->was, slot->gone };

	for (size_t i = 0; i < COUNT_OF(candidates); i++)
		if (candidates[i] && !candidates[i]->names && restores(step, candidates[i]))
			return candidates[i];

	/* A folder that is made again is the same: what others put in it must not block undo. */
	const bool is_lost = item_is_folder(slot->was) && !slot->was->names;
	return is_lost && S_ISDIR(step->after.mode) ? slot->was : NULL;
}

static struct history_item *add_created_item(const struct replay *replay)
{
	const struct journal_step *step = replay->source.step;
	struct history_item *item = find_restored_item(step, replay->slot);

	if (item)
		item->is_altered = true;
	else if ((item = history_add_item(replay->history, &step->after)))
		item->is_created = true;
	slot_fill(replay->slot, item);
	return item;
}

static struct history_item *item_of_step(const struct replay *replay)
{
	const struct journal_step *step = replay->source.step;

	if (step->kind == STEP_CREATE)
		return add_created_item(replay);
	return S_ISDIR(step->before.mode) ? find_folder_item(replay) : find_file_item(replay);
}

static void update_item(const struct replay *replay, struct history_item *item)
{
	const struct journal_step *step = replay->source.step;
	const unsigned flags = step->flags;

	/*
	 * A batch's rollback refers to the batch's own copy of a file, so that replaces an
	 * identical earlier one.
	 */
	const bool supersedes =
		step->batch && !item_is_folder(item) && !item->is_written && !item->is_altered;
	if ((supersedes || !item->attributes.step) && (flags & (STEP_HAS_ATTRIBUTES | STEP_TAKEN)))
		item->attributes = replay->source;
	if ((supersedes || !item->content.step) && !item->content_has_changed &&
	    (flags & STEP_HAS_CONTENT))
		item->content = replay->source;

	item->content_has_changed |= (flags & STEP_WRITTEN) != 0;
	item->is_written |= (flags & STEP_WRITTEN) != 0;
	item->is_altered |= (flags & STEP_ALTERED) != 0;
	item->is_contested |= (flags & STEP_CONTESTED) != 0;
	item->unsettled_ns = step->changing_ns;
	item->now = step->after;
	item->links = step->before.links + (step->kind == STEP_LINK) - (step->kind == STEP_REMOVE);
	if (restores(step, item))
		forget_changes(item);
}

static int change_names(const struct replay *replay, struct history_item *item)
{
	const struct journal_step *step = replay->source.step;
	struct history_slot *from = replay->slot;

	if (step->kind == STEP_CHANGE)
		return 0;
	if (from && step->kind != STEP_LINK)
		from->folder->touched_ns = step->time_ns;
	if (from && step->kind == STEP_REMOVE) {
		slot_fill(from, NULL);
		from->gone = item;
		if (item->links == 0)
			unindex(replay->history, item);
	}
	if (step->kind < STEP_MOVE)
		return 0;

	struct history_slot *to = history_reach(replay->history, step_path2(step), step->time_ns);
	if (!to)
		return -ENOMEM;
	to->folder->touched_ns = step->time_ns;
	if (step->kind != STEP_LINK)
		slot_fill(from, step->kind == STEP_EXCHANGE ? to->now : NULL);
	slot_fill(to, item);
	return 0;
}

/* Notes a change from outside the batch. File times are too coarse to show them all. */
static void note_outside_change(struct history *history, const struct journal_step *step)
{
	const struct file_id id = image_id(&step->before);
	struct history_item *item = tree_find(&history->by_id, &id, compare_ids);

	if (item_is_folder(item))
		item->has_others_time = true;
	else if (item && !(step->flags & STEP_RESTORED))
		item->is_overtaken |=
			step->kind == STEP_REMOVE || (step->flags & (STEP_WRITTEN | STEP_ALTERED));
}

static int apply(struct history *history, struct step_ref source)
{
	const struct journal_step *step = source.step;
	struct replay replay = { history, source, NULL };

	if (step->state != STEP_DONE || step->kind < STEP_CREATE ||
	    step->time_ns < history->since_ns)
		return 0;
	if (history->batch && step->batch != history->batch) {
		note_outside_change(history, step);
		return 0;
	}
	if (*step->text && !(replay.slot = history_reach(history, step->text, step->time_ns)))
		return -ENOMEM;
	if (!replay.slot && step->kind != STEP_CHANGE && step->kind != STEP_LINK)
		return -EBADMSG;

	struct history_item *item = item_of_step(&replay);
	if (!item || index_item(history, item, image_id(&step->after)) < 0)
		return -ENOMEM;

	update_item(&replay, item);
	return change_names(&replay, item);
}

static int replay_all(struct history *history)
{
	auto_free struct step_ref *heads = calloc(history->run_count, sizeof(*heads));
	if (!heads)
		return -ENOMEM;

	for (size_t i = 0; i < history->run_count; i++)
		heads[i] =
			(struct step_ref){ history->runs[i], run_log_next(history->runs[i], NULL) };
	if (history->batch)
		heads->step = run_log_step(heads->run, history->batch);

	for (;;) {
		struct step_ref *first = heads;

		for (struct step_ref *head = heads; head < heads + history->run_count; head++)
			if (head->step &&
			    (!first->step || head->step->time_ns < first->step->time_ns))
				first = head;
		if (!first->step)
			return 0;

		const int r = apply(history, *first);
		if (r < 0)
			return r;
		first->step = run_log_next(first->run, first->step);
	}
}

static bool undoes_any(const struct history *history, const struct run_log *run)
{
	for (size_t i = 0; i < history->run_count; i++)
		if (history->runs[i]->header->number == run->header->undoes)
			return true;
	return false;
}

static int add_undos(struct history *history, struct error *error)
{
	const struct run_numbers *numbers = &history->journal->runs;

	for (size_t i = 0; i < numbers->count; i++) {
		auto_run_log struct run_log *run = NULL;

		if (numbers->items[i] <= history->runs[0]->header->number)
			continue;

		const int r = journal_open_run(history->journal, numbers->items[i], &run, error);
		if (r < 0 && r != -ENOENT && r != -EBADMSG)
			return r;
		if (r == 0 && undoes_any(history, run))
			history->runs[history->run_count++] = take_ptr(&run);
	}
	return 0;
}

static int open_runs(struct history *history, const struct history_query *query,
		     struct error *error)
{
	const int r = journal_open_run(history->journal, query->run, &history->runs[0], error);
	if (r < 0)
		return r;

	history->run_count = 1;
	if (query->checkpoint &&
	    !(history->since_ns = run_log_find_checkpoint(history->runs[0], query->checkpoint)))
		return error_set(error, -ENOENT,
				 "run %" PRIu64 " has no checkpoint \"%.80s\"; see wardfs runs",
				 query->run, query->checkpoint);
	return query->with_undos ? add_undos(history, error) : 0;
}

int history_load(const struct journal *journal, const struct history_query *query,
		 struct history **ret_history, struct error *error)
{
	auto_history struct history *history = calloc(1, sizeof(*history));

	if (history) {
		history->journal = journal;
		history->batch = query->batch;
		history->last_slot = &history->slots;
		history->runs = calloc(journal->runs.count + 1, sizeof(struct run_log *));
		history->root = history_add_item(history, NULL);
	}
	if (!history || !history->runs || !history->root)
		return error_wrap(error, -ENOMEM, "cannot read the journal");

	int r = open_runs(history, query, error);
	if (r < 0)
		return r;

	r = replay_all(history);
	if (r < 0)
		return error_wrap(error, r, "cannot read the journal of run %" PRIu64, query->run);

	*ret_history = take_ptr(&history);
	return 0;
}

/* From the disk: what the run changed without naming it, such as the files in a moved folder. */

struct exploration {
	struct history *history;
	const char *on_disk;
	const char *in_tree;
};

static int add_unknown(const struct walk_entry *entry, void *context)
{
	const char *path = entry->path;
	const struct exploration *exploration = context;
	struct history *history = exploration->history;
	char in_tree[PATH_MAX];
	struct stat status;

	if (path_join(in_tree, exploration->in_tree, path_below(path, exploration->on_disk)) < 0)
		return WALK_SKIP;

	/* A folder that was made or moved here is explored in its own right, if at all. */
	const struct history_slot *known = history_find(history, in_tree);
	if (known)
		return known->was != known->now || !item_is_folder(known->now);
	if (file_stat_beneath(history->journal->root_fd, path, &status) < 0)
		return WALK_SKIP;

	const struct file_image image = image_of(&status);
	struct history_slot *slot = history_reach(history, in_tree, 0);
	struct history_item *item = slot ? history_add_item(history, &image) : NULL;
	if (!item)
		return -ENOMEM;
	slot_admit(slot, item);
	return 0;
}

int history_explore_moved(struct history *history)
{
	const int root_fd = history->journal->root_fd;
	char was[PATH_MAX];
	char now[PATH_MAX];
	int r = 0;

	for (const struct history_item *item = history->items; r == 0 && item; item = item->next) {
		struct stat status;

		if (!item_is_folder(item) || item->origin == item->names ||
		    item_path(history, item, HISTORY_WAS, was) < 0 ||
		    item_path(history, item, HISTORY_NOW, now) < 0)
			continue;

		/* An undo may have moved it back. */
		const bool is_back = file_stat_beneath(root_fd, was, &status) == 0 &&
				     file_id_matches(item->id, &status);
		struct exploration exploration = { history, is_back ? was : now, now };
		r = journal_walk(root_fd, exploration.on_disk, add_unknown, &exploration);
	}
	return r;
}

struct name_search {
	struct history *history;
	void *wanted;
	bool for_renames;
};

struct wanted_inode {
	uint64_t inode;
	struct history_item *item;
};

static int compare_wanted(const void *a, const void *b)
{
	return TREE_COMPARE(((const struct wanted_inode *)a)->inode,
			    ((const struct wanted_inode *)b)->inode);
}

static struct history_item *find_wanted(const struct name_search *search, uint64_t inode)
{
	const struct wanted_inode *wanted =
		tree_find(&search->wanted, &(struct wanted_inode){ inode, NULL }, compare_wanted);

	return wanted ? wanted->item : NULL;
}

static int want(struct name_search *search, uint64_t inode, struct history_item *item)
{
	auto_free struct wanted_inode *wanted = malloc(sizeof(*wanted));
	if (!wanted)
		return -ENOMEM;

	wanted->inode = inode;
	struct wanted_inode **place = tsearch(wanted, &search->wanted, compare_wanted);
	if (!place)
		return -ENOMEM;
	(*place)->item = item;
	if (*place == wanted)
		wanted = NULL;
	return 0;
}

/* A file that a later run deleted, and an undo put back, has another inode. */
static int want_successors(struct name_search *search, uint64_t number)
{
	auto_run_log struct run_log *run = NULL;
	struct error error;
	int r = 0;

	if (number <= search->history->runs[0]->header->number ||
	    run_log_open(search->history->journal->fd, number, &run, &error) < 0 ||
	    !run->header->undoes)
		return 0;

	for (const struct journal_step *step = NULL; r == 0 && (step = run_log_next(run, step));) {
		struct history_item *item =
			step->kind == STEP_CREATE ? find_wanted(search, step->before.inode) : NULL;

		if (item)
			r = want(search, step->after.inode, item);
	}
	return r;
}

static int add_name(const struct walk_entry *entry, void *context)
{
	const char *path = entry->path;
	struct name_search *search = context;
	struct history *history = search->history;
	struct stat status;

	if (entry->type == DT_DIR) {
		char absolute[PATH_MAX];

		return path_join(absolute, history->journal->workspace, path) < 0 ||
		       path_below(absolute, history->journal->state_folder);
	}

	struct history_item *item = find_wanted(search, entry->inode);
	if (!item || history_find(history, path) ||
	    file_stat_beneath(history->journal->root_fd, path, &status) < 0)
		return 0;

	/* Once all its names have gone, its number may be another file's. */
	const struct file_image image = image_of(&status);
	if (!item_is_as_left(item, &image))
		return 0;
	/* A rename that came after the run's last change is someone's later work. */
	if (search->for_renames && image.changed_ns != item->now.changed_ns)
		return 0;

	struct history_slot *slot = history_reach(history, path, 0);
	if (!slot)
		return -ENOMEM;
	(search->for_renames ? slot_adopt : slot_admit)(slot, item);
	return 0;
}

static bool has_unknown_names(const struct history_item *item)
{
	unsigned known = 0;

	for (const struct history_slot *slot = item->names; slot; slot = slot->next_name)
		known++;
	return !item_is_folder(item) && !item->is_created && item->links > known &&
	       (item->attributes.step || !item->origin);
}

int history_find_links(struct history *history)
{
	struct name_search search = { .history = history };
	int r = 0;

	for (struct history_item *item = history->items; r == 0 && item; item = item->next)
		if (has_unknown_names(item))
			r = want(&search, item->id.inode, item);
	for (size_t i = 0; r == 0 && search.wanted && i < history->journal->runs.count; i++)
		r = want_successors(&search, history->journal->runs.items[i]);
	if (r == 0 && search.wanted)
		r = journal_walk(history->journal->root_fd, "", add_name, &search);
	tdestroy(search.wanted, free);
	return r;
}

static bool has_lost_its_name(const struct history *history, const struct history_item *item)
{
	char path[PATH_MAX];
	struct stat status;

	return !item_is_folder(item) && item_is_changed(item) && item->links == 1 &&
	       item_path(history, item, HISTORY_NOW, path) == 0 &&
	       file_stat_beneath(history->journal->root_fd, path, &status) == -ENOENT;
}

int history_follow_renames(struct history *history)
{
	struct name_search search = { .history = history, .for_renames = true };
	int r = 0;

	for (struct history_item *item = history->items; r == 0 && item; item = item->next)
		if (has_lost_its_name(history, item))
			r = want(&search, item->id.inode, item);
	if (r == 0 && search.wanted)
		r = journal_walk(history->journal->root_fd, "", add_name, &search);
	tdestroy(search.wanted, free);
	return r;
}
