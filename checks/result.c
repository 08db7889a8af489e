/* The result of checking one file, and hiding secrets in its messages. */
#include "checks/result.h"

#include <assert.h>

#include "shared/base/tree.h"
#include "shared/text/text.h"

int check_result_add_not_run(struct check_result *result, const char *checker, const char *program,
			     const char *reason)
{
	struct error escaped;
	char *copy = strdup(text_escape(reason, escaped.message, sizeof(escaped.message)));

	assert(result->not_run_count < COUNT_OF(result->not_run));
	if (!copy)
		return -ENOMEM;
	result->not_run[result->not_run_count++] = (struct not_run){ checker, program, copy };
	return 0;
}

int check_result_extend(struct check_result *result, const struct check_result *more)
{
	result->has_syntax_error |= more->has_syntax_error;
	for (size_t i = 0; i < CHECKER_COUNT; i++)
		result->has_run[i] |= more->has_run[i];

	for (size_t i = 0; i < more->not_run_count; i++) {
		struct not_run copy = more->not_run[i];

		assert(result->not_run_count < COUNT_OF(result->not_run));
		copy.reason = strdup(copy.reason);
		if (!copy.reason)
			return -ENOMEM;
		result->not_run[result->not_run_count++] = copy;
	}
	return findings_extend(&result->findings, &more->findings);
}

void check_result_clear(struct check_result *result)
{
	findings_clear(&result->findings);
	for (size_t i = 0; i < result->not_run_count; i++)
		free(result->not_run[i].reason);
	*result = (struct check_result){ 0 };
}

/* A stretch of a secret that is this long is hidden, and so is a whole secret that is shorter. */
#define PIECE_BYTES 8
#define MASK "***"

struct secret_pieces {
	struct slice *items; /* sorted */
	size_t count;
};

static int compare_pieces(const void *left, const void *right)
{
	const struct slice *a = left;
	const struct slice *b = right;

	return TREE_COMPARE(a->length, b->length) ?: memcmp(a->start, b->start, a->length);
}

static int cut_into_pieces(const struct secrets *secrets, struct secret_pieces *ret_pieces)
{
	size_t most = 1;

	for (size_t i = 0; i < secrets->count; i++)
		most += secrets->items[i].end - secrets->items[i].start;
	ret_pieces->items = calloc(most, sizeof(*ret_pieces->items));
	if (!ret_pieces->items)
		return -ENOMEM;

	for (size_t i = 0; i < secrets->count; i++) {
		const struct secret *secret = &secrets->items[i];
		const size_t length = MIN(secret->end - secret->start, PIECE_BYTES);

		for (size_t at = secret->start; at + length <= secret->end; at++)
			ret_pieces->items[ret_pieces->count++] =
				(struct slice){ secrets->text + at, length };
	}
	qsort(ret_pieces->items, ret_pieces->count, sizeof(struct slice), compare_pieces);
	return 0;
}

static size_t piece_at(const struct secret_pieces *pieces, const char *text)
{
	const size_t shortest = pieces->count ? pieces->items[0].length : PIECE_BYTES + 1;

	for (size_t length = strnlen(text, PIECE_BYTES); length >= shortest; length--)
		if (bsearch(&(struct slice){ text, length }, pieces->items, pieces->count,
			    sizeof(struct slice), compare_pieces))
			return length;
	return 0;
}

/* In place, since no secret is shorter than the mask. Whole characters go. */
static int redact_text(const struct secret_pieces *pieces, char *text)
{
	auto_secrets struct secrets own = { 0 };
	size_t next_own = 0;
	size_t hidden_to = 0;
	size_t out = 0;

	if (!text)
		return 0;

	const size_t length = strlen(text);
	auto_free char *given = strdup(text);
	if (!given || secrets_find("", given, length, &own) < 0)
		return -ENOMEM;

	for (size_t at = 0; at < length; at++) {
		size_t end = at + piece_at(pieces, given + at);

		if (next_own < own.count && own.items[next_own].start == at) {
			end = MAX(end, own.items[next_own].end);
			next_own++;
		}
		if (end > at && (given[at] & 0xc0) != 0x80) {
			if (at > hidden_to || !hidden_to)
				out = (size_t)(stpcpy(text + out, MASK) - text);
			hidden_to = MAX(hidden_to, end);
			while ((given[hidden_to] & 0xc0) == 0x80)
				hidden_to++;
		}
		if (at >= hidden_to)
			text[out++] = given[at];
	}
	text[out] = '\0';
	return 0;
}

static void pieces_release(struct secret_pieces *pieces)
{
	free(pieces->items);
}

static int redact_finding(const struct secret_pieces *pieces, struct finding *finding)
{
	const int r = redact_text(pieces, finding->message);
	if (r < 0)
		return r;
	return redact_text(pieces, finding->suggestion);
}

static bool may_quote(const struct finding *finding)
{
	return !text_equal(finding->rule, check_rules[RULE_NO_HARDCODED_SECRETS].name);
}

int check_result_redact(const struct secrets *secrets, struct check_result *result)
{
	scoped(pieces_release) struct secret_pieces pieces = { 0 };
	struct findings *findings = &result->findings;
	bool has_work = result->not_run_count > 0;

	for (size_t i = 0; !has_work && i < findings->count; i++)
		has_work = may_quote(&findings->items[i]);
	if (!has_work)
		return 0;

	int r = cut_into_pieces(secrets, &pieces);
	for (size_t i = 0; r == 0 && i < result->not_run_count; i++)
		r = redact_text(&pieces, result->not_run[i].reason);
	for (size_t i = 0; r == 0 && i < findings->count; i++) {
		struct finding *finding = &findings->items[i];

		/* Only a program can know what another file holds. */
		if (may_quote(finding) && (pieces.count || finding->is_from_program))
			r = redact_finding(&pieces, finding);
	}
	return r;
}
