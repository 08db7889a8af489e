#include "mcp/watch/sessions.h"

#include <assert.h>

#include "mcp/pool.h"
#include "mcp/watch/credit.h"
#include "shared/text/text.h"

static_assert(2 * SESSIONS_MAX <= POOL_MAX_WORKERS, "calls that wait leave workers to others");

static void settle(int64_t since_ns, void *context)
{
	struct session *session = context;
	struct sessions *sessions = session->sessions;

	burst_end(&session->burst, &session->unsettled);
	credit_agents(&sessions->hub->following, &session->unsettled, since_ns);

	HOLD(&sessions->lock);
	events_absorb(&session->events, &session->unsettled);
	pthread_cond_broadcast(&sessions->changed);
}

/* Where SESSION is listed or, for NULL, a free place; or NULL. Needs the lock. */
static struct session **place_of(struct sessions *sessions, const struct session *session)
{
	for (size_t i = 0; i < SESSIONS_MAX; i++)
		if (sessions->open[i] == session)
			return &sessions->open[i];
	return NULL;
}

/* The list is a user too. */
static int enlist(struct sessions *sessions, struct session *session)
{
	HOLD(&sessions->lock);
	struct session **place = place_of(sessions, NULL);

	if (!place)
		return -EDQUOT;
	*place = session;
	session->users++;
	return 0;
}

/* The caller is a user, so the session outlives this. */
static void unlist(struct session *session)
{
	struct sessions *sessions = session->sessions;
	HOLD(&sessions->lock);

	if (session->stopped)
		return;
	*place_of(sessions, session) = NULL;
	session->stopped = true;
	session->users--;
	pthread_cond_broadcast(&sessions->changed);
}

/* Makes the caller a user of an orphan, if there is one and no place is free. */
static struct session *find_spare(struct sessions *sessions)
{
	HOLD(&sessions->lock);

	for (size_t i = 0; !place_of(sessions, NULL) && i < SESSIONS_MAX; i++) {
		struct session *session = sessions->open[i];

		if (session->is_orphan) {
			session->users++;
			return session;
		}
	}
	return NULL;
}

static void make_room(struct sessions *sessions)
{
	auto_session struct session *spare = find_spare(sessions);

	if (spare)
		session_stop(spare);
}

int sessions_start(struct sessions *sessions, const struct rpc_id *request, const char *folder,
		   bool recursive, struct globs *filters, struct session **ret_session)
{
	auto_session struct session *session = session_new(folder, recursive, filters, settle);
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

struct session *sessions_find(struct sessions *sessions, const char *id)
{
	HOLD(&sessions->lock);

	for (size_t i = 0; i < SESSIONS_MAX; i++) {
		struct session *session = sessions->open[i];

		if (session && strcasecmp(session->id, id) == 0) {
			*session->starter.text = '\0';
			session->is_orphan = false;
			session->users++;
			return session;
		}
	}
	return NULL;
}

void session_stop(struct session *session)
{
	HOLD(&session->sessions->hub->lock);

	unlist(session);
	hub_remove(session->sessions->hub, &session->interest);
}

void session_leave(struct session *session)
{
	HOLD(&session->sessions->lock);

	if (--session->users == 0)
		session_free(session);
}

void sessions_release(struct sessions *sessions)
{
	for (size_t i = 0; i < SESSIONS_MAX; i++)
		if (sessions->open[i])
			session_free(take_ptr(&sessions->open[i]));
}

int session_catch_up(struct session *session, int *ret_blindness)
{
	struct hub *hub = session->sessions->hub;
	HOLD(&hub->lock);

	const int r = hub_flush(hub, &session->interest);
	*ret_blindness = hub->blindness;
	return r;
}

void session_wait(struct session *session, const struct call *call, int64_t timeout_ns)
{
	struct sessions *sessions = session->sessions;
	const struct timespec deadline = timespec_from_ns(clock_monotonic_ns() + timeout_ns);
	HOLD(&sessions->lock);
	const unsigned turn = ++session->waits;

	pthread_cond_broadcast(&sessions->changed);
	while (!session->events.waiting && !session->stopped && session->waits == turn &&
	       !sessions->finishing && !call->cancelled)
		if (pthread_cond_clockwait(&sessions->changed, &sessions->lock, CLOCK_MONOTONIC,
					   &deadline) == ETIMEDOUT)
			return;
}

void sessions_cancel(struct sessions *sessions, const struct rpc_id *request)
{
	HOLD(&sessions->lock);

	for (size_t i = 0; i < SESSIONS_MAX; i++) {
		struct session *session = sessions->open[i];

		if (!session)
			continue;
		events_take_back(&session->events, request);
		session->is_orphan |= text_equal(session->starter.text, request->text);
	}
	pthread_cond_broadcast(&sessions->changed);
}

void sessions_finish(struct sessions *sessions)
{
	HOLD(&sessions->lock);

	sessions->finishing = true;
	pthread_cond_broadcast(&sessions->changed);
}
