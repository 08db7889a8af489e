#include "fuse/core/draft_audit.h"

#include "fuse/core/drafts.h"
#include "shared/base/text.h"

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
	static const char *const ops[] = { "rename", "exchange", "link", "symlink", "mknod" };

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

/* A close that the kernel reports after the rename names the target by itself. */
static int record_replacement(struct guard *guard, const struct draft *draft,
			      const struct audit_event *rename)
{
	int r = draft_basis_holds(&draft->basis, NULL) ? record_as(guard, *rename, "create", -1)
						       : 0;

	r = r ?: record_as(guard, *rename, "write", -1);
	return r == 0 && draft->written >= 0 ? record_as(guard, *rename, "close", draft->written)
					     : r;
}

int draft_audit_take(struct guard *guard, struct audit_event *event)
{
	const bool records_all = guard->config->audit_level == AUDIT_LEVEL_ALL;
	uint64_t call;

	struct draft *draft = find_draft(guard, event, &call);
	if (!draft || draft->has_strayed)
		return 0;

	if (event->result == AUDIT_DENIED && event->call == call && !changes_names(event->op) &&
	    text_equal(event->path, draft->note.path))
		event->path = draft->target;
	if (event->result != AUDIT_OK)
		return 0;

	if (text_equal(event->op, "rename") && text_equal(event->path2, draft->target))
		return record_replacement(guard, draft, event) ?: !records_all;
	draft->has_strayed = changes_names(event->op);
	if (draft->has_strayed || records_all || event->call != call)
		return 0;

	if (text_equal(event->op, "close"))
		draft->written = MAX(draft->written, 0) + event->bytes;
	return 1;
}
