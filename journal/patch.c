/* Finds each changed file's content before and after a run, and writes the patch between them. */
#include "journal/patch.h"

#include <fcntl.h>

#include "journal/content.h"
#include "journal/history.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/hunks.h"
#include "shared/text/text.h"

#define VERSION_MAX_BYTES (256 * MIB)

/* Finds an item's content before or after a run: in the journal, or in the workspace. */

struct version_cache {
	const struct history *history;
	bool has_looked;
	void *later; /* what later runs kept, by how it looked */
};

void versions_release(struct version_cache *versions);

/* Content that a later run kept, which may be how this one left it. */
struct later_copy {
	struct file_image image;
	struct run_name name;
	char link_text[];
};

static int compare_images(const void *left, const void *right)
{
	const struct file_image *a = left;
	const struct file_image *b = right;

	return TREE_COMPARE(a->inode, b->inode) ?: TREE_COMPARE(a->size, b->size)
	       ?: memcmp(&a->modified, &b->modified, sizeof(a->modified));
}

void versions_release(struct version_cache *versions)
{
	tdestroy(versions->later, free);
}

static void remember(struct version_cache *versions, const struct run_log *run,
		     const struct journal_step *step)
{
	const char *link_text = step_link_text(step);

	if (step->state == STEP_CANCELLED || (!(step->flags & STEP_HAS_CONTENT) && !*link_text))
		return;

	struct later_copy *later = malloc(sizeof(*later) + strlen(link_text) + 1);
	if (!later)
		return;
	later->image = step->before;
	later->name = run_log_content_name(run, step);
	strcpy(later->link_text, link_text);

	void **place = tsearch(later, &versions->later, compare_images);
	if (!place || *place != later)
		free(later);
}

static const struct later_copy *find_later(struct version_cache *versions,
					   const struct file_image *image)
{
	const struct journal *journal = versions->history->journal;

	for (size_t i = 0; !versions->has_looked && i < journal->runs.count; i++) {
		auto_run_log struct run_log *run = NULL;
		struct error error;

		if (journal->runs.items[i] > versions->history->runs[0]->header->number &&
		    run_log_open(journal->fd, journal->runs.items[i], &run, &error) == 0)
			for (const struct journal_step *step = NULL;
			     (step = run_log_next(run, step));)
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

/* Reads a file or a link's text. FD may be a negative errno. */
static int read_file(int fd, struct version *version)
{
	char text[PATH_MAX];
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -ENOENT;
	if (S_ISLNK(status.st_mode) != (version->mode == S_IFLNK))
		return -ENOENT;
	if (S_ISLNK(status.st_mode)) {
		const int r = file_read_link(fd, "", text);
		if (r < 0)
			return r;
		return read_text(text, version);
	}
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
static int open_item(const struct history *history, const struct history_item *item,
		     enum history_time when, bool exact)
{
	char path[PATH_MAX];
	struct stat status;
	if (item_path(history, item, when, path) < 0)
		return -ENOENT;

	auto_close int fd = file_open_beneath(history->journal->root_fd, path, O_PATH | O_NOFOLLOW);

	if (fd < 0 || fstat(fd, &status) < 0)
		return -ENOENT;

	const struct file_image image = image_of(&status);
	const bool matches = when == HISTORY_WAS ? image_matches(&item->was, &image)
						 : item_is_as_left(item, &image);
	return matches || !exact ? take_fd(&fd) : -ENOENT;
}

static int read_now(struct version_cache *versions, const struct history_item *item,
		    struct version *version)
{
	const struct history *history = versions->history;
	const struct later_copy *later = find_later(versions, &item->now);

	if (later && *later->link_text)
		return read_text(later->link_text, version);

	auto_close int fd =
		later ? file_open_beneath(history->journal->fd, later->name.text, O_PATH) : -ENOENT;
	if (fd < 0)
		fd = open_item(history, item, HISTORY_NOW, true);
	/* An undo may have moved it back. */
	if (fd < 0 && !item->is_written)
		fd = open_item(history, item, HISTORY_WAS, true);
	if (fd >= 0)
		return read_file(fd, version);

	fd = open_item(history, item, HISTORY_NOW, false);
	const int r = read_file(fd, version);
	return r < 0 ? r : 1;
}

/* The mode as git writes it, or 0 for what git cannot hold. */
static unsigned version_mode(const struct history_item *item, enum history_time when)
{
	if (!item)
		return 0;

	const mode_t mode = when == HISTORY_WAS ? item->was.mode : item->now.mode;

	if (S_ISREG(mode))
		return S_IFREG | (mode & S_IXUSR ? 0755 : 0644);
	return S_ISLNK(mode) ? S_IFLNK : 0;
}

/*
 * The caller frees the bytes. -ENOENT if that version is nowhere, -EFBIG if it is too large, and 1
 * for the file as it is today, in place of how the run left it.
 */
static int versions_read(struct version_cache *versions, const struct history_item *item,
			 enum history_time when, struct version *ret_version)
{
	const struct journal_step *attributes = item->attributes.step;

	ret_version->mode = version_mode(item, when);
	if ((when == HISTORY_WAS ? item->was.size : item->now.size) == 0 && !item->unsettled_ns)
		return read_text("", ret_version);
	if (attributes && *step_link_text(attributes))
		return read_text(step_link_text(attributes), ret_version);

	const bool is_same = item->names && !item->is_written;
	auto_close const int kept =
		when == HISTORY_WAS || is_same ? step_ref_open_kept(&item->content) : -ENOENT;
	if (kept >= 0 || (when == HISTORY_WAS && !is_same))
		return read_file(kept, ret_version);
	return read_now(versions, item, ret_version);
}

struct patcher {
	struct version_cache versions;
	int (*visit)(const struct file_patch *patch, void *context);
	void *context;
	struct error *error;
};

/* One side of a file's patch. Without an item there is no file. */
struct patch_side {
	const char *path;
	const struct history_item *item;
	struct version version;
};

static void side_release(struct patch_side *side)
{
	free(side->version.bytes);
}

static void file_patch_release(struct file_patch *patch)
{
	free(patch->header);
	free(patch->hunks.text);
}

static bool is_plain(char byte)
{
	return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

/* As git quotes, and also where a space would leave the name's end in doubt. */
static void put_path(FILE *out, const char *before, const char *prefix, const char *path)
{
	const char *odd = path;

	while (*odd && is_plain(*odd) && *odd != ' ')
		odd++;
	fprintf(out, "%s%s%s", before, *odd ? "\"" : "", prefix);
	for (; *path; path++)
		fprintf(out, is_plain(*path) ? "%c" : "\\%03o", (unsigned char)*path);
	fputs(*odd ? "\"" : "", out);
}

static void put_header(FILE *out, const struct patch_side *old, const struct patch_side *new,
		       const struct hunks *hunks)
{
	const unsigned old_mode = old->version.mode;
	const unsigned new_mode = new->version.mode;

	put_path(out, "diff --git ", "a/", old->path);
	put_path(out, " ", "b/", new->path);
	if (!old_mode || !new_mode)
		fprintf(out, "\n%s file mode %o", old_mode ? "deleted" : "new",
			old_mode | new_mode);
	else if (old_mode != new_mode)
		fprintf(out, "\nold mode %o\nnew mode %o", old_mode, new_mode);
	if (old->path != new->path) {
		put_path(out, "\nrename from ", "", old->path);
		put_path(out, "\nrename to ", "", new->path);
	}
	if (*hunks->ids)
		fprintf(out, old_mode == new_mode ? "\nindex %s %o" : "\nindex %s", hunks->ids,
			old_mode);
	if (hunks->size && !hunks->is_binary) {
		put_path(out, "\n--- ", old_mode ? "a/" : "", old_mode ? old->path : "/dev/null");
		put_path(out, "\n+++ ", new_mode ? "b/" : "", new_mode ? new->path : "/dev/null");
	}
	fputc('\n', out);
}

static int make_header(const struct patch_side *old, const struct patch_side *new,
		       struct file_patch *patch)
{
	size_t size;
	FILE *out = open_memstream(&patch->header, &size);
	if (!out)
		return -ENOMEM;

	put_header(out, old, new, &patch->hunks);
	return fclose(out) == 0 && patch->header ? 0 : -ENOMEM;
}

/* Returns whether both can be compared. */
static bool read_sides(struct patcher *patcher, struct patch_side *old, struct patch_side *new,
		       struct file_patch *patch)
{
	struct version_cache *versions = &patcher->versions;
	const int was =
		old->item ? versions_read(versions, old->item, HISTORY_WAS, &old->version) : 0;
	const int now =
		new->item ? versions_read(versions, new->item, HISTORY_NOW, &new->version) : 0;

	if (was == -EFBIG || now == -EFBIG)
		patch->caveat = "left out: it is larger than 256 MiB";
	else if (was < 0)
		patch->caveat = "left out: its former content is not in the journal";
	else if (now < 0)
		patch->caveat = "left out: what the run wrote is gone, or cannot be read";
	else if (was > 0 || now > 0)
		patch->caveat = "shown as it is today: someone else has changed it since";
	return was >= 0 && now >= 0;
}

static int emit(struct patcher *patcher, const struct path_change *from,
		const struct path_change *to)
{
	scoped(side_release) struct patch_side old = { (from ?: to)->key.path,
						       from ? from->was : NULL,
						       { 0 } };
	scoped(side_release) struct patch_side new = { (to ?: from)->key.path,
						       to ? to->now : NULL,
						       { 0 } };
	scoped(file_patch_release) struct file_patch patch = { .old_path = from ? old.path : NULL,
							       .new_path = to ? new.path : NULL,
							       .old_item = old.item,
							       .new_item = new.item };

	old.version.mode = version_mode(old.item, HISTORY_WAS);
	new.version.mode = version_mode(new.item, HISTORY_NOW);
	if (old.item != new.item || (old.item && old.item->is_written)) {
		if (!read_sides(patcher, &old, &new, &patch))
			return patcher->visit(&patch, patcher->context);

		const int r = hunks_make(&old.version, &new.version, HUNKS_AS_GIT, &patch.hunks,
					 patcher->error);
		if (r < 0)
			return r;
	}
	if (from == to && old.version.mode == new.version.mode && !patch.hunks.size)
		return 0;

	int r = make_header(&old, &new, &patch);
	if (r == 0)
		r = patcher->visit(&patch, patcher->context);
	return r < 0 ? error_wrap(patcher->error, r, "cannot write the patch") : 0;
}

static int emit_change(struct patcher *patcher, const struct path_change *change)
{
	const unsigned old_mode = version_mode(change->was, HISTORY_WAS);
	const unsigned new_mode = version_mode(change->now, HISTORY_NOW);

	if (change->moved_from && new_mode)
		return emit(patcher, change->moved_from, change);
	if (old_mode && (old_mode & S_IFMT) == (new_mode & S_IFMT))
		return emit(patcher, change, change);
	/* A change of type is a deletion and then a creation. */
	const int r = old_mode ? emit(patcher, change, NULL) : 0;
	if (r < 0 || !new_mode)
		return r;
	return emit(patcher, NULL, change);
}

static bool is_shown(const struct path_filter *filter, const struct path_change *change)
{
	if (!change)
		return false;
	if (!path_is_in_git(change->key.path))
		return path_filter_covers(filter, change->key.path);

	for (size_t i = 0; i < filter->count; i++)
		if (path_is_in_git(filter->paths[i]) &&
		    path_below(change->key.path, filter->paths[i]))
			return true;
	return false;
}

const char *patch_change(const struct file_patch *patch)
{
	if (!patch->old_path || !patch->new_path)
		return patch->new_path ? "added" : "deleted";
	return text_equal(patch->old_path, patch->new_path) ? "modified" : "moved";
}

int patch_each(struct history *history, const struct path_filter *filter,
	       int (*visit)(const struct file_patch *patch, void *context), void *context,
	       struct error *error)
{
	struct patcher patcher = { { .history = history }, visit, context, error };
	auto_changes struct change_list changes = { 0 };

	int r = history_find_links(history);
	if (r == 0)
		r = changes_list(history, &changes);
	if (r < 0)
		return error_wrap(error, r, "cannot list the run's changes");

	for (size_t i = 0; r == 0 && i < changes.count; i++) {
		const struct path_change *change = changes.items[i];

		if (!change->moved_to &&
		    (is_shown(filter, change) || is_shown(filter, change->moved_from)))
			r = emit_change(&patcher, change);
	}
	versions_release(&patcher.versions);
	return r;
}
