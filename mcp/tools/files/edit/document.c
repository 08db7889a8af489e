/* Keeps a file's raw bytes and their LF-only form in step through each replacement. */
#include "mcp/tools/files/edit/document.h"

#include <uniconv.h>
#include <unistr.h>

#define WINDOWS_1252 "CP1252"

static enum document_encoding encoding_of(struct slice text)
{
	const uint8_t *bytes = (const uint8_t *)text.start;

	if (!u8_check(bytes, text.length))
		return ENCODING_UTF8;
	for (size_t i = 0; i < text.length; i++)
		if (bytes[i] > 127 && u8_mblen(bytes + i, text.length - i) > 1)
			return ENCODING_BROKEN_UTF8;
	return ENCODING_WINDOWS_1252;
}

static int flatten(struct slice text, bool cr_ends_lines, struct buffer *ret_flat)
{
	const char *end = slice_end(text);
	const char *from = text.start;
	char *to = ret_flat->bytes = malloc(text.length + 1);
	if (!to)
		return -ENOMEM;

	for (const char *cr; (cr = memchr(from, '\r', (size_t)(end - from))); from = cr + 1) {
		to = mempcpy(to, from, (size_t)(cr - from));
		if (cr + 1 == end || cr[1] != '\n')
			*to++ = cr_ends_lines ? '\n' : '\r';
	}
	to = mempcpy(to, from, (size_t)(end - from));
	*to = '\0';
	ret_flat->length = (size_t)(to - ret_flat->bytes);
	return 0;
}

int document_init(struct edit_document *document, struct buffer raw)
{
	*document = (struct edit_document){
		.raw = raw,
		.encoding = encoding_of(buffer_slice(&raw)),
		.cr_ends_lines =
			!memchr(raw.bytes, '\n', raw.length) && memchr(raw.bytes, '\r', raw.length),
	};
	return flatten(buffer_slice(&raw), document->cr_ends_lines, &document->flat);
}

void document_release(struct edit_document *document)
{
	buffer_release(&document->raw);
	buffer_release(&document->flat);
}

int document_import(const struct edit_document *document, const char *text, struct buffer *ret_flat)
{
	struct slice encoded = { text, strlen(text) };
	auto_free char *converted = NULL;

	if (document->encoding == ENCODING_WINDOWS_1252 && *text) {
		converted = u8_conv_to_encoding(WINDOWS_1252, iconveh_error, (const uint8_t *)text,
						strlen(text), NULL, NULL, &encoded.length);
		if (!converted)
			return errno == ENOMEM ? -ENOMEM : -EILSEQ;
		encoded.start = converted;
	}
	return flatten(encoded, document->cr_ends_lines, ret_flat);
}

void document_export(const struct edit_document *document, struct slice text, FILE *out)
{
	auto_free uint8_t *converted = NULL;
	size_t length = 0;

	if (document->encoding == ENCODING_WINDOWS_1252 && text.length)
		converted = u8_conv_from_encoding(WINDOWS_1252, iconveh_question_mark, text.start,
						  text.length, NULL, NULL, &length);
	if (converted)
		text = (struct slice){ (const char *)converted, length };

	for (const char *bad;
	     (bad = (const char *)u8_check((const uint8_t *)text.start, text.length));
	     text = slice_between(bad + 1, slice_end(text))) {
		slice_print(slice_between(text.start, bad), out);
		fputs("\uFFFD", out);
	}
	slice_print(text, out);
}

/* Where in the raw bytes one gets from FROM by COUNT flat ones. */
static const char *advance(const char *from, size_t count)
{
	for (const char *cr; (cr = memchr(from, '\r', count));) {
		count -= (size_t)(cr - from) + 1;
		from = cr + (cr[1] == '\n' ? 2 : 1);
	}
	return from + count;
}

static const char *ending_at(const struct edit_document *document, const char *newline)
{
	return newline > document->raw.bytes && newline[-1] == '\r' ? "\r\n" : "\n";
}

/* The ending of the line that PLACE is in or, if that has none, of the line before. */
static const char *ending_near(const struct edit_document *document, const char *place,
			       const char *fallback)
{
	const struct slice raw = buffer_slice(&document->raw);

	if (document->cr_ends_lines)
		return "\r";

	const char *newline = memchr(place, '\n', (size_t)(slice_end(raw) - place));
	if (!newline)
		newline = memrchr(raw.start, '\n', raw.length);
	return newline ? ending_at(document, newline) : fallback;
}

static int give_endings(const struct edit_document *document, struct slice replaced,
			struct slice flat, const char *ending, struct buffer *ret_raw)
{
	FILE *out = buffer_open(ret_raw);
	if (!out)
		return -ENOMEM;

	while (memchr(flat.start, '\n', flat.length)) {
		const char *newline = memchr(replaced.start, '\n', replaced.length);

		if (newline)
			ending = ending_at(document, newline);
		slice_take_line(&replaced);
		slice_print(slice_take_line(&flat), out);
		fputs(ending, out);
	}
	slice_print(flat, out);
	return buffer_close(out);
}

static int buffer_splice(struct buffer *buffer, struct slice old, struct slice new)
{
	const size_t offset = (size_t)(old.start - buffer->bytes);
	const size_t length = buffer->length - old.length + new.length;

	char *bytes = length > buffer->length ? realloc(buffer->bytes, length + 1) : buffer->bytes;
	if (!bytes)
		return -ENOMEM;

	memmove(bytes + offset + new.length, bytes + offset + old.length,
		buffer->length - offset - old.length + 1);
	memcpy(bytes + offset, new.start, new.length);
	*buffer = (struct buffer){ bytes, length };
	return 0;
}

static struct slice within(struct slice text, struct margins margins)
{
	return slice_between(text.start + margins.head, slice_end(text) - margins.tail);
}

int document_replace(struct edit_document *document, struct slice old, struct slice new,
		     const char *fallback)
{
	const struct margins same = slice_margins(old, new);
	auto_buffer struct buffer raw_new = { 0 };

	old = within(old, same);
	const char *start =
		advance(document->raw.bytes, (size_t)(old.start - document->flat.bytes));
	const struct slice raw_old = slice_between(start, advance(start, old.length));

	int r = give_endings(document, raw_old, within(new, same),
			     ending_near(document, start, fallback), &raw_new);
	if (r < 0)
		return r;
	r = buffer_splice(&document->raw, raw_old, buffer_slice(&raw_new));
	if (r < 0)
		return r;

	/* Made anew, since a stray CR may have come to stand before an LF. */
	free(take_ptr(&document->flat.bytes));
	return flatten(buffer_slice(&document->raw), document->cr_ends_lines, &document->flat);
}
