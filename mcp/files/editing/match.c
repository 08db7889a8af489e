#include "mcp/files/editing/match.h"

#include <ctype.h>
#include <stdint.h>

#include "mcp/files/editing/buffer.h"
#include "shared/base/macros.h"

#define MIN_LIKENESS 0.25

void match_exactly(struct slice content, struct slice old, struct matches *ret_matches)
{
	const char *end = slice_end(content);
	const char *counted = content.start;
	const char *found;
	size_t line = 0;

	*ret_matches = (struct matches){ 0 };
	for (const char *from = content.start; ret_matches->count <= MATCHES_LISTED;
	     from = found + 1) {
		found = memmem(from, (size_t)(end - from), old.start, old.length);
		if (!found)
			return;
		if (!ret_matches->count)
			ret_matches->first = (struct slice){ found, old.length };
		line += slice_count_newlines(slice_between(counted, found));
		counted = found;
		ret_matches->lines[ret_matches->count++] = line;
	}
}

/* Each line trimmed, and between two LFs: so that whole lines match where the bytes do. */
static int trim_lines(struct slice text, struct buffer *ret_trimmed)
{
	char *to = ret_trimmed->bytes = malloc(text.length + sizeof("\n\n"));
	if (!to)
		return -ENOMEM;

	for (*to++ = '\n'; text.length; *to++ = '\n') {
		const struct slice body = slice_trim(slice_take_line(&text));

		to = mempcpy(to, body.start, body.length);
	}
	*to = '\0';
	ret_trimmed->length = (size_t)(to - ret_trimmed->bytes);
	return 0;
}

static size_t count_lines(struct slice text)
{
	return slice_count_newlines(text) + !slice_ends_line(text);
}

int match_loosely(struct slice content, struct slice old, struct matches *ret_matches)
{
	auto_buffer struct buffer haystack = { 0 };
	auto_buffer struct buffer needle = { 0 };

	const int r = trim_lines(content, &haystack) ?: trim_lines(old, &needle);
	if (r != 0)
		return r;

	match_exactly(buffer_slice(&haystack), buffer_slice(&needle), ret_matches);
	if (ret_matches->count) {
		const struct slice from = slice_skip_lines(content, ret_matches->lines[0]);
		struct slice last = slice_skip_lines(from, count_lines(old) - 1);

		ret_matches->first = slice_between(from.start, slice_end(slice_take_line(&last)));
	}
	return 0;
}

/* Runs of three characters, white space and case aside, by a hash of 16 bits. */
struct trigrams {
	bool has[UINT16_MAX + 1];
};

struct tally {
	int64_t all;
	int64_t known;
};

static struct tally tally_line(struct trigrams *trigrams, struct slice line, bool learns)
{
	struct tally tally = { 0 };
	uint32_t recent = 0;

	for (size_t i = 0; i < line.length; i++) {
		const unsigned char byte = (unsigned char)line.start[i];

		if (isspace(byte))
			continue;
		recent = (recent << 8 | (uint32_t)tolower(byte)) & 0xffffff;

		bool *has = &trigrams->has[(recent * 2654435761U) >> 16];
		*has |= learns;
		tally.all++;
		tally.known += *has;
	}
	return tally;
}

bool match_nearest(struct slice content, struct slice old, size_t *ret_line)
{
	const size_t height = count_lines(old);
	struct trigrams trigrams = { 0 };
	struct slice behind = content;
	struct tally window = { 0 };
	double best = MIN_LIKENESS;
	int64_t wanted = 0;

	while (old.length)
		wanted += tally_line(&trigrams, slice_take_line(&old), true).all;

	for (size_t line = 0; content.length; line++) {
		const struct tally entering =
			tally_line(&trigrams, slice_take_line(&content), false);
		const struct tally leaving =
			line < height ? (struct tally){ 0 }
				      : tally_line(&trigrams, slice_take_line(&behind), false);

		window.all += entering.all - leaving.all;
		window.known += entering.known - leaving.known;

		/* Dice's coefficient. */
		const double likeness = 2.0 * (double)MIN(window.known, wanted) /
					(double)MAX(window.all + wanted, 1);
		if (likeness > best) {
			best = likeness;
			*ret_line = line < height ? 0 : line + 1 - height;
		}
	}
	return best > MIN_LIKENESS;
}
