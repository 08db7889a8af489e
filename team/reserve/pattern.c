/* Compiles reservations' patterns, and matches them against paths and against each other. */
#include "team/reserve/pattern.h"

#include <fnmatch.h>
#include <strings.h>
#include <uninorm.h>

#include "shared/base/scope.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

static void add_trigram(uint32_t hash, void *context)
{
	struct trigram_bits *bits = context;

	bits->words[hash >> 30] |= UINT64_C(1) << (hash >> 24 & 63);
}

static bool is_ascii(const char *text)
{
	while (*text && !(*text & 0x80))
		text++;
	return !*text;
}

/* TEXT with each accent joined to its letter: in BUFFER, or TEXT itself. */
static const char *compose(const char *text, char buffer[static PATH_MAX])
{
	if (is_ascii(text))
		return text;

	auto_free char *composed = (char *)u8_normalize(UNINORM_NFC, (const uint8_t *)text,
							strlen(text) + 1, NULL, &(size_t){ 0 });
	text_copy(buffer, PATH_MAX, composed ?: text);
	return buffer;
}

size_t path_pattern_stem_length(const char *source)
{
	const size_t plain = strcspn(source, "*?");
	const char *slash = memrchr(source, '/', plain);

	if (!source[plain])
		return plain;
	return slash ? (size_t)(slash - source) : 0;
}

static size_t length_through_git(const char *path)
{
	for (const char *at = path; (at = strstr(at, ".git")); at++) {
		const char *end = at + strlen(".git");

		if ((at == path || at[-1] == '/') && (!*end || *end == '/'))
			return (size_t)(end - path);
	}
	return 0;
}

static int add_glob(struct path_pattern *compiled, const char *text, struct error *error)
{
	const int r = glob_compile(&compiled->globs[compiled->glob_count], text,
				   GLOB_ANCHORED | GLOB_IGNORE_CASE | GLOB_AS_WRITTEN, error);

	compiled->glob_count += r == 0;
	return r;
}

static int add_literal_glob(struct path_pattern *compiled, const char *text, struct error *error)
{
	char escaped[2 * PATH_MAX];
	char *end = escaped;

	for (; *text; text++) {
		if (*text == '[' || *text == '\\')
			*end++ = '\\';
		*end++ = *text;
	}
	*end = '\0';
	return add_glob(compiled, escaped, error);
}

int path_pattern_compile(struct path_pattern *ret_compiled, const char *source, struct error *error)
{
	char composed[PATH_MAX];
	char text[PATH_MAX];

	text_copy(text, sizeof(text), compose(source, composed));
	*ret_compiled =
		(struct path_pattern){ .stem = strndup(text, path_pattern_stem_length(text)),
				       .spells_git = length_through_git(text) };
	if (!ret_compiled->stem)
		return error_wrap(error, -ENOMEM, "cannot compile it");

	while (text_equal(path_name(text), "**")) {
		path_pop(text);
		ret_compiled->is_whole = true;
	}

	int r = add_glob(ret_compiled, *text ? text : "*", error);
	if (r == 0 && strpbrk(text, "[\\"))
		r = add_literal_glob(ret_compiled, text, error);
	if (r < 0) {
		path_pattern_release(ret_compiled);
		return r;
	}

	/* The second glob holds all that the first does. */
	glob_each_trigram(&ret_compiled->globs[0], add_trigram, &ret_compiled->needed);
	return 0;
}

void path_pattern_release(struct path_pattern *compiled)
{
	while (compiled->glob_count)
		glob_release(&compiled->globs[--compiled->glob_count]);
	free(take_ptr(&compiled->stem));
}

void prepared_path_init(struct prepared_path *ret_prepared, const char *path)
{
	ret_prepared->path = compose(path, ret_prepared->composed);
	ret_prepared->name_bytes = glob_bytes_of(path_name(ret_prepared->path));
	ret_prepared->git_length = length_through_git(ret_prepared->path);
	ret_prepared->trigrams = (struct trigram_bits){ 0 };
	for (const char *at = ret_prepared->path; at[0] && at[1] && at[2]; at++)
		add_trigram(glob_trigram(at), &ret_prepared->trigrams);
}

static bool glob_covers_path(const struct glob *glob, bool is_whole,
			     const struct prepared_path *prepared)
{
	if (is_whole)
		return glob_covers(glob, prepared->path);
	return glob_is_possible(glob, prepared->name_bytes) &&
	       glob_matches(glob, prepared->path, false);
}

static bool covers_git_folder(const struct path_pattern *compiled,
			      const struct prepared_path *prepared)
{
	char folder[PATH_MAX];

	text_copy(folder, prepared->git_length + 1, prepared->path);
	for (unsigned i = 0; compiled->is_whole && i < compiled->glob_count; i++)
		if (glob_covers(&compiled->globs[i], folder))
			return true;
	return false;
}

bool path_pattern_covers(const struct path_pattern *compiled, const struct prepared_path *prepared)
{
	if (!path_pattern_is_possible(compiled, prepared))
		return false;
	if (prepared->git_length && prepared->path[prepared->git_length] && !compiled->spells_git)
		return covers_git_folder(compiled, prepared);
	for (unsigned i = 0; i < compiled->glob_count; i++)
		if (glob_covers_path(&compiled->globs[i], compiled->is_whole, prepared))
			return true;
	return false;
}

bool path_pattern_leads_through(const struct path_pattern *compiled,
				const struct prepared_path *folder)
{
	if (folder->git_length && !compiled->spells_git)
		return covers_git_folder(compiled, folder);
	for (unsigned i = 0; i < compiled->glob_count; i++)
		if (glob_leads_through(&compiled->globs[i], folder->path))
			return true;
	return compiled->is_whole && path_pattern_covers(compiled, folder);
}

bool path_pattern_rests_on(const struct path_pattern *compiled,
			   const struct prepared_path *prepared)
{
	const size_t length = strlen(prepared->path);

	return strncasecmp(compiled->stem, prepared->path, length) == 0 &&
	       (!compiled->stem[length] || compiled->stem[length] == '/');
}

int path_patterns_compile(struct path_patterns *patterns, const struct reservations *reservations)
{
	struct error ignored;

	path_patterns_release(patterns);
	patterns->items = calloc(reservations->count + 1, sizeof(*patterns->items));
	if (!patterns->items)
		return -ENOMEM;

	for (; patterns->count < reservations->count; patterns->count++) {
		const int r = path_pattern_compile(&patterns->items[patterns->count],
						   reservations->items[patterns->count].pattern,
						   &ignored);
		if (r < 0)
			return r;
	}
	return 0;
}

void path_patterns_release(struct path_patterns *patterns)
{
	while (patterns->count)
		path_pattern_release(&patterns->items[--patterns->count]);
	free(take_ptr(&patterns->items));
}

static const struct rule *hiding_rule(struct policy *policy, const char *path)
{
	const struct subject subject = policy_subject(policy, path, true, NULL);
	const struct rule *rule = policy_judge(policy, &subject).rule;

	return rule_protection(rule) == PROTECTION_HIDDEN ? rule : NULL;
}

const struct rule *pattern_hiding_rule(struct policy *policy, const char *pattern)
{
	char stem[PATH_MAX];

	text_copy(stem, MIN(path_pattern_stem_length(pattern) + 1, sizeof(stem)), pattern);
	return hiding_rule(policy, stem);
}

bool reservation_names_hidden_path(struct policy *policy, const struct reservation *reservation)
{
	const struct rule *rule = hiding_rule(policy, reservation->pattern);

	/* Taken as a name, any wildcard lies outside the allowed subdirectories. */
	return rule && (rule->kind != RULE_SUBDIRECTORIES ||
			pattern_hiding_rule(policy, reservation->pattern));
}

/*
 * Whether two patterns match some one path. A pattern is a row of pieces twice over: components,
 * among which ** stands for any number, and within each of those characters, among which * does.
 * The same reasoning serves both:
 *
 * - If both rows have a star, each star can take whatever the other row has in its middle. So only
 *   the pieces before the first stars, and those after the last, have to agree.
 * - Otherwise the row without one is matched against the other as if it were a text.
 */

#define MAX_PIECES (NAME_MAX + 1)

struct pattern_piece {
	const char *text; /* NULL for a star */
	size_t length;
};

struct piece_row {
	size_t count;
	bool has_star;
	struct pattern_piece pieces[MAX_PIECES];
};

typedef bool agreement(struct pattern_piece a, struct pattern_piece b);

static void add_piece(struct piece_row *row, const char *text, size_t length)
{
	row->pieces[row->count++] = (struct pattern_piece){ text, length };
	row->has_star |= !text;
}

static bool ends_agree(const struct piece_row *a, const struct piece_row *b, agreement *agree)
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
static bool row_matches(const struct piece_row *pattern, const struct piece_row *fixed,
			agreement *agree)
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

static bool rows_meet(const struct piece_row *a, const struct piece_row *b, agreement *agree)
{
	if (a->has_star && b->has_star)
		return ends_agree(a, b, agree);
	return a->has_star ? row_matches(a, b, agree) : row_matches(b, a, agree);
}

static bool is_literal(struct pattern_piece piece)
{
	return *piece.text != '?' && *piece.text != '[';
}

static bool admits(struct pattern_piece piece, char character)
{
	char text[MAX_PIECES];

	text_copy(text, piece.length + 1, piece.text);
	return fnmatch(text, (const char[]){ character, '\0' }, FNM_CASEFOLD) == 0;
}

static bool characters_agree(struct pattern_piece a, struct pattern_piece b)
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
static void split_name(const char *text, struct piece_row *ret_row)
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

static bool names_agree(struct pattern_piece a, struct pattern_piece b)
{
	struct piece_row rows[2];

	if (!strpbrk(a.text, "*?[\\"))
		return fnmatch(b.text, a.text, FNM_CASEFOLD) == 0;
	if (!strpbrk(b.text, "*?[\\"))
		return fnmatch(a.text, b.text, FNM_CASEFOLD) == 0;

	split_name(a.text, &rows[0]);
	split_name(b.text, &rows[1]);
	return rows_meet(&rows[0], &rows[1], characters_agree);
}

static void split_path(const struct glob *glob, bool is_whole, struct piece_row *ret_row)
{
	ret_row->count = 0;
	ret_row->has_star = false;
	for (unsigned i = 0; i < glob->part_count; i++)
		add_piece(ret_row, text_equal(glob->parts[i], "**") ? NULL : glob->parts[i], 0);
	if (is_whole)
		add_piece(ret_row, NULL, 0);
}

bool path_patterns_overlap(const struct path_pattern *a, const struct path_pattern *b)
{
	struct piece_row rows[2];

	for (unsigned i = 0; i < a->glob_count; i++) {
		split_path(&a->globs[i], a->is_whole, &rows[0]);
		for (unsigned j = 0; j < b->glob_count; j++) {
			split_path(&b->globs[j], b->is_whole, &rows[1]);
			if (rows_meet(&rows[0], &rows[1], names_agree))
				return true;
		}
	}
	return false;
}
