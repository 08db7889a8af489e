/* Lines and white space in borrowed text. */
#include "shared/text/slice.h"

#include <ctype.h>

#include "shared/base/macros.h"

struct slice slice_take_line(struct slice *rest)
{
	const char *end = slice_end(*rest);
	const char *newline = memchr(rest->start, '\n', rest->length);
	const struct slice line = slice_between(rest->start, newline ?: end);

	*rest = slice_between(newline ? newline + 1 : end, end);
	return line;
}

struct slice slice_skip_lines(struct slice text, size_t count)
{
	for (; count > 0 && text.length; count--)
		slice_take_line(&text);
	return text;
}

size_t slice_count_newlines(struct slice text)
{
	size_t count = 0;

	for (size_t i = 0; i < text.length; i++)
		count += text.start[i] == '\n';
	return count;
}

struct slice slice_indent(struct slice line)
{
	size_t length = 0;

	while (length < line.length && isspace((unsigned char)line.start[length]))
		length++;
	return (struct slice){ line.start, length };
}

struct slice slice_trim(struct slice line)
{
	struct slice body = slice_between(slice_end(slice_indent(line)), slice_end(line));

	while (body.length && isspace((unsigned char)slice_end(body)[-1]))
		body.length--;
	return body;
}

struct margins slice_margins(struct slice a, struct slice b)
{
	const size_t most = MIN(a.length, b.length);
	size_t head = 0;
	size_t tail = 0;

	while (head < most && a.start[head] == b.start[head])
		head++;
	while (head + tail < most && a.start[a.length - tail - 1] == b.start[b.length - tail - 1])
		tail++;
	return (struct margins){ head, tail };
}
