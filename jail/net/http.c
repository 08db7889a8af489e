/* Parses a client's request head, and writes the head that the server gets. */
#include "jail/net/http.h"

#include <ctype.h>
#include <stdlib.h>

#include "shared/text/text.h"

#define SCHEME "http://"
#define DEFAULT_PORT 80

/* What is meant for the proxy, or would let the connection outlast its request. */
static const char *const dropped_fields[] = {
	"Connection", "Host", "Keep-Alive", "Proxy-Authorization", "Proxy-Connection", "Upgrade",
};

size_t http_head_length(const char *bytes, size_t length)
{
	const char *end = bytes + length;
	const char *line = bytes;

	for (const char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));
	     line = newline + 1)
		if (newline == line || (newline == line + 1 && *line == '\r'))
			return (size_t)(newline + 1 - bytes);
	return 0;
}

bool http_response_is_interim(const char *head, size_t length)
{
	const size_t status_at = strlen("HTTP/1.1 ");

	return length > status_at && head[status_at] == '1';
}

/* Servers disagree on where a NUL or a lone CR ends a line. */
static bool has_stray_bytes(const char *head, size_t length)
{
	for (size_t i = 0; i + 1 < length; i++)
		if (!head[i] || (head[i] == '\r' && head[i + 1] != '\n'))
			return true;
	return false;
}

/* NULL at the empty line. */
static char *next_line(char **cursor)
{
	char *line = strsep(cursor, "\n");

	if (!line)
		return NULL;
	line[strcspn(line, "\r")] = '\0';
	return *line ? line : NULL;
}

static bool is_dropped(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(dropped_fields); i++)
		if (strcasecmp(name, dropped_fields[i]) == 0)
			return true;
	return false;
}

static int note_body(const char *name, const char *value, uint64_t *body_bytes)
{
	if (strcasecmp(name, "Transfer-Encoding") == 0)
		*body_bytes = HTTP_UNCOUNTED;
	if (strcasecmp(name, "Content-Length") != 0)
		return 0;

	char *end;
	const uint64_t count = strtoull(value, &end, 10);
	if (!isdigit((unsigned char)value[strspn(value, " \t")]) || end[strspn(end, " \t")])
		return -EBADMSG;
	*body_bytes = MAX(*body_bytes, count);
	return 0;
}

static int pass_fields(char *cursor, FILE *onward, uint64_t *body_bytes, struct error *error)
{
	for (char *value; (value = next_line(&cursor));) {
		const char *name = strsep(&value, ":");

		if (!value || !*name || strpbrk(name, " \t"))
			return error_set(error, -EBADMSG, "a header is not NAME: VALUE");
		if (note_body(name, value, body_bytes) < 0)
			return error_set(error, -EBADMSG, "Content-Length is not a number");
		if (!is_dropped(name))
			fprintf(onward, "%s:%s\r\n", name, value);
	}
	fputs(HTTP_CLOSE_FIELD "\r\n", onward);
	return 0;
}

/* Returns the URL's path and query, or NULL. */
static const char *parse_url(const char *url, struct endpoint *ret_target)
{
	struct endpoint_text authority;

	if (strncasecmp(url, SCHEME, strlen(SCHEME)) != 0)
		return NULL;
	url += strlen(SCHEME);

	const size_t length = strcspn(url, "/?#");
	if (length >= sizeof(authority.text))
		return NULL;
	text_copy(authority.text, length + 1, url);
	return endpoint_parse(authority.text, ret_target) < 0 ? NULL : url + length;
}

int http_parse_request(char *head, size_t length, FILE *onward, struct http_request *ret_request,
		       struct error *error)
{
	struct endpoint *target = &ret_request->target;

	if (has_stray_bytes(head, length))
		return error_set(error, -EBADMSG, "the request holds a NUL or a lone CR");
	head[length - 1] = '\0';

	char *version = next_line(&head);
	const char *method = strsep(&version, " ");
	const char *url = strsep(&version, " ");
	if (!version || !*method ||
	    !(text_equal(version, "HTTP/1.1") || text_equal(version, "HTTP/1.0")))
		return error_set(error, -EBADMSG, "this is a proxy for HTTP/1.0 and HTTP/1.1");

	if (text_equal(method, "CONNECT")) {
		*ret_request =
			(struct http_request){ .tunnel = true, .body_bytes = HTTP_UNCOUNTED };
		if (endpoint_parse(url, target) < 0 || !target->port)
			return error_set(error, -EBADMSG, "CONNECT takes HOST:PORT");
		return 0;
	}

	*ret_request = (struct http_request){ .tunnel = false };
	const char *path = parse_url(url, target);
	if (!path)
		return error_set(error, -EBADMSG,
				 "ask for http://HOST/PATH, or use CONNECT for https and the rest");

	/* Host is ours to write: the client's could name another site at the same address. */
	fprintf(onward, "%s %s%s %s\r\nHost: %s\r\n", method, *path == '/' ? "" : "/", path,
		version, endpoint_format(target).text);
	target->port = target->port ?: DEFAULT_PORT;
	return pass_fields(head, onward, &ret_request->body_bytes, error);
}
