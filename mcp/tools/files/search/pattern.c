/* Compiles a query for PCRE2, and matches lines within a bound on work. */
#include "mcp/tools/files/search/pattern.h"

#include <ctype.h>
#include <string.h>
#include <unistr.h>

#include "shared/base/clock.h"
#include "shared/json/json.h"
#include "shared/text/text.h"

#define MATCH_LIMIT 10000000
#define MAX_STACK_BYTES (16 * MIB)

/* PCRE2's limit is for each place at which a match may start, so a long line has a clock too. */
#define STARTS_AT_ONCE 2048
#define MAX_LINE_NS (2 * NS_PER_SECOND)

#define AS_TEXT (PCRE2_UTF | PCRE2_MATCH_INVALID_UTF)

/* A newline parts two alternatives. RET_REGEX takes twice the bytes. */
static void quote(const char *text, char *ret_regex)
{
	for (; *text; text++) {
		if (ispunct((unsigned char)*text))
			*ret_regex++ = '\\';
		*ret_regex++ = (char)(*text == '\n' ? '|' : *text);
	}
	*ret_regex = '\0';
}

/* Whether a regex asks for a line break, other than in a set such as [^\n]. */
static bool has_break_escape(const char *regex)
{
	bool in_set = false;

	for (; *regex; regex++) {
		if (in_set && text_after(regex, "[:") && strstr(regex, ":]"))
			regex = strstr(regex, ":]") + 1;
		else if (*regex == '[' || *regex == ']')
			in_set = *regex == '[';
		else if (*regex == '\\' && regex[1] && *++regex == 'n' && !in_set)
			return true;
	}
	return false;
}

static int check_text(const char *text, enum pattern_flags flags, struct error *error)
{
	if (strlen(text) > PATTERN_MAX_BYTES)
		return error_set(error, -EINVAL, "it is longer than %d bytes", PATTERN_MAX_BYTES);
	if (json_has_nul(text))
		return error_set(error, -EINVAL,
				 "it holds a NUL character, and binary files are not searched");
	if (strchr(text, '\n') || ((flags & PATTERN_REGEX) && has_break_escape(text)))
		return error_set(error, -EINVAL,
				 "it holds a line break, and a match lies within one line");
	return 0;
}

static int compile(const char *regex, uint32_t options, pcre2_code **ret_code, struct error *error)
{
	PCRE2_UCHAR message[256];
	PCRE2_SIZE offset;
	int code;

	*ret_code = pcre2_compile((PCRE2_SPTR)regex, PCRE2_ZERO_TERMINATED, options, &code, &offset,
				  NULL);
	if (!*ret_code) {
		pcre2_get_error_message(code, message, sizeof(message));
		return error_set(error, -EINVAL, "%s, at byte %zu", (const char *)message, offset);
	}

	/* Where a system forbids this, matching is only slower. */
	pcre2_jit_compile(*ret_code, PCRE2_JIT_COMPLETE);
	return 0;
}

static int prepare_matching(struct search_pattern *pattern)
{
	pattern->match = pcre2_match_data_create(1, NULL);
	pattern->context = pcre2_match_context_create(NULL);
	pattern->stack = pcre2_jit_stack_create(32 * KIB, MAX_STACK_BYTES, NULL);
	if (!pattern->match || !pattern->context)
		return -ENOMEM;

	pcre2_set_match_limit(pattern->context, MATCH_LIMIT);
	pcre2_set_heap_limit(pattern->context, MAX_STACK_BYTES / KIB);
	pcre2_jit_stack_assign(pattern->context, NULL, pattern->stack);
	return 0;
}

int pattern_compile(struct search_pattern *pattern, const char *text, enum pattern_flags flags,
		    struct error *error)
{
	const uint32_t caseless = flags & PATTERN_EXACT_CASE ? 0 : PCRE2_CASELESS;
	char quoted[2 * PATTERN_MAX_BYTES + 1];

	int r = check_text(text, flags, error);
	if (r < 0)
		return r;

	if (!(flags & PATTERN_REGEX)) {
		quote(text, quoted);
		text = quoted;
	}
	r = compile(text,
		    AS_TEXT | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C | PCRE2_USE_OFFSET_LIMIT |
			    caseless,
		    &pattern->code, error);
	if (r < 0)
		return r;

	required_literals_of_regex(text, &pattern->required_literals);
	if (pattern->required_literals.count > 0) {
		/* A regex can turn to ignoring case on its own. */
		quote(pattern->required_literals.clauses[0], quoted);
		r = compile(quoted, AS_TEXT | (flags & PATTERN_REGEX ? PCRE2_CASELESS : caseless),
			    &pattern->finder, error);
	}
	if (r < 0)
		return r;
	return prepare_matching(pattern);
}

const char *pattern_skip(const struct search_pattern *pattern, const char *text, const char *end)
{
	if (!pattern->finder)
		return text;

	const int r = pcre2_match(pattern->finder, (PCRE2_SPTR)text, (size_t)(end - text), 0, 0,
				  pattern->match, NULL);
	if (r == PCRE2_ERROR_NOMATCH)
		return end;
	return r < 0 ? text : text + pcre2_get_ovector_pointer(pattern->match)[0];
}

/*
 * Where to start next. That is also after any byte that is not UTF-8: PCRE2 tries a pattern that
 * opens with .* only where it is told to start, and .* cannot cross such a byte.
 */
static size_t next_start(const char *line, size_t length, size_t start)
{
	const size_t reach = MIN(start + STARTS_AT_ONCE, length);
	size_t at = start;

	while (at < reach) {
		ucs4_t character;

		if ((unsigned char)line[at] < 0x80) {
			at++;
			continue;
		}

		const int size = u8_mbtoucr(&character, (const uint8_t *)line + at, length - at);
		if (size < 0)
			return at + 1;
		at += (size_t)size;
	}
	return at;
}

int pattern_match(const struct search_pattern *pattern, const char *line, size_t length,
		  size_t *ret_offset)
{
	int64_t deadline_ns = 0;

	for (size_t first = 0;;) {
		const size_t last = next_start(line, length, first);

		pcre2_set_offset_limit(pattern->context, last < length ? last : PCRE2_UNSET);

		const int r = pcre2_match(pattern->code, (PCRE2_SPTR)line, length, first, 0,
					  pattern->match, pattern->context);
		if (r >= 0) {
			*ret_offset = MIN(pcre2_get_ovector_pointer(pattern->match)[0], length);
			return 1;
		}
		if (r == PCRE2_ERROR_NOMATCH && last == length)
			return 0;

		const int64_t now_ns = clock_monotonic_ns();
		if (!deadline_ns)
			deadline_ns = now_ns + MAX_LINE_NS;
		if (r != PCRE2_ERROR_NOMATCH || now_ns > deadline_ns)
			return -ETIME;
		first = last;
	}
}

void pattern_release(struct search_pattern *pattern)
{
	pcre2_code_free(pattern->code);
	pcre2_code_free(pattern->finder);
	pcre2_match_data_free(pattern->match);
	pcre2_match_context_free(pattern->context);
	pcre2_jit_stack_free(pattern->stack);
}
