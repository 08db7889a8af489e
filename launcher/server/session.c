/*
 * The poll loop of a running server. Relaying a stream never waits, and never changes the flags of
 * a descriptor, which the client may share with others.
 */
#include "launcher/server/session.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "shared/base/clock.h"
#include "shared/base/error.h"

static void stream_init(struct relay_stream *stream, int from, int to, struct rpc_scan *scan)
{
	struct stat status = { 0 };

	fstat(to, &status);
	stream->from = from;
	stream->to = to;
	stream->scan = scan;
	stream->is_over = false;
	stream->write_failure = 0;
	stream->writes_bits = !S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode);
	stream->sent = stream->filled = 0;
}

/* What to poll for; nothing once the stream is over. */
static struct pollfd stream_interest(const struct relay_stream *stream)
{
	if (stream->is_over)
		return (struct pollfd){ .fd = -1 };
	if (stream->sent < stream->filled)
		return (struct pollfd){ .fd = stream->to, .events = POLLOUT };
	return (struct pollfd){ .fd = stream->from, .events = POLLIN };
}

/* Before Linux 6.4 a pipe knows no RWF_NOWAIT. But one that polls as writable takes PIPE_BUF. */
static int write_some(struct relay_stream *stream)
{
	const struct iovec rest = { stream->bytes + stream->sent, stream->filled - stream->sent };

	if (!stream->writes_bits) {
		const int r = checked((int)pwritev2(stream->to, &rest, 1, -1, RWF_NOWAIT));

		if (r != -EOPNOTSUPP && r != -ENOSYS)
			return r;
		stream->writes_bits = true;
	}
	if (poll(&(struct pollfd){ .fd = stream->to, .events = POLLOUT }, 1, 0) <= 0)
		return -EAGAIN;
	return checked((int)write(stream->to, rest.iov_base, MIN(rest.iov_len, PIPE_BUF)));
}

static bool has_failed(int result)
{
	return result < 0 && result != -EAGAIN && result != -EINTR;
}

/*
 * Moves bytes, once the poll has reported. If the scan fails, the stream ends without passing them
 * on.
 */
static int stream_advance(struct relay_stream *stream)
{
	if (stream->sent == stream->filled) {
		const int got =
			checked((int)read(stream->from, stream->bytes, sizeof(stream->bytes)));
		const int r = got > 0 && stream->scan
				      ? rpc_scan_feed(stream->scan, stream->bytes, (size_t)got)
				      : 0;

		stream->is_over = got == 0 || has_failed(got) || r < 0;
		if (got <= 0 || r < 0)
			return r;
		stream->sent = 0;
		stream->filled = (size_t)got;
	}

	const int written = write_some(stream);

	stream->is_over = has_failed(written);
	stream->write_failure = stream->is_over ? written : 0;
	stream->sent += (size_t)MAX(written, 0);
	return 0;
}

/* The session. */

/* A server whose client has gone gets this long to end by itself; more while it owes answers. */
#define GRACE_NS (3 * NS_PER_SECOND)
#define ANSWERS_GRACE_NS NS_PER_MINUTE

enum source {
	UP,
	DOWN,
	ERRORS,
	SIGNALS,
	JAIL,
	CLIENTS_INPUT,
	CLIENTS_OUTPUT,
	LISTENER,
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

static int open_pipes(struct server_session *session, struct jail_spec *spec)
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

int session_prepare(struct server_session *session, struct launch_audit *audit, uint16_t port,
		    struct jail_spec *spec, struct error *error)
{
	session->audit = audit;
	for (size_t i = 0; i < COUNT_OF(session->ours); i++)
		session->ours[i] = session->theirs[i] = -EBADF;
	open_calls_init(&session->calls, audit);
	session->signal_fd = catch_signals();

	const int r = session->signal_fd < 0 ? session->signal_fd : open_pipes(session, spec);
	if (r < 0)
		return error_wrap(error, r, "cannot start the relay");

	stream_init(&session->up, STDIN_FILENO, session->ours[STDIN_FILENO],
		    &session->calls.from_client);
	stream_init(&session->down, session->ours[STDOUT_FILENO], STDOUT_FILENO,
		    &session->calls.from_server);
	stream_init(&session->errors, session->ours[STDERR_FILENO], STDERR_FILENO, NULL);
	session->up.is_over = session->down.is_over = port != 0;
	if (!port)
		return 0;

	spec->stdio[STDOUT_FILENO] = spec->stdio[STDERR_FILENO];
	return port_open(port, audit, &session->port, error);
}

static void close_end(int *fd)
{
	close_scoped(fd);
	*fd = -EBADF;
}

static void note_client_left(struct server_session *session)
{
	if (!session->client_left_ns)
		session->client_left_ns = clock_monotonic_ns();
}

static void terminate(struct server_session *session, struct jail *jail)
{
	if (!session->was_terminated && !session->has_ended) {
		jail_terminate(jail);
		session->was_terminated = true;
	}
}

/* How long until a server that has lost its client is ended; -1 for no such time. */
static int grace_left_ms(const struct server_session *session)
{
	const bool owes =
		(session->calls.owed || session->calls.open.count) && !session->down.is_over;

	if (!session->client_left_ns || session->was_terminated || session->has_ended)
		return -1;

	const int64_t left_ns = session->client_left_ns + (owes ? ANSWERS_GRACE_NS : GRACE_NS) -
				clock_monotonic_ns();

	return (int)MAX(howmany(left_ns, NS_PER_MS), 0);
}

static void advance(struct server_session *session, struct relay_stream *stream, int *our_end)
{
	const int r = stream_advance(stream);

	if (!session->failure)
		session->failure = r;
	if (stream->is_over)
		close_end(our_end);
	if (stream->is_over && stream != &session->errors)
		note_client_left(session);
}

static void list_sources(const struct server_session *session, const struct jail *jail,
			 struct pollfd ret_sources[static SOURCES])
{
	const struct pollfd none = { .fd = -1 };

	ret_sources[UP] = stream_interest(&session->up);
	ret_sources[DOWN] = stream_interest(&session->down);
	ret_sources[ERRORS] = stream_interest(&session->errors);
	ret_sources[SIGNALS] = (struct pollfd){ .fd = session->signal_fd, .events = POLLIN };
	ret_sources[JAIL] =
		session->has_ended ? none : (struct pollfd){ .fd = jail_hangup_fd(jail) };
	/* The streams alone would miss a client that left while the server is idle. */
	ret_sources[CLIENTS_INPUT] =
		session->client_left_ns
			? none
			: (struct pollfd){ .fd = STDIN_FILENO, .events = POLLRDHUP };
	ret_sources[CLIENTS_OUTPUT] =
		session->down.is_over ? none : (struct pollfd){ .fd = STDOUT_FILENO };
	ret_sources[LISTENER] =
		session->port ? (struct pollfd){ .fd = port_fd(session->port), .events = POLLIN }
			      : none;
}

static void handle_events(struct server_session *session, struct jail *jail,
			  const struct pollfd *sources)
{
	struct signalfd_siginfo signal;

	if (sources[UP].revents)
		advance(session, &session->up, &session->ours[STDIN_FILENO]);
	if (sources[DOWN].revents)
		advance(session, &session->down, &session->ours[STDOUT_FILENO]);
	if (sources[ERRORS].revents)
		advance(session, &session->errors, &session->ours[STDERR_FILENO]);
	if (sources[SIGNALS].revents && read(session->signal_fd, &signal, sizeof(signal)) > 0)
		session->signal = (int)signal.ssi_signo;
	if (sources[CLIENTS_OUTPUT].revents) {
		session->down.is_over = true;
		session->down.write_failure = -EPIPE;
		close_end(&session->ours[STDOUT_FILENO]);
	}
	if (sources[CLIENTS_INPUT].revents || sources[CLIENTS_OUTPUT].revents)
		note_client_left(session);
	if (sources[LISTENER].revents)
		port_accept(session->port, jail);
	if (sources[JAIL].revents) {
		jail_wait(jail, &session->outcome);
		session->has_ended = session->up.is_over = true;
	}
	if (session->signal || session->failure || (session->port && session->client_left_ns) ||
	    grace_left_ms(session) == 0)
		terminate(session, jail);
}

void session_run(struct server_session *session, struct jail *jail)
{
	struct pollfd sources[SOURCES];

	for (size_t i = 0; i < COUNT_OF(session->theirs); i++)
		close_end(&session->theirs[i]);
	jail_begin(jail);

	while (!session->has_ended || !session->down.is_over || !session->errors.is_over) {
		/* The last output waits for a slow client, unless the end was forced. */
		const bool hurries =
			session->has_ended && (session->signal || session->outcome.timed_out);

		list_sources(session, jail, sources);
		if (TEMP_FAILURE_RETRY(
			    poll(sources, SOURCES, hurries ? 0 : grace_left_ms(session))) <= 0 &&
		    hurries)
			break;
		handle_events(session, jail, sources);
	}
	port_close_scoped(&session->port);
	session->port = NULL;
	open_calls_finish(&session->calls);
}

void session_release(struct server_session *session)
{
	if (!session->audit)
		return;

	port_close_scoped(&session->port);
	close_scoped(&session->signal_fd);
	for (size_t i = 0; i < COUNT_OF(session->ours); i++) {
		close_scoped(&session->ours[i]);
		close_scoped(&session->theirs[i]);
	}
}
