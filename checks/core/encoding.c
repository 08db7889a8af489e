#include "checks/core/encoding.h"

#include <ctype.h>
#include <iconv.h>

#include "shared/base/scope.h"
#include "shared/text/encoding.h"
#include "shared/text/text.h"

#define MAX_GROWTH 4 /* bytes for a byte, between any two character sets */

/* How Python's names begin, where iconv's differ. Emacs adds endings such as -unix. */
static const struct {
	const char *python;
	const char *charset;
} spellings[] = {
	{ "utf-8", "" },
	{ "utf8", "" },
	{ "latin-1", "LATIN1" },
	{ "iso-latin-1", "LATIN1" },
	{ "latin-9", "LATIN-9" },
	{ "mac-roman", "MACINTOSH" },
	{ "macroman", "MACINTOSH" },
	{ "shift-jis", "CP932" },
};

static void respell_for_iconv(struct encoding *encoding)
{
	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		const char *rest = text_after(encoding->charset, spellings[i].python);

		if (rest && (!*rest || *rest == '-')) {
			text_copy(encoding->charset, sizeof(encoding->charset),
				  spellings[i].charset);
			return;
		}
	}
}

static void name_charset(const char *name, const char *end, struct encoding *encoding)
{
	char *charset = encoding->charset;

	for (size_t i = 0; name + i < end && i + 1 < sizeof(encoding->charset); i++) {
		const unsigned char letter = name[i] == '_' ? '-' : name[i];

		if (!isalnum(letter) && letter != '-' && letter != '.')
			break;
		charset[i] = (char)tolower(letter);
	}
	respell_for_iconv(encoding);
}

static const char *skip(const char *at, const char *end, const char *set, bool is_in_set)
{
	while (at < end && (*at && strchr(set, *at)) == is_in_set)
		at++;
	return at;
}

/* PEP 263: a comment on one of the first two lines, with no code before it. */
static struct encoding read_coding_line(const char *at, const char *end)
{
	static const char word[] = "coding";
	struct encoding encoding = { 0 };

	for (int line = 0; line < 2 && at < end; line++) {
		const char *line_end = skip(at, end, "\r\n", false);

		at = skip(at, line_end, " \t\f", true);
		if (at < line_end && *at != '#')
			break;
		while ((at = memmem(at, line_end - at, word, strlen(word)))) {
			at += strlen(word);
			if (at < line_end && (*at == ':' || *at == '=')) {
				name_charset(skip(at + 1, line_end, " \t", true), line_end,
					     &encoding);
				return encoding;
			}
		}
		at = line_end + (end - line_end > 1 && memcmp(line_end, "\r\n", 2) == 0);
		at += at < end;
	}
	return encoding;
}

struct encoding encoding_detect(const char *saved, size_t length, enum language language)
{
	const struct bom *bom = bom_find(saved, length, 16);
	struct encoding encoding = { .bom_length = bom ? bom->length : 0 };

	if (!bom && language == LANGUAGE_PYTHON)
		return read_coding_line(saved, saved + length);
	if (bom && bom->unit_bits > 8)
		text_copy(encoding.charset, sizeof(encoding.charset), bom->charset);
	return encoding;
}

static int transcode(const char *to, const char *from, const char *input, size_t length,
		     struct bytes *output)
{
	iconv_t converter = iconv_open(to, from);
	if ((intptr_t)converter == -1)
		return last_error();

	char *in = (char *)input;
	char *out = output->data;
	size_t room = length * MAX_GROWTH;
	const int r = iconv(converter, &in, &length, &out, &room) == (size_t)-1 ? -EILSEQ : 0;

	iconv_close(converter);
	output->length = out - output->data;
	return r;
}

static int convert(const char *charset, bool decodes, const char *input, size_t length,
		   struct bytes *ret_output, struct error *error)
{
	auto_free char *data = malloc(length * (*charset ? MAX_GROWTH : 1) + 1);
	struct bytes output = { data, length };
	int r = 0;

	if (!data)
		return error_wrap(error, -ENOMEM, "cannot hold the text");
	if (!*charset)
		memcpy(data, input, length);
	else if (decodes)
		r = transcode("UTF-8", charset, input, length, &output);
	else
		r = transcode(charset, "UTF-8", input, length, &output);

	if (r == -EILSEQ)
		return error_set(error, -EBADMSG, "it is not in %s, as it says; save it as UTF-8",
				 charset);
	if (r < 0)
		return error_set(error, -EBADMSG, "its encoding, %s, is unknown; save it as UTF-8",
				 charset);

	data[output.length] = '\0';
	*ret_output = (struct bytes){ take_ptr(&data), output.length };
	return 0;
}

int encoding_decode(const struct encoding *encoding, const char *saved, size_t length,
		    struct bytes *ret_text, struct error *error)
{
	return convert(encoding->charset, true, saved + encoding->bom_length,
		       length - encoding->bom_length, ret_text, error);
}

int encoding_encode(const struct encoding *encoding, const char *text, size_t length,
		    struct bytes *ret_saved, struct error *error)
{
	return convert(encoding->charset, false, text, length, ret_saved, error);
}
