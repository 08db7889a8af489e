/* Drafts: how the audit shows them, then their notes and their lifetime. */
#include "fuse/core/drafts.h"

#include <fcntl.h>
#include <sys/file.h>

#include "fuse/core/change.h"
#include "fuse/core/entry.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/state/state.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

static struct guard_draft *find_draft(const struct guard *guard, const struct audit_event *event,
				      uint64_t *ret_call)
{
	const struct guard_call *call;

	LIST_FOREACH(call, &guard->calls.running, in_calls) {
		if (!call->draft)
			continue;
		*ret_call = call->number;
		if (text_equal(call->draft->note.path, event->path ?: "") ||
		    text_equal(call->draft->note.path, event->path2 ?: ""))
			return call->draft;
	}
	return NULL;
}

static bool changes_names(const char *op)
{
	static const char *const ops[] = {
		"rename", "exchange", "link", "symlink", "mknod", "mkdir"
	};

	for (size_t i = 0; i < COUNT_OF(ops); i++)
		if (text_equal(op, ops[i]))
			return true;
	return false;
}

static int record_as(struct guard *guard, struct audit_event event, const char *op, int64_t bytes)
{
	event.op = op;
	event.path = take_ptr(&event.path2);
	event.bytes = bytes;
	return audit_log_event(guard->audit, &event);
}

/* Of the event's second path. A close that the kernel reports later names the file by itself. */
static int record_writing(struct guard *guard, const struct guard_draft *draft,
			  const struct audit_event *event, bool is_new)
{
	int r = is_new ? record_as(guard, *event, "create", -1) : 0;

	if (r == 0)
		r = record_as(guard, *event, "write", -1);
	return r == 0 && draft->written >= 0 ? record_as(guard, *event, "close", draft->written)
					     : r;
}

/* Records the making of DRAFT, unless it has been removed or has become its target. */
static int draft_audit_disclose(struct guard *guard, struct guard_draft *draft)
{
	const struct audit_event made = { .path2 = draft->note.path,
					  .pid = draft->maker.pid,
					  .program = *draft->maker.program ? draft->maker.program
									   : NULL,
					  .call = draft->maker.call };

	if (!draft->is_unrecorded)
		return 0;
	draft->is_unrecorded = false;
	return record_writing(guard, draft, &made, true);
}

static void withhold(struct guard_draft *draft, const struct audit_event *event)
{
	if (text_equal(event->op, "create")) {
		draft->maker = (struct caller){ .pid = event->pid, .call = event->call };
		text_copy(draft->maker.program, sizeof(draft->maker.program), event->program ?: "");
		draft->is_unrecorded = true;
	} else if (text_equal(event->op, "close")) {
		draft->written = MAX(draft->written, 0) + event->bytes;
	} else if (text_equal(event->op, "delete")) {
		draft->is_unrecorded = false;
	}
}

static bool holds_draft(const char *folder, const struct guard_draft *draft)
{
	const char *below = draft && folder ? path_below(draft->note.path, folder) : NULL;

	return below && *below;
}

/* A folder takes its drafts along, to where the guard will not look for them. */
static int follow_folders(struct guard *guard, const struct audit_event *event)
{
	const struct guard_call *call;
	int r = 0;

	if (event->result != AUDIT_OK || !event->path2 ||
	    !(text_equal(event->op, "rename") || text_equal(event->op, "exchange")))
		return 0;

	LIST_FOREACH(call, &guard->calls.running, in_calls) {
		if (holds_draft(event->path, call->draft) ||
		    holds_draft(event->path2, call->draft)) {
			call->draft->has_moved = true;
			if (r == 0)
				r = draft_audit_disclose(guard, call->draft);
		}
	}
	return r;
}

int draft_audit_take(struct guard *guard, struct audit_event *event)
{
	const bool records_all = guard->config->audit_level == AUDIT_LEVEL_ALL;
	uint64_t call;

	int r = follow_folders(guard, event);
	struct guard_draft *draft = find_draft(guard, event, &call);
	if (r < 0 || !draft || draft->has_moved)
		return r;

	if (event->result == AUDIT_DENIED && event->call == call && !changes_names(event->op) &&
	    text_equal(event->path, draft->note.path))
		event->path = draft->target;
	if (event->result != AUDIT_OK)
		return 0;

	if (text_equal(event->op, "rename") && text_equal(event->path2, draft->target)) {
		draft->is_unrecorded = false;
		r = record_writing(guard, draft, event, draft_basis_holds(&draft->basis, NULL));
		return r < 0 ? r : !records_all;
	}
	draft->has_moved = changes_names(event->op);
	if (draft->has_moved)
		return draft_audit_disclose(guard, draft);
	if (records_all || event->call != call)
		return 0;

	withhold(draft, event);
	return 1;
}

/* The watcher tells the kernel, and an undo passes over a created file that has gone. */
static int remove_draft(struct guard *guard, const struct draft_note *note, uint64_t call,
			struct stat *ret_status)
{
	const char *path = note->path;

	auto_close const int fd = file_open_parent(guard->root_fd, path);
	if (fd < 0)
		return fd;
	if (fstatat(fd, path_name(path), ret_status, AT_SYMLINK_NOFOLLOW) < 0)
		return last_error();
	if (S_ISDIR(ret_status->st_mode) || ret_status->st_nlink != 1 ||
	    (ret_status->st_ino != note->inode && ret_status->st_size > 0))
		return -EEXIST;

	const int r = checked(unlinkat(fd, path_name(path), 0));
	guard_record(guard, (struct audit_event){ .op = "delete", .path = path, .bytes = -1 },
		     &(struct caller){ .call = call }, r, NULL);
	return r;
}

static void sweep_note(struct guard *guard, const char *name)
{
	auto_close const int fd = file_open_beneath(guard->draft_notes_fd, name, O_RDWR);
	struct draft_note note = { 0 };
	struct stat status;

	if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || read(fd, &note, sizeof(note) - 1) < 0 ||
	    note.version > DRAFT_NOTE_VERSION)
		return;
	if (draft_is_path(note.path))
		remove_draft(guard, &note, 0, &status);
	unlinkat(guard->draft_notes_fd, name, 0);
}

int drafts_open(struct guard *guard, const char *state_folder, struct error *error)
{
	auto_listing struct listing notes = { 0 };
	char folder[PATH_MAX];

	int r = path_join(folder, state_folder, STATE_DRAFTS);
	if (r == 0)
		r = checked(mkdir(folder, 0700));
	if (r == 0 || r == -EEXIST)
		r = guard->draft_notes_fd = checked(open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (r >= 0 && !guard->config->read_only)
		r = listing_read(guard->draft_notes_fd, "", &notes);
	if (r < 0)
		return error_wrap(error, r, "cannot open %s/" STATE_DRAFTS, state_folder);

	HOLD(&guard->lock);
	for (int i = 0; i < notes.count; i++)
		sweep_note(guard, notes.entries[i]->d_name);
	return 0;
}

static bool agrees(const struct guard *guard, const struct draft_basis *basis,
		   const struct stat *on_disk)
{
	if (!on_disk)
		return draft_basis_holds(basis, NULL);

	struct stat in_view = *on_disk;
	in_view.st_ino = entry_inode_number(guard, file_id_of(on_disk));
	return draft_basis_holds(basis, &in_view);
}

static int admit(struct guard *guard, struct guard_call *call, const char *path)
{
	struct subject target = policy_subject(guard->policy, path, false, NULL);
	struct stat status = { 0 };

	/* To look into the state folder could hang the guard, and a hidden file must not show. */
	if (!target.path_class.firm && file_stat_beneath(guard->root_fd, path, &status) == 0)
		target.status = &status;

	int r = policy_admit_draft(guard->policy, call->draft->note.path, &target, &call->refusal);
	if (r == 0)
		r = enforcer_check(guard->enforcer,
				   &(struct fs_change){ .kind = STEP_CREATE, .path = path },
				   &call->refusal);
	if (r < 0)
		return r;
	return agrees(guard, &call->draft->basis, target.status) ? 0 : -ESTALE;
}

static int create_note(const struct guard *guard, struct guard_draft *draft)
{
	draft->note_name = draft_name_new(0);
	auto_close int fd = checked(openat(guard->draft_notes_fd, draft->note_name.text,
					   O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
	if (fd < 0)
		return fd;

	/* Fails only if a sweep has just taken the note for a dead one. */
	if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return -ESTALE;
	draft->note_fd = take_fd(&fd);
	return 0;
}

/* A call's drafts take turns in one note: a file for each would double the cost of a copy. */
static int write_note(const struct guard *guard, struct guard_draft *draft)
{
	const int r = draft->note_fd < 0 ? create_note(guard, draft)
					 : checked((int)lseek(draft->note_fd, 0, SEEK_SET));
	const size_t size = offsetof(struct draft_note, path) + strlen(draft->note.path) + 1;

	if (r < 0)
		return r;
	return file_write_all(draft->note_fd, &draft->note, size);
}

static void discard_draft(struct guard *guard, const struct guard_call *call)
{
	const struct guard_draft *draft = call->draft;
	struct stat status;

	policy_dismiss_draft(guard->policy, draft->note.path);
	if (draft->note_fd >= 0 && remove_draft(guard, &draft->note, call->number, &status) == 0)
		change_refund(guard, nodes_find(&guard->nodes, &status, PROTECTION_NONE), &status);
	draft_audit_disclose(guard, call->draft);
}

void drafts_drop_note(const struct guard *guard, struct guard_draft *draft)
{
	if (draft->note_fd >= 0) {
		unlinkat(guard->draft_notes_fd, draft->note_name.text, 0);
		close(take_fd(&draft->note_fd));
	}
}

static void release_draft(const struct guard *guard, struct guard_call *call)
{
	auto_free struct guard_draft *draft = take_ptr(&call->draft);

	drafts_drop_note(guard, draft);
}

static int choose_path(const struct guard *guard, struct guard_draft *draft, const char *target)
{
	const struct draft_name name = draft_name_new(policy_device(guard->policy));

	draft->note.version = DRAFT_NOTE_VERSION;
	draft->note.inode = 0;
	draft->written = -1;
	draft->has_moved = draft->is_unrecorded = false;
	text_copy(draft->target, sizeof(draft->target), target);
	text_copy(draft->note.path, sizeof(draft->note.path), target);
	path_pop(draft->note.path);
	return MIN(path_push(draft->note.path, name.text), 0);
}

int drafts_note_own(const struct guard *guard, struct guard_draft *draft, const char *target)
{
	const int r = choose_path(guard, draft, target);
	if (r < 0)
		return r;
	return write_note(guard, draft);
}

int drafts_begin(struct guard *guard, struct guard_call *call, const char *target,
		 const struct draft_basis *basis)
{
	ASSERT_HELD(&guard->lock);

	if (call->draft)
		discard_draft(guard, call);
	else if ((call->draft = malloc(sizeof(*call->draft))))
		call->draft->note_fd = -EBADF;
	else
		return -ENOMEM;

	struct guard_draft *draft = call->draft;
	draft->basis = *basis;

	int r = choose_path(guard, draft, target);
	if (r == 0)
		r = admit(guard, call, target);
	if (r == 0)
		r = write_note(guard, draft);
	if (r < 0) {
		policy_dismiss_draft(guard->policy, draft->note.path);
		release_draft(guard, call);
	}
	return r;
}

void drafts_end(struct guard *guard, struct guard_call *call)
{
	ASSERT_HELD(&guard->lock);

	if (!call->draft)
		return;

	discard_draft(guard, call);
	release_draft(guard, call);
}

/* The caller's draft, if PATH is that. */
static struct guard_draft *draft_at(const struct request *rq, const char *path)
{
	const struct guard_call *call = calls_find(&rq->guard->calls, rq->thread);

	return call && call->draft && text_equal(call->draft->note.path, path) ? call->draft : NULL;
}

void drafts_note_inode(struct guard_draft *draft, ino_t inode)
{
	draft->note.inode = inode;
	if (pwrite(draft->note_fd, &draft->note.inode, sizeof(draft->note.inode),
		   offsetof(struct draft_note, inode)) < 0)
		log_line("cannot note the draft %s: %s", draft->note.path, strerror(errno));
}

void drafts_note_created(const struct request *rq, const char *path, ino_t inode)
{
	struct guard_draft *draft = draft_at(rq, path);

	if (draft)
		drafts_note_inode(draft, inode);
}

int drafts_check_rename(const struct request *rq, const char *from, const struct stat *replaced)
{
	const struct guard_draft *draft = draft_at(rq, from);

	return !draft || agrees(rq->guard, &draft->basis, replaced) ? 0 : -ESTALE;
}
