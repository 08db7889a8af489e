#include "fuse/core/draft_audit.h"

#include "fuse/core/drafts.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

static struct draft *find_draft(const struct guard *guard, const struct audit_event *event,
				uint64_t *ret_call)
{
	const struct call *call;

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
static int record_writing(struct guard *guard, const struct draft *draft,
			  const struct audit_event *event, bool is_new)
{
	int r = is_new ? record_as(guard, *event, "create", -1) : 0;

	r = r ?: record_as(guard, *event, "write", -1);
	return r == 0 && draft->written >= 0 ? record_as(guard, *event, "close", draft->written)
					     : r;
}

int draft_audit_disclose(struct guard *guard, struct draft *draft)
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

static void withhold(struct draft *draft, const struct audit_event *event)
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

static bool holds_draft(const char *folder, const struct draft *draft)
{
	const char *below = draft && folder ? path_below(draft->note.path, folder) : NULL;

	return below && *below;
}

/* A folder takes its drafts along, to where the guard will not look for them. */
static int follow_folders(struct guard *guard, const struct audit_event *event)
{
	const struct call *call;
	int r = 0;

	if (event->result != AUDIT_OK || !event->path2 ||
	    !(text_equal(event->op, "rename") || text_equal(event->op, "exchange")))
		return 0;

	LIST_FOREACH(call, &guard->calls.running, in_calls) {
		if (holds_draft(event->path, call->draft) ||
		    holds_draft(event->path2, call->draft)) {
			call->draft->has_strayed = true;
			r = r ?: draft_audit_disclose(guard, call->draft);
		}
	}
	return r;
}

int draft_audit_take(struct guard *guard, struct audit_event *event)
{
	const bool records_all = guard->config->audit_level == AUDIT_LEVEL_ALL;
	uint64_t call;

	const int r = follow_folders(guard, event);
	struct draft *draft = find_draft(guard, event, &call);
	if (r < 0 || !draft || draft->has_strayed)
		return r;

	if (event->result == AUDIT_DENIED && event->call == call && !changes_names(event->op) &&
	    text_equal(event->path, draft->note.path))
		event->path = draft->target;
	if (event->result != AUDIT_OK)
		return 0;

	if (text_equal(event->op, "rename") && text_equal(event->path2, draft->target)) {
		draft->is_unrecorded = false;
		return record_writing(guard, draft, event, draft_basis_holds(&draft->basis, NULL))
			       ?: !records_all;
	}
	draft->has_strayed = changes_names(event->op);
	if (draft->has_strayed)
		return draft_audit_disclose(guard, draft);
	if (records_all || event->call != call)
		return 0;

	withhold(draft, event);
	return 1;
}
