#include "checks/core/respell/respell.h"

#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "checks/core/respell/annotations.h"
#include "checks/core/respell/brackets.h"
#include "shared/base/macros.h"
#include "shared/base/scope.h"

#define PYTHON LANGUAGE_BIT(LANGUAGE_PYTHON)
#define TS LANGUAGE_BIT(LANGUAGE_TYPESCRIPT)
#define TSX LANGUAGE_BIT(LANGUAGE_TSX)
#define TYPED (TS | TSX)
#define MARKUP (LANGUAGE_BIT(LANGUAGE_JAVASCRIPT) | TSX)
#define SCRIPTS (TYPED | MARKUP)

/* clang-format off */
#define WORD(choices) "(?<![\\w$.#])(?:" choices ")(?![\\w$])"
#define THEN_NAME "(?=\\h++(?!" WORD("as|extends|from|in|instanceof|is|of|satisfies") ")[\\w$#])"
#define MODULE "(?:\"[^\"'\\n]*+\"|'[^\"'\\n]*+')"
#define IMPORT_CALL "import\\(\\s*+" MODULE "(?:,\\s*+\\{[^()]*+)?\\s*+\\)"
#define ANGLES(inner) "<(?:=>|\\$(?!\\{)|[^<>`$]" inner ")*+>"
#define SAFE(languages, spelling, pattern) { languages, RESPELLING_SAFE, spelling, pattern }
#define BOLD(languages, spelling, pattern) { languages, RESPELLING_BOLD, spelling, pattern }

/*
 * A match gives way to the spelling and then to blanks; its line ends stay. The patterns know
 * nothing of strings and comments, so none takes a lone quote, or a template's substitution. No
 * repeat can pass the start of another match, unless it is bounded, which keeps them linear.
 */
static const struct row {
	unsigned languages;
	enum respelling respelling;
	const char *spelling; /* NULL for a name of the same length */
	const char *pattern;
} rows[] = {
	/* t"{a}" */
	SAFE(PYTHON, "f", "(?i)(?<![\\w\"'\\\\%])r?\\Kt(?=r?[\"'])"),
	/* f"{a:=^9}", f"{a:=+9,.2f}" */
	SAFE(PYTHON, "_", ":\\K=(?=[<>^]|[-+#\\d,._]*+[a-z%]?\\})"),
	/* except A, B, C: */
	SAFE(PYTHON, "|", "(?:^\\h*+except\\b\\*?|\\G(?!\\A))[\\w.\\h]++\\K,"),
	/* a = *(b), c */
	SAFE(PYTHON, "", "(?:[=,]|return|yield|in) \\K\\*(?=[(\\[\"'])"),
	/* b'\N' */
	SAFE(PYTHON, NULL, "\\\\\\K[NUu](?=[\"'])"),
	/* A comment after a decorator, and further left. */
	BOLD(PYTHON, "", "^\\h++@.*+\\n\\K(?:\\h*+#.*+\\n)++"),

	/* <a href="?b&c">R&D</a> */
	SAFE(MARKUP, "|", "(?<!&)&(?!&)"),
	BOLD(MARKUP, "==", "&&(?!=)"),
	/* String.raw`C:\users` */
	SAFE(SCRIPTS, NULL, "\\\\\\K(?:u(?![[:xdigit:]]{4}|\\{)|x(?![[:xdigit:]]{2}))"),
	/* await using a = b */
	SAFE(SCRIPTS, "const", WORD("(?:await\\h++)?using") THEN_NAME),
	SAFE(TYPED, NULL, WORD("using")),
	/* export * from "a" with { type: "json" } */
	SAFE(SCRIPTS, "", "from\\h*+" MODULE "\\h*+\\K(?:with|assert)\\h*+\\{[^{}]*+\\}"),
	/* import defer * as a, export type * from, export import a = require() */
	SAFE(SCRIPTS, "",
	     WORD("import|export") "\\h++\\K(?:(?:defer|type)(?=\\h*+\\*)|source" THEN_NAME ")"),
	SAFE(TYPED, "", WORD("export") "(?=\\h++import\\h)"),
	/* static accessor a, abstract override readonly b, static [c: string]: D */
	SAFE(SCRIPTS, "", WORD("accessor") THEN_NAME),
	SAFE(TYPED, "", "(?:abstract|static)\\h++\\K(?:override|declare)" THEN_NAME),
	SAFE(TYPED, "", WORD("static") "(?=\\h++(?:readonly\\h++)?\\[\\w++:)"),
	/* interface A<in out T> */
	SAFE(TYPED, "", "(?:[<,]|\\*/|const)\\s*+\\K" WORD("in") THEN_NAME),
	SAFE(TYPED, "", WORD("out") THEN_NAME),
	/* export default function (): A; */
	SAFE(TYPED, "function _",
	     "export\\h++\\Kdefault\\h++(?:async\\h++)?function(?=\\h*+[(<])"),
	/* import("a").B<C>, f<typeof import("a")>() */
	SAFE(TYPED, "_",
	     "typeof\\h++\\K" IMPORT_CALL "|\\b" IMPORT_CALL "(?=\\.(?!then|catch|finally))"),
	/* global { }, within a module's declaration */
	SAFE(TYPED, "", "^\\h*+\\Kglobal(?=\\h*+\\{)"),
	/* sql<Row[]>`...` */
	SAFE(TYPED, "", "(?<=[\\w$)])" ANGLES("|" ANGLES("|" ANGLES("|" ANGLES("")))) "(?=`)"),
	/* <T>(a: T): B, after a member that no semicolon ends */
	BOLD(TS, "", "^\\h*+\\K<[\\w$].{0,300}?>(?=\\()"),
	/* [symbol: string], { abstract: A }, and a line that starts with in: or in_a */
	SAFE(TYPED, NULL,
	     "(?:^|[\\[{,;])\\h*+\\K"
	     "(?:abstract|accessor|any|boolean|number|object|string|symbol|unknown)(?=\\??:|\\h=)"),
	SAFE(SCRIPTS, NULL, "^\\h*+\\Kin(?:stanceof)?(?=[\\d_$:?])"),
};
/* clang-format on */

DEFINE_SCOPED(pcre2_match_data, pcre2_match_data_free)

static pthread_once_t compiled_once = PTHREAD_ONCE_INIT;
static pcre2_code *compiled[COUNT_OF(rows)];

static void compile_rows(void)
{
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		PCRE2_SIZE offset;
		int code;

		compiled[i] = pcre2_compile((PCRE2_SPTR)rows[i].pattern, PCRE2_ZERO_TERMINATED,
					    PCRE2_MULTILINE, &code, &offset, NULL);
		pcre2_jit_compile(compiled[i], PCRE2_JIT_COMPLETE);
	}
}

static void overwrite(char *at, const char *end, const char *spelling)
{
	for (; at < end; at++) {
		if (!spelling)
			*at = '_';
		else if (*spelling)
			*at = *spelling++;
		else if (*at != '\n')
			*at = ' ';
	}
}

/* If PCRE2 fails, the rest stays as it is, and is reported as the grammar sees it. */
static void apply(size_t index, char *text, size_t length, pcre2_match_data *match)
{
	const PCRE2_SIZE *found = pcre2_get_ovector_pointer(match);

	for (size_t from = 0;
	     pcre2_match(compiled[index], (PCRE2_SPTR)text, length, from, 0, match, NULL) >= 0;
	     from = found[1])
		overwrite(text + found[0], text + found[1], rows[index].spelling);
}

bool respell(char *text, enum language language, enum respelling respelling, const TSTree *tree)
{
	scoped(pcre2_match_data_free_scoped) pcre2_match_data *match =
		pcre2_match_data_create(1, NULL);
	auto_free char *before = strdup(text);
	const size_t length = strlen(text);

	pthread_once(&compiled_once, compile_rows);
	for (size_t i = 0; match && i < COUNT_OF(rows); i++) {
		if ((rows[i].languages & LANGUAGE_BIT(language)) &&
		    rows[i].respelling == respelling)
			apply(i, text, length, match);
	}
	if (language == LANGUAGE_PYTHON && respelling == RESPELLING_BOLD)
		respell_python_brackets(text);
	if (language == LANGUAGE_PYTHON && respelling == RESPELLING_LOSSY)
		respell_python_annotations(text, tree);
	return !before || strcmp(before, text) != 0;
}
