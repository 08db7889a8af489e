#include "mcp/watch/session.h"

#include "shared/fs/path.h"
#include "shared/text/text.h"

static bool sees(const struct session *session, const char *path, bool is_folder)
{
	const char *below = path ? path_below(path, session->folder) : NULL;

	if (!below || (!session->interest.recursive && strchr(below, '/')))
		return false;
	return !session->filters.count ||
	       (*below && globs_match(&session->filters, below, is_folder));
}

static bool is_affected_by_gap(const struct session *session, const char *folder)
{
	return path_below(session->folder, folder) ||
	       (session->interest.recursive && path_below(folder, session->folder));
}

/* A folder's rename stands for those of all that it holds. */
static bool goes_without_saying(struct session *session, const struct watch_event *watch_event)
{
	if (watch_event->kind == WATCH_EVENT_RENAME && watch_event->carried &&
	    *session->moved_from && path_below(watch_event->old_path, session->moved_from))
		return true;

	if (watch_event->kind == WATCH_EVENT_RENAME && watch_event->is_folder)
		text_copy(session->moved_from, PATH_MAX, watch_event->old_path);
	return false;
}

static bool take(const struct watch_event *given, void *context)
{
	struct session *session = context;
	struct watch_event watch_event = *given;

	if (!watch_event.carried)
		*session->moved_from = '\0';

	const bool is_concern =
		watch_event.kind == WATCH_EVENT_GAP
			? is_affected_by_gap(session, watch_event.path)
			: watch_event_narrow(
				  &watch_event,
				  sees(session, watch_event.path, watch_event.is_folder),
				  sees(session, watch_event.old_path, watch_event.is_folder));
	if (is_concern && !goes_without_saying(session, &watch_event))
		burst_take(&session->burst, &watch_event, &session->unsettled);
	return is_concern;
}

/* A random UUID, which is what clients of other servers expect. */
static void make_id(struct session *session)
{
	snprintf(session->id, sizeof(session->id), "%08x-%04x-4%03x-%04x-%04x%08x", arc4random(),
		 arc4random() & 0xffff, arc4random() & 0xfff, 0x8000 | (arc4random() & 0x3fff),
		 arc4random() & 0xffff, arc4random());
}

struct session *session_new(const char *folder, bool recursive, struct globs *filters,
			    void (*settle)(int64_t since_ns, void *session))
{
	struct session *session = calloc(1, sizeof(*session));
	if (!session)
		return NULL;

	make_id(session);
	text_copy(session->folder, PATH_MAX, folder);
	session->filters = *filters;
	*filters = (struct globs){ 0 };
	session->interest =
		(struct interest){ session->folder, recursive, take, settle, .context = session };
	burst_init(&session->burst);
	events_init(&session->unsettled);
	events_init(&session->events);
	return session;
}

void session_free(struct session *session)
{
	globs_release(&session->filters);
	burst_release(&session->burst);
	events_release(&session->unsettled);
	events_release(&session->events);
	free(session);
}
