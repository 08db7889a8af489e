/* The test is both client and server, on loopback. No name is looked up. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>

#include "jail/net/address.h"
#include "jail/net/dial.h"
#include "jail/net/http.h"
#include "jail/net/proxy.h"
#include "shared/base/clock.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/text/text.h"

#define ESTABLISHED "HTTP/1.1 200 Connection established\r\n\r\n"

static struct allowlist allowlist;
static struct proxy *proxy;
static uint16_t proxy_port;
static int server;
static uint16_t server_port;

static pthread_mutex_t verdict_lock = PTHREAD_MUTEX_INITIALIZER;
static char last_verdict[1024];
static bool signals_were_blocked;
static _Atomic int record_result;

static int record(const struct proxy_verdict *verdict, UNUSED void *context)
{
	sigset_t blocked;

	HOLD(&verdict_lock);
	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	signals_were_blocked = sigismember(&blocked, SIGINT) && sigismember(&blocked, SIGCHLD);
	snprintf(last_verdict, sizeof(last_verdict), "%s %s %s", verdict->target,
		 verdict->rule ?: "-", verdict->remedy ?: "-");
	return record_result;
}

static union socket_address loopback(uint16_t port)
{
	const struct addresses both = addresses_of_localhost();

	return address_to_socket(&both.items[0], port);
}

static int bind_anywhere(uint16_t *ret_port)
{
	union socket_address address = loopback(0);
	const int fd = socket(AF_INET, SOCK_STREAM, 0);

	cr_assert_eq(bind(fd, &address.any, sizeof(address)), 0);
	cr_assert_eq(getsockname(fd, &address.any, &(socklen_t){ sizeof(address) }), 0);
	*ret_port = ntohs(address.v4.sin_port);
	return fd;
}

static int listen_anywhere(uint16_t *ret_port)
{
	const int fd = bind_anywhere(ret_port);

	cr_assert_eq(listen(fd, SOMAXCONN), 0);
	return fd;
}

static void start_proxy(void)
{
	const struct proxy_options options = { &allowlist, record, NULL };
	struct error error;

	cr_assert_eq(proxy_start(listen_anywhere(&proxy_port), &options, &proxy, &error), 0);
}

static void set_up(void)
{
	struct error error;

	server = listen_anywhere(&server_port);
	cr_assert_eq(allowlist_add(&allowlist, "127.0.0.1", &error), 0);
	start_proxy();
}

static void tear_down(void)
{
	proxy_stop_scoped(&proxy);
	allowlist_release(&allowlist);
	close(server);
}

TestSuite(net_proxy, .init = set_up, .fini = tear_down);

static int connect_to(uint16_t port)
{
	const union socket_address address = loopback(port);
	const int fd = socket(AF_INET, SOCK_STREAM, 0);

	cr_assert_eq(connect(fd, &address.any, sizeof(address)), 0);
	return fd;
}

/* TEXT with the server's port in place of each $. Valid until the next call. */
static const char *expanded(const char *text)
{
	static char result[1024];
	char *end = result;

	for (*end = '\0'; *text; text++)
		end += *text == '$' ? sprintf(end, "%u", server_port) : sprintf(end, "%c", *text);
	return result;
}

static void say(int fd, const char *text)
{
	text = expanded(text);
	cr_assert_eq(file_write_all(fd, text, strlen(text)), 0);
}

static void hear(int fd, const char *text)
{
	char heard[1024] = "";

	text = expanded(text);
	cr_assert_geq(recv(fd, heard, strlen(text), MSG_WAITALL), 0);
	cr_assert_str_eq(heard, text);
}

static void hear_end(int fd)
{
	cr_assert_eq(recv(fd, &(char){ 0 }, 1, 0), 0);
}

static int ask(const char *request)
{
	const int client = connect_to(proxy_port);

	say(client, request);
	return client;
}

static int open_tunnel(void)
{
	const int client = ask("CONNECT 127.0.0.1:$ HTTP/1.1\r\n\r\n");

	hear(client, ESTABLISHED);
	return client;
}

static void expect_verdict(const char *text)
{
	HOLD(&verdict_lock);
	cr_expect_str_eq(last_verdict, expanded(text));
}

static void expect_no_visit(void)
{
	cr_expect_eq(poll(&(struct pollfd){ .fd = server, .events = POLLIN }, 1, 0), 0);
}

Test(net_proxy, a_tunnel_carries_early_bytes_and_is_recorded)
{
	auto_close const int client = ask("CONNECT 0x7f.1:$ HTTP/1.0\nA: b\n\nearly");
	auto_close const int peer = accept(server, NULL, NULL);

	hear(peer, "early");
	say(peer, "HTTP/1.1 200 OK\r\n\r\n");
	hear(client, ESTABLISHED "HTTP/1.1 200 OK\r\n\r\n");
	expect_verdict("127.0.0.1:$ - -");
	cr_expect(signals_were_blocked);
}

Test(net_proxy, either_side_may_close_its_half_first)
{
	for (int first = 0; first < 2; first++) {
		auto_close const int client = open_tunnel();
		auto_close const int peer = accept(server, NULL, NULL);
		const int ends[] = { client, peer };

		say(ends[first], "question");
		shutdown(ends[first], SHUT_WR);
		hear(ends[!first], "question");
		hear_end(ends[!first]);
		say(ends[!first], "answer");
		shutdown(ends[!first], SHUT_WR);
		hear(ends[first], "answer");
		hear_end(ends[first]);
	}
}

Test(net_proxy, a_stalled_peer_loses_nothing_and_holds_up_nobody)
{
	static unsigned char bytes[32 * MIB];
	static unsigned char received[sizeof(bytes)];
	auto_close const int silent = ask("CONNECT 127.0");
	auto_close const int client = open_tunnel();
	auto_close const int peer = accept(server, NULL, NULL);
	size_t sent = 0;

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (unsigned char)(i % 251);
	for (ssize_t n; (n = send(client, bytes + sent, sizeof(bytes) - sent, MSG_DONTWAIT)) > 0;)
		sent += (size_t)n;

	close(open_tunnel());
	cr_assert_eq(recv(peer, received, sent, MSG_WAITALL), (ssize_t)sent);
	cr_expect_eq(memcmp(received, bytes, sent), 0);
}

Test(net_proxy, a_plain_request_is_rewritten_and_is_the_only_one)
{
	auto_close const int client = ask(
		"POST HTTP://127.0.0.1:$?q HTTP/1.1\r\nhost: other.test\r\n"
		"Proxy-Authorization: x\r\nConnection: keep-alive\r\nContent-Length: 4\r\n\r\nbo");
	auto_close const int peer = accept(server, NULL, NULL);

	say(client, "dyGET http://other.test/ HTTP/1.1\r\n\r\n");
	shutdown(client, SHUT_WR);
	hear(peer, "POST /?q HTTP/1.1\r\nHost: 127.0.0.1:$\r\nContent-Length: 4\r\n"
		   "Connection: close\r\n\r\nbody");
	hear_end(peer);
}

Test(net_proxy, the_final_response_tells_the_client_to_close)
{
	auto_close const int client =
		ask("PUT http://127.0.0.1:$/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n");
	auto_close const int peer = accept(server, NULL, NULL);

	say(peer, "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 2");
	hear(client, "HTTP/1.1 100 Continue\r\n\r\n");
	say(client, "0\r\n\r\n");
	hear(peer, "PUT / HTTP/1.1\r\nHost: 127.0.0.1:$\r\nTransfer-Encoding: chunked\r\n"
		   "Connection: close\r\n\r\n0\r\n\r\n");
	say(peer, "00 OK\r\nA: b\r\n\r\nbody\r\n\r\n");
	hear(client, "HTTP/1.1 200 OK\r\nConnection: close\r\nA: b\r\n\r\nbody\r\n\r\n");
}

Test(net_proxy, a_refusal_names_the_flag)
{
	auto_close const int client = ask("GET http://localhost:$/ HTTP/1.1\r\n\r\n");

	hear(client, "HTTP/1.1 403 wardfs: localhost:$ is not allowed; "
		     "start wardfs with --allow-net localhost:$\r\n");
	expect_verdict("localhost:$ allow-net localhost:$");
	expect_no_visit();
}

Test(net_proxy, what_cannot_be_recorded_is_not_connected)
{
	record_result = -EIO;
	auto_close const int client = ask("CONNECT 127.0.0.1:$ HTTP/1.1\r\n\r\n");

	hear(client, "HTTP/1.1 503 wardfs: the audit cannot record");
	expect_no_visit();
}

Test(net_proxy, a_server_that_does_not_listen_is_a_bad_gateway)
{
	uint16_t port;
	auto_close const int deaf = bind_anywhere(&port);
	auto_close const int client = connect_to(proxy_port);

	dprintf(client, "CONNECT 127.0.0.1:%u HTTP/1.1\r\n\r\n", port);
	hear(client, "HTTP/1.1 502 wardfs: cannot connect to 127.0.0.1:");
}

Test(net_proxy, a_malformed_request_goes_nowhere)
{
	static const char *const requests[] = {
		"\r\n",
		"CONNECT\r\n\r\n",
		"CONNECT 127.0.0.1 HTTP/1.1\r\n\r\n",
		"CONNECT 127.0.0.1:$ HTTP/2\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: 127.0.0.1:$\r\n\r\n",
		"GET https://127.0.0.1:$/ HTTP/1.1\r\n\r\n",
		"GET http://user@127.0.0.1:$/ HTTP/1.1\r\n\r\n",
		"GET http://127.0.0.1:$/ HTTP/1.1\r\nA: b\rHost: c\r\n\r\n",
		"GET http://127.0.0.1:$/ HTTP/1.1\r\nHost : c\r\n\r\n",
		"GET http://127.0.0.1:$/ HTTP/1.1\r\nContent-Length: -1\r\n\r\n",
		"GET http://127.0.0.1:$/ HTTP/1.1\r\nA: b",
	};

	for (size_t i = 0; i < COUNT_OF(requests); i++) {
		auto_close const int client = ask(requests[i]);

		shutdown(client, SHUT_WR);
		hear(client, "HTTP/1.1 400 ");
	}
	expect_no_visit();
}

Test(net_proxy, headers_have_a_limit)
{
	auto_close const int client = ask("GET http://127.0.0.1:$/ HTTP/1.1\r\n");

	dprintf(client, "A: %*s\r\n\r\n", (int)HTTP_MAX_HEAD, "b");
	hear(client, "HTTP/1.1 431 ");
}

static int count_entries(const char *folder)
{
	auto_close const int fd = open(folder, O_RDONLY | O_DIRECTORY);
	auto_listing struct listing listing = { 0 };

	cr_assert_eq(listing_read(fd, "", &listing), 0);
	return listing.count;
}

Test(net_proxy, connections_have_a_limit)
{
	struct rlimit files;
	int clients[PROXY_MAX_CONNECTIONS];

	getrlimit(RLIMIT_NOFILE, &files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	for (size_t i = 0; i < COUNT_OF(clients); i++)
		clients[i] = connect_to(proxy_port);

	auto_close const int one_more = connect_to(proxy_port);
	hear(one_more, "HTTP/1.1 503 wardfs: too many connections");
	for (size_t i = 0; i < COUNT_OF(clients); i++)
		close(clients[i]);
}

Test(net_proxy, ended_connections_make_room)
{
	for (int i = 0; i < PROXY_MAX_CONNECTIONS + 10; i++) {
		close(open_tunnel());
		close(accept(server, NULL, NULL));
	}
}

Test(net_proxy, stopping_cuts_connections_and_leaves_no_descriptor)
{
	proxy_stop(take_ptr(&proxy));
	const int before = count_entries("/proc/self/fd");

	start_proxy();
	const int ends[] = { ask("CONN"), open_tunnel(), accept(server, NULL, NULL) };
	proxy_stop(take_ptr(&proxy));

	hear_end(ends[1]);
	hear_end(ends[2]);
	for (size_t i = 0; i < COUNT_OF(ends); i++)
		close(ends[i]);
	cr_expect_eq(count_entries("/proc/self/fd"), before);
}

/* A listener with a full queue drops what comes, as a dead route does. */
Test(net_proxy, an_address_that_never_answers_is_overtaken)
{
	struct endpoint second;

	cr_assert_eq(endpoint_parse("127.0.0.2", &second), 0);
	const union socket_address address = address_to_socket(&second.address, server_port);
	auto_close const int awake = socket(AF_INET, SOCK_STREAM, 0);
	cr_assert_eq(bind(awake, &address.any, sizeof(address)), 0);
	cr_assert_eq(listen(awake, 1), 0);
	cr_assert_eq(listen(server, 0), 0);
	auto_close const int filler = connect_to(server_port);
	poll(&(struct pollfd){ .fd = server, .events = POLLIN }, 1, -1);

	struct addresses addresses = addresses_of_localhost();
	addresses.count = 1;
	cr_expect_eq(dial(&addresses, server_port, deadline_after(-1, 50 * NS_PER_MS)), -ETIMEDOUT);

	addresses.items[addresses.count++] = second.address;
	auto_close const int client =
		dial(&addresses, server_port, deadline_after(-1, NS_PER_MINUTE));
	cr_assert_geq(client, 0);
	auto_close const int peer = accept(awake, NULL, NULL);
	say(client, "here");
	hear(peer, "here");
}
