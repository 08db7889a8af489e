#include "journal/patch.h"

#include "journal/versions.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

struct patcher {
	struct versions versions;
	int (*visit)(const struct file_patch *patch, void *context);
	void *context;
	struct error *error;
};

/* One side of a file's patch. Without an item there is no file. */
struct side {
	const char *path;
	const struct item *item;
	struct version version;
};

static void side_release(struct side *side)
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

static void put_header(FILE *out, const struct side *old, const struct side *new,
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

static int make_header(const struct side *old, const struct side *new, struct file_patch *patch)
{
	size_t size;
	FILE *out = open_memstream(&patch->header, &size);
	if (!out)
		return -ENOMEM;

	put_header(out, old, new, &patch->hunks);
	return fclose(out) == 0 ? 0 : -ENOMEM;
}

/* Returns whether both can be compared. */
static bool read_sides(struct patcher *patcher, struct side *old, struct side *new,
		       struct file_patch *patch)
{
	struct versions *versions = &patcher->versions;
	const int was =
		old->item ? versions_read(versions, old->item, TENSE_WAS, &old->version) : 0;
	const int now =
		new->item ? versions_read(versions, new->item, TENSE_NOW, &new->version) : 0;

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
	scoped(side_release) struct side old = { (from ?: to)->key.path,
						 from ? from->was : NULL,
						 { 0 } };
	scoped(side_release) struct side new = { (to ?: from)->key.path,
						 to ? to->now : NULL,
						 { 0 } };
	scoped(file_patch_release) struct file_patch patch = { .old_path = from ? old.path : NULL,
							       .new_path = to ? new.path : NULL,
							       .old_item = old.item,
							       .new_item = new.item };

	old.version.mode = version_mode(old.item, TENSE_WAS);
	new.version.mode = version_mode(new.item, TENSE_NOW);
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

	const int r = make_header(&old, &new, &patch) ?: patcher->visit(&patch, patcher->context);
	return r < 0 ? error_wrap(patcher->error, r, "cannot write the patch") : 0;
}

static int emit_change(struct patcher *patcher, const struct path_change *change)
{
	const unsigned old_mode = version_mode(change->was, TENSE_WAS);
	const unsigned new_mode = version_mode(change->now, TENSE_NOW);

	if (change->moved_from && new_mode)
		return emit(patcher, change->moved_from, change);
	if (old_mode && (old_mode & S_IFMT) == (new_mode & S_IFMT))
		return emit(patcher, change, change);
	return (old_mode ? emit(patcher, change, NULL) : 0)
		       ?: (new_mode ? emit(patcher, NULL, change) : 0);
}

static bool is_shown(const struct choice *choice, const struct path_change *change)
{
	if (!change)
		return false;
	if (!path_is_in_git(change->key.path))
		return choice_covers(choice, change->key.path);

	for (size_t i = 0; i < choice->count; i++)
		if (path_is_in_git(choice->paths[i]) &&
		    path_below(change->key.path, choice->paths[i]))
			return true;
	return false;
}

const char *patch_change(const struct file_patch *patch)
{
	if (!patch->old_path || !patch->new_path)
		return patch->new_path ? "added" : "deleted";
	return text_equal(patch->old_path, patch->new_path) ? "modified" : "moved";
}

int patch_each(struct history *history, const struct choice *choice,
	       int (*visit)(const struct file_patch *patch, void *context), void *context,
	       struct error *error)
{
	struct patcher patcher = { { .history = history }, visit, context, error };
	auto_changes struct changes changes = { 0 };

	int r = history_find_links(history) ?: changes_list(history, &changes);
	if (r < 0)
		return error_wrap(error, r, "cannot list the run's changes");

	for (size_t i = 0; r == 0 && i < changes.count; i++) {
		const struct path_change *change = changes.items[i];

		if (!change->moved_to &&
		    (is_shown(choice, change) || is_shown(choice, change->moved_from)))
			r = emit_change(&patcher, change);
	}
	versions_release(&patcher.versions);
	return r;
}
