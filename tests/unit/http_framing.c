#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include "launcher/server/http_framing.h"

#define HEAD "HEAD / HTTP/1.1\r\n\r\n"
#define POST "POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}"
#define SIZED_FIELDS "HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n"
#define CHUNKED_FIELDS "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
#define INTERIM "HTTP/1.1 100 Continue\r\n\r\n"
#define ANSWER "HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\n{\"id\":1}"

static int count_message(const struct rpc_scan *scan, void *count)
{
	(void)scan;
	++*(int *)count;
	return 0;
}

static int feed(struct http_framing *framing, const char *text)
{
	return http_framing_feed(framing, text, strlen(text));
}

Test(http_framing, a_response_to_head_has_no_body)
{
	int asked = 0;
	int answered = 0;
	struct rpc_scan from_client = { .heed = count_message, .context = &asked };
	struct rpc_scan from_server = { .heed = count_message, .context = &answered };
	struct http_framing requests = { .scan = &from_client, .are_requests = true };
	struct http_framing responses = { .scan = &from_server, .requests = &requests };

	cr_assert_eq(feed(&requests, POST HEAD POST HEAD POST), 0);
	cr_assert_eq(feed(&responses, INTERIM ANSWER SIZED_FIELDS ANSWER CHUNKED_FIELDS ANSWER), 0);
	cr_expect_eq(asked, 3);
	cr_expect_eq(answered, 3);
	cr_expect_eq(responses.part, PART_START_LINE);
}

Test(http_framing, unanswered_heads_are_bounded)
{
	struct rpc_scan scan = { 0 };
	struct http_framing requests = { .scan = &scan, .are_requests = true };
	struct http_framing responses = { .scan = &scan, .requests = &requests };

	for (int i = 0; i < HTTP_MAX_OPEN_HEADS; i++)
		cr_assert_eq(feed(&requests, HEAD), 0);
	cr_assert_eq(feed(&responses, SIZED_FIELDS), 0);
	cr_expect_eq(feed(&requests, HEAD), 0);
	cr_expect_eq(feed(&requests, HEAD), -ENOBUFS);
}
