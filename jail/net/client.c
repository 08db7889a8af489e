/* One connection through the proxy: its request, the verdict on its host, and the reply. */
#include "jail/net/client.h"

#include <string.h>

#include "jail/net/dial.h"
#include "jail/net/http.h"
#include "jail/net/relay.h"
#include "jail/net/wait.h"
#include "shared/base/clock.h"

#define CONNECT_NS (30 * NS_PER_SECOND)
#define RULE_UNLISTED "allow-net"
#define RULE_PRIVATE "private-address"

static int record_verdict(struct proxy_shared *shared, const struct endpoint *target,
			  const char *rule, const char *remedy)
{
	const struct endpoint_text name = endpoint_format(target);
	const struct proxy_verdict verdict = { name.text, rule, remedy };

	HOLD(&shared->record_lock);
	return shared->options.record(&verdict, shared->options.context);
}

/* The --allow-net value to suggest: a web site on both its ports, anything else on one. */
static struct endpoint_text entry_for(struct endpoint wanted)
{
	const bool is_web = wanted.port == 80 || wanted.port == 443;

	if (is_web && !wanted.numeric && !endpoint_is_localhost(&wanted))
		wanted.port = 0;
	return endpoint_format(&wanted);
}

static int refuse_unlisted(struct proxy_shared *shared, const struct endpoint *target,
			   struct error *error)
{
	const struct endpoint_text remedy = entry_for(*target);

	record_verdict(shared, target, RULE_UNLISTED, remedy.text);
	return error_set(error, -EACCES, "%s is not allowed; start wardfs with --allow-net %s",
			 endpoint_format(target).text, remedy.text);
}

static int refuse_private(struct proxy_shared *shared, const struct endpoint *target,
			  const struct in6_addr *address, struct error *error)
{
	const struct endpoint_text remedy = entry_for(endpoint_from_address(address, target->port));

	record_verdict(shared, target, RULE_PRIVATE, remedy.text);
	return error_set(error, -EACCES,
			 "%s leads to an address that is not public; start wardfs with "
			 "--allow-net %s as well",
			 target->host, remedy.text);
}

static struct addresses admitted_among(const struct addresses *found,
				       const struct allowlist *allowlist, uint16_t port)
{
	struct addresses admitted = { 0 };

	for (size_t i = 0; i < found->count; i++)
		if (allowlist_admits_answer(allowlist, &found->items[i], port))
			admitted.items[admitted.count++] = found->items[i];
	return admitted;
}

/*
 * Decides on TARGET, records the verdict, and returns a non-blocking socket to it. -EACCES is a
 * refusal, and -ENOLINK means that the verdict could not be recorded. ERROR is for the client.
 */
static int connect_if_allowed(struct proxy_shared *shared, const struct endpoint *target,
			      struct error *error)
{
	const struct allowlist *allowlist = shared->options.allowlist;
	struct addresses found = { 0 };

	/* Before any lookup, since a name can itself carry data out. */
	if (!allowlist_admits(allowlist, target))
		return refuse_unlisted(shared, target, error);

	const int looked_up = lookup(target, shared->stop_fd, &found);
	const struct addresses admitted = admitted_among(&found, allowlist, target->port);
	if (found.count > 0 && admitted.count == 0)
		return refuse_private(shared, target, &found.items[0], error);

	if (record_verdict(shared, target, NULL, NULL) < 0)
		return error_set(error, -ENOLINK, "the audit cannot record the connection to %s",
				 endpoint_format(target).text);
	if (looked_up == -ENXIO)
		return error_set(error, looked_up, "no address was found for %s", target->host);
	if (looked_up < 0)
		return error_wrap(error, looked_up, "cannot look up %s", target->host);

	const int server =
		dial(&admitted, target->port, deadline_after(shared->stop_fd, CONNECT_NS));
	if (server < 0)
		return error_wrap(error, server, "cannot connect to %s",
				  endpoint_format(target).text);
	return server;
}

#define HEAD_NS (30 * NS_PER_SECOND)
#define LINGER_NS (2 * NS_PER_SECOND)
#define ESTABLISHED "HTTP/1.1 200 Connection established\r\n\r\n"

struct client_request {
	struct http_request request;
	char *opening; /* the head for the server, and what came after the client's */
	size_t opening_length;
	uint64_t body_left;
};

static void client_request_release(struct client_request *pending)
{
	free(pending->opening);
}

/* The proxy's own replies come first on a connection, so the socket has room for them. */
static void send_text(int client, const char *text)
{
	send(client, text, strlen(text), MSG_NOSIGNAL);
}

static int status_for(int failure)
{
	static const struct {
		int failure;
		int status;
	} statuses[] = {
		{ -EBADMSG, 400 }, { -EACCES, 403 },  { -ETIME, 408 },	   { -EMSGSIZE, 431 },
		{ -EUSERS, 503 },  { -ENOLINK, 503 }, { -ETIMEDOUT, 504 },
	};

	for (size_t i = 0; i < COUNT_OF(statuses); i++)
		if (statuses[i].failure == failure)
			return statuses[i].status;
	return 502;
}

/* The message is the reason phrase too: of a failed CONNECT, programs show nothing else. */
static void send_failure(int client, int failure, const struct error *error)
{
	char response[3 * sizeof(error->message)];

	snprintf(response, sizeof(response),
		 "HTTP/1.1 %d wardfs: %s\r\n"
		 "Content-Type: text/plain\r\n"
		 "Content-Length: %zu\r\n" HTTP_CLOSE_FIELD "\r\n"
		 "wardfs: %s\n",
		 status_for(failure), error->message, strlen("wardfs: \n") + strlen(error->message),
		 error->message);
	send_text(client, response);
}

/* Closing with bytes unread resets the connection, which can cost the client its answer. */
static void linger(int client, int stop_fd)
{
	const struct deadline deadline = deadline_after(stop_fd, LINGER_NS);
	char unwanted[16 * KIB];

	shutdown(client, SHUT_WR);
	while (wait_receive(client, unwanted, sizeof(unwanted), deadline) > 0)
		continue;
}

/* Returns the length of the head. RET_RECEIVED also counts what came with it. */
static ssize_t receive_head(int client, int stop_fd, char bytes[static HTTP_MAX_HEAD],
			    size_t *ret_received, struct error *error)
{
	const struct deadline deadline = deadline_after(stop_fd, HEAD_NS);

	for (size_t received = 0; received < HTTP_MAX_HEAD;) {
		const ssize_t length =
			wait_receive(client, bytes + received, HTTP_MAX_HEAD - received, deadline);
		if (length == -ETIMEDOUT)
			return error_set(error, -ETIME, "no request came in time");
		if (length <= 0)
			return error_set(error, -EBADMSG, "the request was cut short");
		received += (size_t)length;

		const size_t head_length = http_head_length(bytes, received);
		if (head_length > 0) {
			*ret_received = received;
			return (ssize_t)head_length;
		}
	}
	return error_set(error, -EMSGSIZE, "the request's headers exceed %zu KiB",
			 HTTP_MAX_HEAD / KIB);
}

static int receive_request(int client, int stop_fd, struct client_request *pending,
			   struct error *error)
{
	char bytes[HTTP_MAX_HEAD];
	size_t received = 0;

	const ssize_t head_length = receive_head(client, stop_fd, bytes, &received, error);
	if (head_length < 0)
		return (int)head_length;

	auto_fclose FILE *onward = open_memstream(&pending->opening, &pending->opening_length);
	if (!onward)
		return error_wrap(error, -ENOMEM, "cannot take the request");

	const int r =
		http_parse_request(bytes, (size_t)head_length, onward, &pending->request, error);
	if (r < 0)
		return r;

	const size_t early = MIN(received - (size_t)head_length, pending->request.body_bytes);
	pending->body_left = pending->request.body_bytes - early;
	fwrite(bytes + head_length, 1, early, onward);
	if (ferror(onward) || fclose(take_ptr(&onward)) != 0 || !pending->opening)
		return error_wrap(error, -ENOMEM, "cannot take the request");
	return 0;
}

static int serve_request(struct proxy_shared *shared, int client, struct error *error)
{
	scoped(client_request_release) struct client_request pending = { 0 };

	const int r = receive_request(client, shared->stop_fd, &pending, error);
	if (r < 0)
		return r;

	auto_close const int server = connect_if_allowed(shared, &pending.request.target, error);
	if (server < 0)
		return server;

	if (pending.request.tunnel)
		send_text(client, ESTABLISHED);
	relay_run(&(struct relay){ .client = client,
				   .server = server,
				   .stop_fd = shared->stop_fd,
				   .opening = pending.opening,
				   .opening_length = pending.opening_length,
				   .client_bytes = pending.body_left,
				   .one_response = !pending.request.tunnel });
	return 0;
}

void client_serve_http(struct proxy_shared *shared, int client)
{
	struct error error;

	const int r = serve_request(shared, client, &error);
	if (r < 0)
		send_failure(client, r, &error);
	linger(client, shared->stop_fd);
}

void client_serve_forwarded(struct proxy_shared *shared, int client, const struct endpoint *target)
{
	struct error unspoken; /* the client's protocol is not known */

	auto_close const int server = connect_if_allowed(shared, target, &unspoken);
	if (server < 0)
		return;

	relay_run(&(struct relay){ .client = client,
				   .server = server,
				   .stop_fd = shared->stop_fd,
				   .opening = "",
				   .client_bytes = HTTP_UNCOUNTED });
	linger(client, shared->stop_fd);
}

void client_turn_away(int client)
{
	struct error error;

	const int r =
		error_set(&error, -EUSERS, "too many connections (the limit is %d); close some",
			  PROXY_MAX_CONNECTIONS);
	send_failure(client, r, &error);
}
