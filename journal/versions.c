#include "journal/versions.h"

#include <fcntl.h>

#include "journal/content.h"
#include "shared/fs/file.h"

/* Content that a later run kept, which may be how this one left it. */
struct later {
	struct image image;
	struct run_name name;
	char link_text[];
};

static int compare_images(const void *left, const void *right)
{
	const struct image *a = left;
	const struct image *b = right;

	return TREE_COMPARE(a->inode, b->inode) ?: TREE_COMPARE(a->size, b->size)
	       ?: memcmp(&a->modified, &b->modified, sizeof(a->modified));
}

void versions_release(struct versions *versions)
{
	tdestroy(versions->later, free);
}

static void remember(struct versions *versions, const struct run *run, const struct step *step)
{
	const char *link_text = step_link_text(step);

	if (step->state == STEP_CANCELLED || (!(step->flags & STEP_HAS_CONTENT) && !*link_text))
		return;

	struct later *later = malloc(sizeof(*later) + strlen(link_text) + 1);
	if (!later)
		return;
	later->image = step->before;
	later->name = run_content_name(run, step);
	strcpy(later->link_text, link_text);

	void **place = tsearch(later, &versions->later, compare_images);
	if (!place || *place != later)
		free(later);
}

static const struct later *find_later(struct versions *versions, const struct image *image)
{
	const struct journal *journal = versions->history->journal;

	for (size_t i = 0; !versions->has_looked && i < journal->runs.count; i++) {
		auto_run struct run *run = NULL;
		struct error error;

		if (journal->runs.items[i] > versions->history->runs[0]->header->number &&
		    run_open(journal->fd, journal->runs.items[i], &run, &error) == 0)
			for (const struct step *step = NULL; (step = run_next(run, step));)
				remember(versions, run, step);
	}
	versions->has_looked = true;
	return tree_find(&versions->later, image, compare_images);
}

static int read_text(const char *text, struct version *version)
{
	version->bytes = strdup(text);
	version->size = strlen(text);
	return version->bytes ? 0 : -ENOMEM;
}

/* FD may be a failure to open it. */
static int read_file(int fd, struct version *version)
{
	char text[PATH_MAX];
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -ENOENT;
	if (S_ISLNK(status.st_mode) != (version->mode == S_IFLNK))
		return -ENOENT;
	if (S_ISLNK(status.st_mode))
		return file_read_link(fd, "", text) ?: read_text(text, version);
	if (!S_ISREG(status.st_mode))
		return -ENOENT;
	if ((size_t)status.st_size > VERSION_MAX_BYTES)
		return -EFBIG;

	auto_close const int readable = content_open(fd, O_RDONLY);
	const ssize_t size = readable < 0
				     ? readable
				     : file_read_all(readable, VERSION_MAX_BYTES, &version->bytes);
	version->size = (size_t)MAX(size, 0);
	return (int)MIN(size, 0);
}

/* The file at the item's path in that tree. If EXACT, only if it is as that tree has it. */
static int open_item(const struct history *history, const struct item *item, enum tense tense,
		     bool exact)
{
	char path[PATH_MAX];
	struct stat status;
	auto_close int fd =
		item_path(history, item, tense, path)
			?: file_open_beneath(history->journal->root_fd, path, O_PATH | O_NOFOLLOW);

	if (fd < 0 || fstat(fd, &status) < 0)
		return -ENOENT;

	const struct image image = image_of(&status);
	const bool matches = tense == TENSE_WAS ? image_matches(&item->was, &image)
						: item_is_as_left(item, &image);
	return matches || !exact ? take_fd(&fd) : -ENOENT;
}

static int read_now(struct versions *versions, const struct item *item, struct version *version)
{
	const struct history *history = versions->history;
	const struct later *later = find_later(versions, &item->now);

	if (later && *later->link_text)
		return read_text(later->link_text, version);

	auto_close int fd =
		later ? file_open_beneath(history->journal->fd, later->name.text, O_PATH) : -ENOENT;
	if (fd < 0)
		fd = open_item(history, item, TENSE_NOW, true);
	/* An undo may have moved it back. */
	if (fd < 0 && !item->is_written)
		fd = open_item(history, item, TENSE_WAS, true);
	if (fd >= 0)
		return read_file(fd, version);

	fd = open_item(history, item, TENSE_NOW, false);
	return read_file(fd, version) ?: 1;
}

unsigned version_mode(const struct item *item, enum tense tense)
{
	const mode_t mode = !item ? 0 : tense == TENSE_WAS ? item->was.mode : item->now.mode;

	if (S_ISREG(mode))
		return S_IFREG | (mode & S_IXUSR ? 0755 : 0644);
	return S_ISLNK(mode) ? S_IFLNK : 0;
}

int versions_read(struct versions *versions, const struct item *item, enum tense tense,
		  struct version *ret_version)
{
	const struct step *attributes = item->attributes.step;

	ret_version->mode = version_mode(item, tense);
	if ((tense == TENSE_WAS ? item->was.size : item->now.size) == 0 && !item->unsettled_ns)
		return read_text("", ret_version);
	if (attributes && *step_link_text(attributes))
		return read_text(step_link_text(attributes), ret_version);

	const bool is_same = item->names && !item->is_written;
	auto_close const int kept =
		tense == TENSE_WAS || is_same ? source_open_kept(&item->content) : -ENOENT;
	if (kept >= 0 || (tense == TENSE_WAS && !is_same))
		return read_file(kept, ret_version);
	return read_now(versions, item, ret_version);
}
