/*
 * The server's main loop. A line of input goes to connection.c, which finds its method. A tool call
 * then runs in pool.c, on a worker, where its handler under tools/ sees it as a struct call.
 */
#include "mcp/server.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "checks/checks.h"
#include "mcp/connection.h"
#include "mcp/tools/team/receipts.h"
#include "mcp/watch/watches.h"

/*
 * Returns a descriptor that becomes readable when the server is to stop. Nobody reads it, so every
 * thread can see that. SIGPIPE is among the signals, which leaves a failed write its EPIPE.
 */
static int catch_stop_signals(void)
{
	static const int numbers[] = { SIGTERM, SIGINT, SIGHUP, SIGPIPE };
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		sigaddset(&signals, numbers[i]);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	return checked(signalfd(-1, &signals, SFD_CLOEXEC));
}

/* 1 once FD is readable; 0 if first a signal comes, or the client stops listening. */
static int poll_readable(const struct rpc_output *output, int fd)
{
	struct pollfd ready[] = {
		{ .fd = output->stop_fd, .events = POLLIN },
		{ .fd = output->fd },
		{ .fd = fd, .events = POLLIN },
	};

	if (TEMP_FAILURE_RETRY(poll(ready, COUNT_OF(ready), -1)) < 0)
		return last_error();
	return !ready[0].revents && !ready[1].revents && !output->failure;
}

static int serve(struct mcp_connection *connection)
{
	scoped(input_line_clear) struct input_line line = { 0 };

	for (;;) {
		int r = poll_readable(connection->output, STDIN_FILENO);
		if (r <= 0)
			return r;

		r = input_read(STDIN_FILENO, &line, connection_receive, connection);
		if (r < 0)
			return r;
		if (r == 0) {
			sessions_finish(&connection->watches->sessions);
			return poll_readable(connection->output, pool_finish(connection->pool));
		}
	}
}

static void connection_close(struct mcp_connection *connection)
{
	sessions_finish(&connection->watches->sessions);
	if (connection->pool)
		pool_free(connection->pool);
	watches_release(connection->watches);
	receipts_release(connection->receipts);
	if (connection->catalog)
		catalog_free(connection->catalog);
	checks_close_scoped(&connection->checks);
}

static bool is_ordinary_end(int failure)
{
	return failure == 0 || failure == -ECANCELED || failure == -EPIPE || failure == -ECONNRESET;
}

int mcp_serve(struct workspace_view *view, toolset_choice choice, struct error *error)
{
	const struct config *config = view->config;

	auto_close const int stop_fd = catch_stop_signals();
	if (stop_fd < 0)
		return error_wrap(error, stop_fd, "cannot catch signals");

	struct rpc_output output = {
		.fd = STDOUT_FILENO,
		.stop_fd = stop_fd,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	struct confirm_tokens tokens = { .lock = PTHREAD_MUTEX_INITIALIZER };
	struct receipts receipts = { .lock = PTHREAD_MUTEX_INITIALIZER };
	struct watches watches;
	scoped(connection_close) struct mcp_connection connection = {
		.config = config,
		.output = &output,
		.tokens = &tokens,
		.watches = &watches,
		.receipts = &receipts,
		.view = view,
	};
	watches_init(&watches, view, &output);

	int r = catalog_new(choice, &connection.catalog, error);
	if (r == 0 && (config->check_on_write || toolsets_check_code(choice)))
		r = checks_open(config, &connection.checks, error);
	if (r < 0)
		return r;

	r = pool_new(view, &connection.pool);
	if (r < 0)
		return error_wrap(error, r, "cannot start the MCP server");

	r = serve(&connection);
	if (r < 0)
		return error_wrap(error, r, "cannot read standard input");
	if (!is_ordinary_end(output.failure))
		return error_wrap(error, output.failure, "cannot write to standard output");
	return 0;
}
