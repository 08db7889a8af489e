/* The watches that fs_watch_directory starts. */
#include "mcp/watch/sessions.h"

#include <assert.h>

#include "shared/fs/path.h"
#include "shared/text/text.h"

static bool sees(const struct watch_session *session, const char *path, bool is_folder)
{
	const char *below = path ? path_below(path, session->folder) : NULL;

	if (!below || (!session->interest.recursive && strchr(below, '/')))
		return false;
	return !session->filters.count ||
	       (*below && globs_match(&session->filters, below, is_folder));
}

static bool is_affected_by_gap(const struct watch_session *session, const char *folder)
{
	return path_below(session->folder, folder) ||
	       (session->interest.recursive && path_below(folder, session->folder));
}

/* Whether an event only repeats, for an entry, the rename of a folder above it. */
static bool is_implied_by_rename(struct watch_session *session, const struct watch_event *change)
{
	if (change->kind == WATCH_EVENT_RENAME && change->carried && *session->moved_from &&
	    path_below(change->old_path, session->moved_from))
		return true;

	if (change->kind == WATCH_EVENT_RENAME && change->is_folder)
		text_copy(session->moved_from, PATH_MAX, change->old_path);
	return false;
}

static bool take(const struct watch_event *given, void *context)
{
	struct watch_session *session = context;
	struct watch_event change = *given;

	if (!change.carried)
		*session->moved_from = '\0';

	const bool is_concern =
		change.kind == WATCH_EVENT_GAP
			? is_affected_by_gap(session, change.path)
			: watch_event_narrow(&change, sees(session, change.path, change.is_folder),
					     sees(session, change.old_path, change.is_folder));
	if (is_concern && !is_implied_by_rename(session, &change))
		burst_take(&session->burst, &change, &session->unsettled);
	return is_concern;
}

/* A random UUID, which is what clients of other servers expect. */
static void make_id(struct watch_session *session)
{
	snprintf(session->id, sizeof(session->id), "%08x-%04x-4%03x-%04x-%04x%08x", arc4random(),
		 arc4random() & 0xffff, arc4random() & 0xfff, 0x8000 | (arc4random() & 0x3fff),
		 arc4random() & 0xffff, arc4random());
}

/* Takes FILTERS over. SETTLE is the interest's. NULL when out of memory. */
static struct watch_session *session_new(const char *folder, bool recursive, struct globs *filters,
					 void (*settle)(int64_t since_ns, void *session))
{
	struct watch_session *session = calloc(1, sizeof(*session));
	if (!session)
		return NULL;

	make_id(session);
	text_copy(session->folder, PATH_MAX, folder);
	session->filters = *filters;
	*filters = (struct globs){ 0 };
	session->interest = (struct watch_interest){ session->folder, recursive, take, settle,
						     .context = session };
	burst_init(&session->burst);
	events_init(&session->unsettled);
	events_init(&session->events);
	return session;
}

static void session_free(struct watch_session *session)
{
	globs_release(&session->filters);
	burst_release(&session->burst);
	events_release(&session->unsettled);
	events_release(&session->events);
	free(session);
}

static void settle(int64_t since_ns, void *context)
{
	struct watch_session *session = context;
	struct watch_sessions *sessions = session->sessions;

	burst_end(&session->burst, &session->unsettled);
	events_name_agents(&sessions->hub->client, &session->unsettled, since_ns);

	HOLD(&sessions->lock);
	events_absorb(&session->events, &session->unsettled);
	pthread_cond_broadcast(&sessions->changed);
}

/* Where SESSION is listed or, for NULL, a free place; or NULL. */
static struct watch_session **place_of(struct watch_sessions *sessions,
				       const struct watch_session *session)
{
	ASSERT_HELD(&sessions->lock);

	for (size_t i = 0; i < SESSIONS_MAX; i++)
		if (sessions->open[i] == session)
			return &sessions->open[i];
	return NULL;
}

/* Adds SESSION to the open ones, which counts as one more user of it. */
static int enlist(struct watch_sessions *sessions, struct watch_session *session)
{
	HOLD(&sessions->lock);
	struct watch_session **place = place_of(sessions, NULL);

	if (!place)
		return -EDQUOT;
	*place = session;
	session->users++;
	return 0;
}

/* The caller is a user, so the session outlives this. */
static void unlist(struct watch_session *session)
{
	struct watch_sessions *sessions = session->sessions;
	HOLD(&sessions->lock);

	if (session->stopped)
		return;
	*place_of(sessions, session) = NULL;
	session->stopped = true;
	session->users--;
	pthread_cond_broadcast(&sessions->changed);
}

/* Makes the caller a user of an orphan, if there is one and no place is free. */
static struct watch_session *find_spare(struct watch_sessions *sessions)
{
	HOLD(&sessions->lock);

	for (size_t i = 0; !place_of(sessions, NULL) && i < SESSIONS_MAX; i++) {
		struct watch_session *session = sessions->open[i];

		if (session->is_orphan) {
			session->users++;
			return session;
		}
	}
	return NULL;
}

static void make_room(struct watch_sessions *sessions)
{
	auto_session struct watch_session *spare = find_spare(sessions);

	if (spare)
		session_stop(spare);
}

int sessions_start(struct watch_sessions *sessions, const struct rpc_id *request,
		   const char *folder, bool recursive, struct globs *filters,
		   struct watch_session **ret_session)
{
	auto_session struct watch_session *session =
		session_new(folder, recursive, filters, settle);
	if (!session)
		return -ENOMEM;
	session->sessions = sessions;
	session->users = 1;
	session->starter = *request;

	make_room(sessions);

	int r = enlist(sessions, session);
	if (r < 0)
		return r;

	HOLD(&sessions->hub->lock);
	r = hub_add(sessions->hub, &session->interest);
	if (r < 0)
		unlist(session);
	else
		*ret_session = take_ptr(&session);
	return r;
}

struct watch_session *sessions_find(struct watch_sessions *sessions, const char *id)
{
	HOLD(&sessions->lock);

	for (size_t i = 0; i < SESSIONS_MAX; i++) {
		struct watch_session *session = sessions->open[i];

		if (session && strcasecmp(session->id, id) == 0) {
			*session->starter.text = '\0';
			session->is_orphan = false;
			session->users++;
			return session;
		}
	}
	return NULL;
}

void session_stop(struct watch_session *session)
{
	HOLD(&session->sessions->hub->lock);

	unlist(session);
	hub_remove(session->sessions->hub, &session->interest);
}

void session_leave(struct watch_session *session)
{
	HOLD(&session->sessions->lock);

	if (--session->users == 0)
		session_free(session);
}

void sessions_release(struct watch_sessions *sessions)
{
	for (size_t i = 0; i < SESSIONS_MAX; i++)
		if (sessions->open[i])
			session_free(take_ptr(&sessions->open[i]));
}

int session_catch_up(struct watch_session *session, int *ret_watch_error)
{
	struct watch_hub *hub = session->sessions->hub;
	HOLD(&hub->lock);

	const int r = hub_flush(hub, &session->interest);
	*ret_watch_error = hub->watch_error;
	return r;
}

void session_wait(struct watch_session *session, const struct call *call, int64_t timeout_ns)
{
	struct watch_sessions *sessions = session->sessions;
	const struct timespec deadline = timespec_from_ns(clock_monotonic_ns() + timeout_ns);
	HOLD(&sessions->lock);
	const unsigned this_wait = ++session->waits;

	pthread_cond_broadcast(&sessions->changed);
	while (!session->events.waiting && !session->stopped && session->waits == this_wait &&
	       !sessions->finishing && !call->cancelled)
		if (pthread_cond_clockwait(&sessions->changed, &sessions->lock, CLOCK_MONOTONIC,
					   &deadline) == ETIMEDOUT)
			return;
}

void sessions_cancel(struct watch_sessions *sessions, const struct rpc_id *request)
{
	HOLD(&sessions->lock);

	for (size_t i = 0; i < SESSIONS_MAX; i++) {
		struct watch_session *session = sessions->open[i];

		if (!session)
			continue;
		events_take_back(&session->events, request);
		session->is_orphan |= text_equal(session->starter.text, request->text);
	}
	pthread_cond_broadcast(&sessions->changed);
}

void sessions_finish(struct watch_sessions *sessions)
{
	HOLD(&sessions->lock);

	sessions->finishing = true;
	pthread_cond_broadcast(&sessions->changed);
}
