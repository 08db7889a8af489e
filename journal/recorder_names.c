#include <fcntl.h>

#include "journal/recorder_internal.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* A step that only tells what is there. */
static int describe(struct recorder *recorder, const char *path, const struct stat *status)
{
	const struct step_plan plan = { .kind = STEP_CHANGE, .path = path, .status = status };
	struct known_file *file = recorder_meet(recorder, status);

	const int r = file ? recorder_append(recorder, &plan, &file->step)
			   : recorder_fail(recorder, -ENOMEM);
	if (r == 0)
		recorder_conclude(recorder, file->step, true);
	return r;
}

/* A change of names moves the folder's time, so that is noted before the first. */
static int note_folder(struct recorder *recorder, const struct spot *spot)
{
	const struct known_file *folder = recorder_find(recorder, spot->folder);
	char path[PATH_MAX];
	struct stat status;

	if (folder && folder->step > recorder->span &&
	    run_step(recorder->run, folder->step)->batch == recorder->step_origin.batch)
		return 0;

	text_copy(path, sizeof(path), spot->path);
	path_pop(path);
	return checked(fstat(spot->folder_fd, &status)) ?: describe(recorder, path, &status);
}

int recorder_creating(struct recorder *recorder, const struct spot *spot)
{
	const struct step_plan plan = { .kind = STEP_CREATE, .path = spot->path };

	return note_folder(recorder, spot) ?: recorder_append(recorder, &plan, &recorder->creating);
}

void recorder_created(struct recorder *recorder, const struct stat *status)
{
	const uint64_t offset = recorder->creating;
	if (!offset)
		return;

	/* Without memory for its record it will merely be kept, like a file that was there. */
	struct known_file *file = status ? recorder_meet(recorder, status) : NULL;
	if (file)
		*file = (struct known_file){ .id = file->id,
					     .step = offset,
					     .span = recorder->span,
					     .batch = recorder->step_origin.batch,
					     .is_new = true,
					     .has_attributes = true,
					     .has_content = true };
	if (status) {
		struct step *step = run_step(recorder->run, offset);

		step->before = step->after = image_of(status);
	}
	recorder_conclude(recorder, offset, status);
	recorder->creating = 0;
}

void recorder_succeed(struct recorder *recorder, const struct stat *status, struct file_id earlier)
{
	const struct known_file *file = recorder_find(recorder, file_id_of(status));

	if (file)
		run_step(recorder->run, file->step)->before.inode = earlier.inode;
}

void recorder_replaced(struct recorder *recorder, const char *path, const struct stat *original,
		       const struct stat *copy)
{
	const struct known_file *file = recorder_find(recorder, file_id_of(original));

	/* The step joins what is known under either inode number. Without it an undo goes by name.
	 */
	if (file && describe(recorder, path, original) == 0)
		run_step(recorder->run, file->step)->after = image_of(copy);
}

/* A name that is about to go. */
struct loss {
	const struct spot *spot;
	struct known_file *file;
	uint64_t step;
	bool is_taken;
};

static int keep_by_copy(struct recorder *recorder, const struct spot *spot,
			struct deferred_io *deferred_io)
{
	auto_close const int fd =
		file_open_beneath(spot->folder_fd, path_name(spot->path), O_PATH | O_NOFOLLOW);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return MIN(fd, 0) ?: last_error();
	if (!file_id_matches(file_id_of(spot->status), &status))
		return -ESTALE;
	return recorder_keep(recorder, fd, spot->path, &status, true, deferred_io);
}

/* Moves the file itself into the journal. If it is to be REPLACED, its name must not lapse. */
static int take(struct recorder *recorder, struct loss *loss, bool spare, bool replaced)
{
	const struct spot *spot = loss->spot;
	const char *from = path_name(spot->path);
	const struct step_plan plan = {
		.kind = STEP_REMOVE,
		.flags = STEP_HAS_CONTENT | STEP_TAKEN | (spare ? STEP_SPARE : 0),
		.path = spot->path,
		.status = spot->status,
	};
	struct run_name name;

	const int r = recorder_append(recorder, &plan, &loss->step);
	if (r < 0)
		return r;

	const int fd = recorder_place(recorder, loss->step, &name);
	loss->is_taken =
		fd >= 0 && (replaced ? linkat(spot->folder_fd, from, fd, name.text, 0)
				     : renameat(spot->folder_fd, from, fd, name.text)) == 0;
	if (loss->is_taken)
		recorder_charge(recorder, bytes_on_disk(spot->status), spare);
	else
		recorder_conclude(recorder, loss->step, false);
	return 0;
}

static int try_taking(struct recorder *recorder, struct loss *loss, bool replaced,
		      struct deferred_io *deferred_io)
{
	const struct stat *status = loss->spot->status;

	if (!S_ISREG(status->st_mode) || status->st_nlink != 1 || loss->spot->in_use ||
	    status->st_dev != recorder->device)
		return 0;

	const bool spare = recorder_is_spare(recorder, loss->spot->path);
	const int room = recorder_find_room(recorder, status, spare, deferred_io);
	if (room == RECORDER_FULL && spare)
		return 0;
	return room ?: take(recorder, loss, spare, replaced);
}

static int begin_loss(struct recorder *recorder, struct loss *loss, bool replaced,
		      struct deferred_io *deferred_io)
{
	const struct spot *spot = loss->spot;
	const struct step_plan plan = { .kind = STEP_REMOVE,
					.path = spot->path,
					.status = spot->status };

	struct known_file *file = loss->file = recorder_meet(recorder, spot->status);
	if (!file)
		return recorder_fail(recorder, -ENOMEM);
	if (file->is_copying)
		return RECORDER_WAIT;

	/* The other party's latest work is worth one more copy. */
	if (file->step && (run_step(recorder->run, file->step)->flags & STEP_WRITTEN))
		file->recopied_bytes = 0;

	int r = file->has_content ? 0 : try_taking(recorder, loss, replaced, deferred_io);
	if (r < 0 || loss->is_taken)
		return r;
	r = file->has_content ? 0 : keep_by_copy(recorder, spot, deferred_io);
	return r ?: recorder_append(recorder, &plan, &loss->step);
}

static void end_loss(struct recorder *recorder, const struct loss *loss, bool happened)
{
	const struct stat *status = loss->spot->status;
	struct step *step = run_step(recorder->run, loss->step);

	if (!happened && loss->is_taken) {
		unlinkat(recorder->journal_fd, run_content_name(recorder->run, step).text, 0);
		recorder_charge(recorder, -bytes_on_disk(status), step->flags & STEP_SPARE);
	}
	recorder_conclude(recorder, loss->step, happened);
	if (happened && (S_ISDIR(status->st_mode) || status->st_nlink == 1))
		recorder_forget(recorder, loss->file);
	else if (happened)
		loss->file->step = loss->step;
}

int recorder_remove(struct recorder *recorder, const struct spot *spot,
		    struct deferred_io *deferred_io)
{
	struct loss loss = { .spot = spot };

	int r = note_folder(recorder, spot) ?: begin_loss(recorder, &loss, false, deferred_io);
	if (r != 0)
		return r;

	if (!loss.is_taken)
		r = checked(unlinkat(spot->folder_fd, path_name(spot->path),
				     S_ISDIR(spot->status->st_mode) ? AT_REMOVEDIR : 0));
	end_loss(recorder, &loss, r == 0);
	return r ?: loss.is_taken;
}

/* A step that gives a file another name. */
struct naming {
	struct known_file *file;
	uint64_t step;
};

static int begin_naming(struct recorder *recorder, const struct step_plan *plan,
			struct naming *naming)
{
	naming->file = recorder_meet(recorder, plan->status);
	return naming->file ? recorder_append(recorder, plan, &naming->step)
			    : recorder_fail(recorder, -ENOMEM);
}

static void end_naming(struct recorder *recorder, const struct naming *naming, bool happened)
{
	if (naming->step)
		recorder_conclude(recorder, naming->step, happened);
	if (happened)
		naming->file->step = naming->step;
}

static int rename_spot(const struct spot *from, const struct spot *to, unsigned flags)
{
	return checked(renameat2(from->folder_fd, path_name(from->path), to->folder_fd,
				 path_name(to->path), flags));
}

int recorder_move(struct recorder *recorder, const struct spot *from, const struct spot *to,
		  unsigned flags, struct deferred_io *deferred_io)
{
	const bool exchanges = flags & RENAME_EXCHANGE;
	const struct step_plan plan = { .kind = exchanges ? STEP_EXCHANGE : STEP_MOVE,
					.path = from->path,
					.path2 = to->path,
					.status = from->status };
	struct loss loss = { .spot = to };
	struct naming naming = { 0 };

	/* Between two names of one file, rename does nothing. */
	if (to->status &&
	    ((flags & RENAME_NOREPLACE) || file_id_matches(file_id_of(from->status), to->status)))
		return rename_spot(from, to, flags);

	int r = note_folder(recorder, from) ?: note_folder(recorder, to);
	if (r == 0 && to->status)
		r = exchanges ? describe(recorder, to->path, to->status)
			      : begin_loss(recorder, &loss, true, deferred_io);
	if (r != 0)
		return r;

	r = begin_naming(recorder, &plan, &naming) ?: rename_spot(from, to, flags);
	if (to->status && !exchanges)
		end_loss(recorder, &loss, r == 0);
	end_naming(recorder, &naming, r == 0);
	return r ?: loss.is_taken;
}

int recorder_expel(struct recorder *recorder, const struct spot *from, const struct spot *to,
		   unsigned flags, struct deferred_io *deferred_io)
{
	struct spot leaving = *from;
	struct loss loss = { .spot = &leaving };

	leaving.in_use = true;
	int r = note_folder(recorder, from) ?: begin_loss(recorder, &loss, false, deferred_io);
	if (r != 0)
		return r;

	r = rename_spot(from, to, flags);
	end_loss(recorder, &loss, r == 0);
	return r;
}

int recorder_link(struct recorder *recorder, int fd, const char *path, const struct stat *status,
		  const struct spot *to)
{
	const struct step_plan plan = {
		.kind = STEP_LINK, .path = path, .path2 = to->path, .status = status
	};
	struct naming naming = { 0 };

	const int r = note_folder(recorder, to) ?: begin_naming(recorder, &plan, &naming)
		      ?: checked(linkat(AT_FDCWD, file_path_of(fd).text, to->folder_fd,
					path_name(to->path), AT_SYMLINK_FOLLOW));
	end_naming(recorder, &naming, r == 0);
	return r;
}
