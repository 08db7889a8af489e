/* The operations that may be about a folder with all that it holds. */
#include "mcp/files/batch/foresight.h"
#include "mcp/files/batch/rehearsal.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* A descent into a source, beside what is in its place at a destination. */
struct descent {
	struct rehearsal *rehearsal;
	int (*visit)(struct descent *descent, struct entry *entry);
	struct entry *folder; /* that holds the entry in hand */
	struct entry *target; /* what the entry in hand meets at the destination, or NULL */
	char path[PATH_MAX];  /* of the destination, or else of the entry */
};

/* NOLINTBEGIN(misc-no-recursion): PATH_MAX bounds the depth */
static int step_down(const char *name, struct entry *entry, void *context)
{
	struct descent *descent = context;
	struct entry *const above = descent->target;

	const int length = path_push(descent->path, name);
	if (length < 0)
		return length;

	int r = above ? sketch_child(&descent->rehearsal->sketch, above, name, &descent->target)
		      : 0;
	r = r ?: descent->visit(descent, entry);
	if (r == 0)
		descent->path[length] = '\0';
	descent->target = above;
	return r;
}

static int descend(struct descent *descent, struct entry *entry)
{
	struct entry *const above = descent->folder;

	descent->folder = entry;
	const int r = entry_is_folder(entry)
			      ? sketch_each(&descent->rehearsal->sketch, entry, step_down, descent)
			      : 0;
	descent->folder = above;
	return r;
}

static int check_deletion(struct descent *descent, struct entry *entry)
{
	if (descent->folder && descent->folder->is_locked)
		return -EACCES;
	return foresee_deletion(descent->rehearsal->call, entry) ?: descend(descent, entry);
}

static void note_loss(struct rehearsal *rehearsal, enum loss_kind kind, const struct entry *entry)
{
	if (entry->is_original)
		losses_add(rehearsal->losses, kind, entry->real_path, entry->size);
}

static int count_deletion(struct descent *descent, struct entry *entry)
{
	descent->rehearsal->operation->entries++;
	note_loss(descent->rehearsal, LOSS_DELETE, entry);
	return descend(descent, entry);
}

static int refuse_kinds(struct call *call, const char *path)
{
	return call_fail(call, "FILE_EXISTS",
			 "give the full new path, or delete what is there in an earlier operation",
			 "%s exists, and only one of it and the source is a directory",
			 path_or_dot(path));
}

static int check_copy(struct descent *descent, struct entry *entry)
{
	const struct operation *operation = descent->rehearsal->operation;
	struct call *call = descent->rehearsal->call;

	if (!S_ISREG(entry->mode) && !S_ISDIR(entry->mode) && !S_ISLNK(entry->mode))
		return call_fail_errno(call, -ENXIO, entry->real_path ?: operation->path);
	if (descent->target && entry_is_folder(descent->target) != entry_is_folder(entry))
		return refuse_kinds(call, descent->path);

	int r = foresee_reading(call, entry);
	if (r == 0 && !entry_is_folder(descent->target))
		r = foresee_creation(call, descent->path, entry);
	return r ?: descend(descent, entry);
}

static int make_copy(struct descent *descent, struct entry *entry)
{
	struct rehearsal *rehearsal = descent->rehearsal;
	struct entry *copy;
	struct spot spot;

	rehearsal->operation->entries++;
	rehearsal->operation->bytes += entry->data_bytes;
	if (entry_is_folder(descent->target))
		return descend(descent, entry);

	if (descent->target) {
		rehearsal->operation->overwrites++;
		note_loss(rehearsal, LOSS_OVERWRITE, descent->target);
	}
	int r = sketch_new(&rehearsal->sketch, entry->mode, &copy);
	if (r == 0)
		r = sketch_find(&rehearsal->sketch, descent->path, false, &spot)
			    ?: sketch_put(&rehearsal->sketch, &spot, copy);
	if (r != 0)
		return r;

	copy->size = entry->size;
	copy->data_bytes = entry->data_bytes;
	copy->real_path = entry->real_path;
	copy->text = entry->text;
	copy->is_locked = S_ISREG(entry->mode) && (descent->target ?: entry)->is_locked;
	return descend(descent, entry);
}
/* NOLINTEND(misc-no-recursion) */

static int go_through(struct rehearsal *rehearsal,
		      int (*visit)(struct descent *descent, struct entry *entry),
		      struct entry *entry, const char *path, struct entry *target)
{
	struct descent descent = { rehearsal, visit, NULL, target, "" };

	text_copy(descent.path, sizeof(descent.path), path);
	const int r = visit(&descent, entry);
	return r < 0 && !*rehearsal->call->failure.code
		       ? call_fail_errno(rehearsal->call, r, descent.path)
		       : r;
}

static int find_source(struct rehearsal *rehearsal, bool follow, struct spot *ret_spot)
{
	const int r = rehearsal_find(rehearsal, rehearsal->operation->path, follow, ret_spot);

	return r ?: ret_spot->entry ? 0 : -ENOENT;
}

static int find_ends(struct rehearsal *rehearsal, bool follow, struct spot *from, struct spot *to)
{
	const int r =
		find_source(rehearsal, follow, from)
			?: rehearsal_find(rehearsal, rehearsal->operation->destination, false, to);

	if (r == 0 && path_below(to->path, from->path))
		return call_fail(rehearsal->call, "INVALID_OPERATION",
				 "choose a destination outside the source",
				 "%s: the destination is the source, or lies inside it",
				 path_or_dot(to->path));
	return r;
}

int rehearse_delete(struct rehearsal *rehearsal)
{
	struct spot spot;

	int r = find_source(rehearsal, false, &spot) ?: foresee_parents(rehearsal->call, &spot);
	r = r ?: go_through(rehearsal, check_deletion, spot.entry, spot.path, NULL);
	r = r ?: go_through(rehearsal, count_deletion, spot.entry, spot.path, NULL);
	return r ?: sketch_put(&rehearsal->sketch, &spot, NULL);
}

/* A copy of a/b into a would put a/b/b at a/b, and so change its source on the way. */
static int check_overlap(struct rehearsal *rehearsal, const struct spot *from,
			 const struct spot *to)
{
	const char *below = path_below(from->path, to->path);
	char inner[PATH_MAX];
	struct spot spot;

	if (!below || path_join(inner, from->path, below) < 0 ||
	    sketch_find(&rehearsal->sketch, inner, false, &spot) < 0 || !spot.entry)
		return 0;
	return call_fail(rehearsal->call, "INVALID_OPERATION",
			 "choose a destination outside the source",
			 "%s would be copied onto the source itself", inner);
}

int rehearse_copy(struct rehearsal *rehearsal)
{
	struct spot from;
	struct spot to;

	int r = find_ends(rehearsal, true, &from, &to) ?: check_overlap(rehearsal, &from, &to);
	if (r == 0 && !entry_is_folder(to.entry))
		r = foresee_parents(rehearsal->call, &to);
	r = r ?: go_through(rehearsal, check_copy, from.entry, to.path, to.entry);
	return r ?: go_through(rehearsal, make_copy, from.entry, to.path, to.entry);
}

static int refuse_any(UNUSED const char *name, UNUSED struct entry *entry, UNUSED void *context)
{
	return -ENOTEMPTY;
}

static int check_replaceable(struct rehearsal *rehearsal, const struct entry *entry,
			     const struct spot *to)
{
	if (entry_is_folder(entry) != entry_is_folder(to->entry))
		return refuse_kinds(rehearsal->call, to->path);

	const int r = entry_is_folder(entry)
			      ? sketch_each(&rehearsal->sketch, to->entry, refuse_any, NULL)
			      : 0;
	if (r == -ENOTEMPTY)
		return call_fail(rehearsal->call, "FILE_EXISTS",
				 "delete it in an earlier operation, or copy to merge the two",
				 "%s is a directory that is not empty", to->path);
	return r;
}

int rehearse_move(struct rehearsal *rehearsal)
{
	struct call *call = rehearsal->call;
	struct spot from;
	struct spot to;

	int r = find_ends(rehearsal, false, &from, &to);
	r = r ?: foresee_parents(call, &from) ?: foresee_parents(call, &to);
	if (r == 0 && to.entry)
		r = check_replaceable(rehearsal, from.entry, &to);
	r = r ?: foresee_move(call, from.entry, to.path);
	if (r != 0)
		return r;

	if (to.entry) {
		rehearsal->operation->overwrites = 1;
		note_loss(rehearsal, LOSS_OVERWRITE, to.entry);
	}
	return sketch_put(&rehearsal->sketch, &from, NULL)
		       ?: sketch_put(&rehearsal->sketch, &to, from.entry);
}
