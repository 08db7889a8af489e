/* The two trees. replay.c builds them, and explore.c adds to them from the disk. */
#include "journal/history.h"

#include <fcntl.h>

#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* How much later than its step a folder's time can be, if a kill came between the two. */
#define STEP_NS (20 * NS_PER_MS)

static int compare_slots(const void *a, const void *b)
{
	return strcmp(((const struct slot *)a)->name, ((const struct slot *)b)->name);
}

void history_free(struct history *history)
{
	tree_release(&history->by_id);
	link_index_release(&history->link_index);
	for (struct item *item = history->items, *next; item; item = next) {
		next = item->next;
		tdestroy(item->children, free);
		free(item);
	}
	for (size_t i = 0; i < history->run_count; i++)
		run_close(history->runs[i]);
	free(history->runs);
	free(history);
}

struct item *history_add_item(struct history *history, const struct image *image)
{
	struct item *item = malloc(sizeof(*item));
	if (!item)
		return NULL;

	*item = (struct item){ .was = image ? *image : (struct image){ .mode = S_IFDIR },
			       .is_described = image,
			       .next = history->items };
	item->now = item->was;
	item->links = item->was.links;
	history->item_count++;
	return history->items = item;
}

struct slot *slot_find(const struct item *folder, const char *name)
{
	return tree_find(&folder->children, &(struct slot){ .name = name }, compare_slots);
}

struct slot *history_find(const struct history *history, const char *path)
{
	const struct item *folder = history->root;
	struct slot *slot = NULL;
	char name[NAME_MAX + 1];

	while (path_next(&path, name)) {
		slot = folder ? slot_find(folder, name) : NULL;
		folder = slot ? slot->now : NULL;
	}
	return slot;
}

struct slot *history_slot(struct history *history, struct item *folder, const char *name)
{
	struct slot *slot = slot_find(folder, name);
	if (slot)
		return slot;

	slot = malloc(sizeof(*slot) + strlen(name) + 1);
	if (!slot)
		return NULL;
	*slot = (struct slot){ .name = strcpy((char *)(slot + 1), name), .folder = folder };
	if (!tsearch(slot, &folder->children, compare_slots)) {
		free(slot);
		return NULL;
	}
	*history->last_slot = slot;
	history->last_slot = &slot->next;
	return slot;
}

struct slot *history_reach(struct history *history, const char *path, int64_t time_ns)
{
	struct item *folder = history->root;
	struct slot *slot = NULL;
	char name[NAME_MAX + 1];

	while (path_next(&path, name)) {
		slot = history_slot(history, folder, name);
		if (!slot)
			return NULL;

		slot->seen_ns = slot->seen_ns ?: time_ns;
		if (*path && !item_is_folder(slot->now)) {
			struct item *item =
				slot_lost_folder(slot) ?: history_add_item(history, NULL);
			if (!item)
				return NULL;
			slot_admit(slot, item);
		}
		folder = slot->now;
	}
	return slot;
}

void slot_fill(struct slot *slot, struct item *item)
{
	if (slot->now) {
		struct slot **link = &slot->now->names;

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

void slot_admit(struct slot *slot, struct item *item)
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

void slot_adopt(struct slot *slot, struct item *item)
{
	if (item->origin)
		item->origin->was = NULL;
	item->origin = NULL;
	while (item->names)
		slot_fill(item->names, NULL);
	slot_admit(slot, item);
}

int slot_path(const struct slot *slot, enum tense tense, char ret_path[static PATH_MAX])
{
	char *start = ret_path + PATH_MAX;
	const struct item *folder = NULL;

	for (char end = '\0'; slot; end = '/') {
		const size_t length = strlen(slot->name);

		if ((size_t)(start - ret_path) <= length) {
			*ret_path = '\0';
			return -ENAMETOOLONG;
		}
		*--start = end;
		start = memcpy(start - length, slot->name, length);
		folder = slot->folder;
		slot = tense == TENSE_WAS ? folder->origin : folder->names;
	}
	memmove(ret_path, start, (size_t)(ret_path + PATH_MAX - start));
	/* The root was the first item. */
	return folder && !folder->next ? 0 : -ENOENT;
}

int item_path(const struct history *history, const struct item *item, enum tense tense,
	      char ret_path[static PATH_MAX])
{
	const struct slot *slot = tense == TENSE_WAS ? item->origin : item->names;

	*ret_path = '\0';
	if (item == history->root)
		return 0;
	return slot ? slot_path(slot, tense, ret_path) : -ENOENT;
}

bool folder_has_own_time(const struct item *folder, const struct image *image)
{
	return moment_equal(image->modified, folder->now.modified) ||
	       timespec_to_ns(moment_to_timespec(image->modified)) <= folder->touched_ns + STEP_NS;
}

static void compare_tenses(void *record, void *is_same)
{
	const struct slot *slot = record;

	*(bool *)is_same &= slot->was == slot->now;
}

bool folder_is_as_it_was(const struct item *folder)
{
	bool is_same = true;

	tree_each(folder->children, compare_tenses, &is_same);
	return is_same;
}

bool item_is_as_left(const struct item *item, const struct image *image)
{
	if (item->is_overtaken)
		return false;
	return image_matches(&item->now, image) ||
	       (file_id_compare(item->id, image_id(image)) == 0 &&
		image_is_outcome(image, item->unsettled_ns));
}

struct keeping item_keeping(const struct item *item, bool with_content)
{
	const struct step *attributes = item->attributes.step;
	const struct step *content = with_content ? item->content.step : NULL;

	return (struct keeping){ attributes ? attributes->time_ns : 0,
				 content ? content->time_ns : 0 };
}

int source_open_kept(const struct source *source)
{
	const struct step *step = source->step;
	struct stat status;

	if (!step)
		return -ENOENT;

	auto_close int fd = file_open_beneath(source->run->journal_fd,
					      run_content_name(source->run, step).text, O_PATH);
	if (fd < 0 || fstat(fd, &status) < 0)
		return MIN(fd, 0) ?: last_error();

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

bool slot_is_git_index(const struct slot *slot)
{
	char path[PATH_MAX];

	return text_equal(slot->name, "index") && slot_path(slot, TENSE_NOW, path) == 0 &&
	       path_is_git_index(path);
}
