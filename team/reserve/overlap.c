/*
 * Whether two patterns match some one path. A pattern is a row of pieces twice over: components,
 * among which ** stands for any number, and within each of those characters, among which * does.
 * The same reasoning serves both:
 *
 * - If both rows have a star, each star can take whatever the other row has in its middle. So only
 *   the pieces before the first stars, and those after the last, have to agree.
 * - Otherwise the row without one is matched against the other as if it were a text.
 */
#include <fnmatch.h>

#include "shared/text/text.h"
#include "team/reserve/claim.h"

#define MAX_PIECES (NAME_MAX + 1)

struct piece {
	const char *text; /* NULL for a star */
	size_t length;
};

struct row {
	size_t count;
	bool has_star;
	struct piece pieces[MAX_PIECES];
};

typedef bool agreement(struct piece a, struct piece b);

static void add_piece(struct row *row, const char *text, size_t length)
{
	row->pieces[row->count++] = (struct piece){ text, length };
	row->has_star |= !text;
}

static bool ends_agree(const struct row *a, const struct row *b, agreement *agree)
{
	for (size_t i = 0; a->pieces[i].text && b->pieces[i].text; i++)
		if (!agree(a->pieces[i], b->pieces[i]))
			return false;
	for (size_t i = a->count - 1, j = b->count - 1; a->pieces[i].text && b->pieces[j].text;
	     i--, j--)
		if (!agree(a->pieces[i], b->pieces[j]))
			return false;
	return true;
}

/* On a mismatch only the latest star need take one piece more. */
static bool row_matches(const struct row *pattern, const struct row *fixed, agreement *agree)
{
	size_t after_star = 0;
	size_t star_end = 0;
	size_t at = 0;

	for (size_t i = 0; i < fixed->count;) {
		if (at < pattern->count && !pattern->pieces[at].text) {
			after_star = ++at;
			star_end = i;
		} else if (at < pattern->count && agree(pattern->pieces[at], fixed->pieces[i])) {
			at++;
			i++;
		} else if (after_star) {
			at = after_star;
			i = ++star_end;
		} else {
			return false;
		}
	}
	while (at < pattern->count && !pattern->pieces[at].text)
		at++;
	return at == pattern->count;
}

static bool rows_meet(const struct row *a, const struct row *b, agreement *agree)
{
	if (a->has_star && b->has_star)
		return ends_agree(a, b, agree);
	return a->has_star ? row_matches(a, b, agree) : row_matches(b, a, agree);
}

static bool is_literal(struct piece piece)
{
	return *piece.text != '?' && *piece.text != '[';
}

static bool admits(struct piece piece, char character)
{
	char text[MAX_PIECES];

	text_copy(text, piece.length + 1, piece.text);
	return fnmatch(text, (const char[]){ character, '\0' }, FNM_CASEFOLD) == 0;
}

static bool characters_agree(struct piece a, struct piece b)
{
	if (is_literal(a))
		return admits(b, a.text[a.length - 1]);
	if (is_literal(b))
		return admits(a, b.text[b.length - 1]);

	for (int character = 1; character <= UCHAR_MAX; character++)
		if (admits(a, (char)character) && admits(b, (char)character))
			return true;
	return false;
}

/* Of the piece that starts at TEXT; 0 where only fnmatch could tell. */
static size_t piece_length(const char *text)
{
	if (*text == '\\')
		return text[1] ? 2 : 0;
	if (*text != '[')
		return 1;

	const char *first = text + (text[1] == '!' || text[1] == '^' ? 2 : 1);
	const char *end = first + strcspn(first, "[]\\");
	return *end == ']' && end > first && end - text < NAME_MAX ? (size_t)(end - text) + 1 : 0;
}

/* What cannot be taken apart counts as a star. */
static void split_name(const char *text, struct row *ret_row)
{
	ret_row->count = 0;
	ret_row->has_star = false;
	for (size_t length; *text; text += length) {
		length = ret_row->count < MAX_PIECES - 1 ? piece_length(text) : 0;
		add_piece(ret_row, length && *text != '*' ? text : NULL, length);
		if (!length)
			return;
	}
}

static bool names_agree(struct piece a, struct piece b)
{
	struct row rows[2];

	if (!strpbrk(a.text, "*?[\\"))
		return fnmatch(b.text, a.text, FNM_CASEFOLD) == 0;
	if (!strpbrk(b.text, "*?[\\"))
		return fnmatch(a.text, b.text, FNM_CASEFOLD) == 0;

	split_name(a.text, &rows[0]);
	split_name(b.text, &rows[1]);
	return rows_meet(&rows[0], &rows[1], characters_agree);
}

static void split_path(const struct glob *glob, bool is_whole, struct row *ret_row)
{
	ret_row->count = 0;
	ret_row->has_star = false;
	for (unsigned i = 0; i < glob->part_count; i++)
		add_piece(ret_row, text_equal(glob->parts[i], "**") ? NULL : glob->parts[i], 0);
	if (is_whole)
		add_piece(ret_row, NULL, 0);
}

bool claims_overlap(const struct claim *a, const struct claim *b)
{
	struct row rows[2];

	for (unsigned i = 0; i < a->reading_count; i++) {
		split_path(&a->readings[i], a->is_whole, &rows[0]);
		for (unsigned j = 0; j < b->reading_count; j++) {
			split_path(&b->readings[j], b->is_whole, &rows[1]);
			if (rows_meet(&rows[0], &rows[1], names_agree))
				return true;
		}
	}
	return false;
}
