#include "launcher/server/session.h"

#include <fcntl.h>
#include <sys/signalfd.h>

#include "shared/base/clock.h"

/* A server whose client has gone gets this long to end by itself; more while it owes answers. */
#define PARTING_NS (3 * NS_PER_SECOND)
#define OWING_NS NS_PER_MINUTE

enum source {
	UP,
	DOWN,
	COMPLAINTS,
	SIGNALS,
	JAIL,
	CLIENTS_INPUT,
	CLIENTS_OUTPUT,
	VISITORS,
	SOURCES
};

static int catch_signals(void)
{
	sigset_t signals;

	/* Blocked rather than ignored, which the server would inherit. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGHUP);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	return checked(signalfd(-1, &signals, SFD_CLOEXEC));
}

static int open_pipes(struct session *session, struct jail_spec *spec)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		int ends[2];

		if (pipe2(ends, O_CLOEXEC) < 0)
			return last_error();
		session->ours[fd] = ends[fd == STDIN_FILENO];
		session->theirs[fd] = spec->stdio[fd] = ends[fd != STDIN_FILENO];
	}
	return 0;
}

int session_prepare(struct session *session, struct logbook *logbook, uint16_t port,
		    struct jail_spec *spec, struct error *error)
{
	session->logbook = logbook;
	for (size_t i = 0; i < COUNT_OF(session->ours); i++)
		session->ours[i] = session->theirs[i] = -EBADF;
	open_calls_init(&session->calls, logbook);
	session->signal_fd = catch_signals();

	const int r = MIN(session->signal_fd, 0) ?: open_pipes(session, spec);
	if (r < 0)
		return error_wrap(error, r, "cannot start the relay");

	stream_init(&session->up, STDIN_FILENO, session->ours[STDIN_FILENO],
		    &session->calls.from_client);
	stream_init(&session->down, session->ours[STDOUT_FILENO], STDOUT_FILENO,
		    &session->calls.from_server);
	stream_init(&session->complaints, session->ours[STDERR_FILENO], STDERR_FILENO, NULL);
	session->up.is_over = session->down.is_over = port != 0;
	if (!port)
		return 0;

	spec->stdio[STDOUT_FILENO] = spec->stdio[STDERR_FILENO];
	return port_open(port, logbook, &session->port, error);
}

static void hang_up(int *fd)
{
	close_scoped(fd);
	*fd = -EBADF;
}

static void note_parting(struct session *session)
{
	session->parting_ns = session->parting_ns ?: clock_monotonic_ns();
}

static void terminate(struct session *session, struct jail *jail)
{
	if (!session->was_terminated && !session->has_ended) {
		jail_terminate(jail);
		session->was_terminated = true;
	}
}

/* How long until a server that has lost its client is ended; -1 for no such time. */
static int patience_ms(const struct session *session)
{
	const bool owes =
		(session->calls.owed || session->calls.open.count) && !session->down.is_over;

	if (!session->parting_ns || session->was_terminated || session->has_ended)
		return -1;

	const int64_t left_ns =
		session->parting_ns + (owes ? OWING_NS : PARTING_NS) - clock_monotonic_ns();

	return (int)MAX(howmany(left_ns, NS_PER_MS), 0);
}

static void advance(struct session *session, struct stream *stream, int *our_end)
{
	const int r = stream_advance(stream);

	session->failure = session->failure ?: r;
	if (stream->is_over)
		hang_up(our_end);
	if (stream->is_over && stream != &session->complaints)
		note_parting(session);
}

static void list_sources(const struct session *session, const struct jail *jail,
			 struct pollfd ret_sources[static SOURCES])
{
	const struct pollfd none = { .fd = -1 };

	ret_sources[UP] = stream_interest(&session->up);
	ret_sources[DOWN] = stream_interest(&session->down);
	ret_sources[COMPLAINTS] = stream_interest(&session->complaints);
	ret_sources[SIGNALS] = (struct pollfd){ .fd = session->signal_fd, .events = POLLIN };
	ret_sources[JAIL] =
		session->has_ended ? none : (struct pollfd){ .fd = jail_hangup_fd(jail) };
	/* A server that reads or writes nothing would hide from the streams that the client is
	 * gone. */
	ret_sources[CLIENTS_INPUT] =
		session->parting_ns ? none
				    : (struct pollfd){ .fd = STDIN_FILENO, .events = POLLRDHUP };
	ret_sources[CLIENTS_OUTPUT] =
		session->down.is_over ? none : (struct pollfd){ .fd = STDOUT_FILENO };
	ret_sources[VISITORS] =
		session->port ? (struct pollfd){ .fd = port_fd(session->port), .events = POLLIN }
			      : none;
}

static void heed(struct session *session, struct jail *jail, const struct pollfd *sources)
{
	struct signalfd_siginfo signal;

	if (sources[UP].revents)
		advance(session, &session->up, &session->ours[STDIN_FILENO]);
	if (sources[DOWN].revents)
		advance(session, &session->down, &session->ours[STDOUT_FILENO]);
	if (sources[COMPLAINTS].revents)
		advance(session, &session->complaints, &session->ours[STDERR_FILENO]);
	if (sources[SIGNALS].revents && read(session->signal_fd, &signal, sizeof(signal)) > 0)
		session->signal = (int)signal.ssi_signo;
	if (sources[CLIENTS_OUTPUT].revents) {
		session->down.is_over = true;
		session->down.write_failure = -EPIPE;
		hang_up(&session->ours[STDOUT_FILENO]);
	}
	if (sources[CLIENTS_INPUT].revents || sources[CLIENTS_OUTPUT].revents)
		note_parting(session);
	if (sources[VISITORS].revents)
		port_accept(session->port, jail);
	if (sources[JAIL].revents) {
		jail_wait(jail, &session->outcome);
		session->has_ended = session->up.is_over = true;
	}
	if (session->signal || session->failure || (session->port && session->parting_ns) ||
	    patience_ms(session) == 0)
		terminate(session, jail);
}

void session_run(struct session *session, struct jail *jail)
{
	struct pollfd sources[SOURCES];

	for (size_t i = 0; i < COUNT_OF(session->theirs); i++)
		hang_up(&session->theirs[i]);
	jail_begin(jail);

	while (!session->has_ended || !session->down.is_over || !session->complaints.is_over) {
		/* The last output waits for a slow client, unless the end was forced. */
		const bool hurries =
			session->has_ended && (session->signal || session->outcome.timed_out);

		list_sources(session, jail, sources);
		if (TEMP_FAILURE_RETRY(
			    poll(sources, SOURCES, hurries ? 0 : patience_ms(session))) <= 0 &&
		    hurries)
			break;
		heed(session, jail, sources);
	}
	port_close_scoped(&session->port);
	session->port = NULL;
	open_calls_finish(&session->calls);
}

void session_release(struct session *session)
{
	if (!session->logbook)
		return;

	port_close_scoped(&session->port);
	close_scoped(&session->signal_fd);
	for (size_t i = 0; i < COUNT_OF(session->ours); i++) {
		close_scoped(&session->ours[i]);
		close_scoped(&session->theirs[i]);
	}
}
