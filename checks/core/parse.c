/*
 * Parsing within a budget of CPU time, with further tries for valid code that the grammars reject.
 */
#include "checks/core/parse.h"

#include <stdbool.h>
#include <string.h>
#include <tree_sitter/api.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "checks/core/arena.h"
#include "checks/core/node.h"
#include "checks/core/source.h"
#include "shared/base/clock.h"
#include "shared/base/macros.h"
#include "shared/base/scope.h"
#include "shared/text/text.h"

/*
 * Some valid code is beyond the grammars. It is respelled in ways that they know, moving no byte,
 * so that the tree of the new text fits the old one, from which the rules read names and operators.
 */

enum respelling {
	RESPELLING_SAFE,  /* it leaves other code as it is, or as good as */
	RESPELLING_BOLD,  /* only a flawless tree shows that it did no harm */
	RESPELLING_LOSSY, /* the same, and it hides something from the rules */
	RESPELLING_COUNT,
};

/* What no pattern can respell in Python, since it depends on the brackets that are open. */

struct bracket_scanner {
	char *at;
	unsigned depth; /* of brackets */
	bool is_in_type_parameters;
	unsigned words_since_keyword; /* since def, class or type, counting that; else 0 */
};

static bool is_quote(char byte)
{
	return byte == '"' || byte == '\'';
}

static void pass_string(struct bracket_scanner *scanner)
{
	const char *quotes = scanner->at;
	const size_t count = quotes[1] == quotes[0] && quotes[2] == quotes[0] ? 3 : 1;
	char *at = scanner->at + count;

	for (; *at && strncmp(at, quotes, count) != 0; at++)
		at += at[0] == '\\' && at[1];
	scanner->at = *at ? at + count : at;
}

static void pass_word(struct bracket_scanner *scanner)
{
	const char *word = scanner->at;

	while (is_in_name(*scanner->at))
		scanner->at++;
	if (text_after(word, "def ") || text_after(word, "class ") || text_after(word, "type "))
		scanner->words_since_keyword = 1;
	else if (scanner->words_since_keyword > 0)
		scanner->words_since_keyword++;
}

static void pass_sign(struct bracket_scanner *scanner)
{
	char *at = scanner->at++;

	if (strchr("([{", *at) && scanner->depth++ == 0)
		scanner->is_in_type_parameters = *at == '[' && scanner->words_since_keyword == 2;
	else if (strchr(")]}", *at) && scanner->depth > 0)
		scanner->depth--;
	else if (*at == '=' && scanner->depth == 1 && scanner->is_in_type_parameters)
		*at = ':';
	else if (*at == '\n' && scanner->depth > 0 && at[-1] != '\\')
		*at = ' ';
	if (*at != ' ')
		scanner->words_since_keyword = 0;
}

/* The line's end stays, as it ends the comment. */
static void pass_comment(struct bracket_scanner *scanner)
{
	scanner->at = strchrnul(scanner->at, '\n');
	scanner->at += *scanner->at == '\n';
	scanner->words_since_keyword = 0;
}

/* A line within brackets may be indented less than its statement; type parameters have defaults. */
static void respell_python_brackets(char *text)
{
	struct bracket_scanner scanner = { 0 };

	for (scanner.at = text; *scanner.at;) {
		if (is_quote(*scanner.at))
			pass_string(&scanner);
		else if (is_in_name(*scanner.at))
			pass_word(&scanner);
		else if (*scanner.at == '#')
			pass_comment(&scanner);
		else
			pass_sign(&scanner);
	}
}

/*
 * The Python grammar takes `A[B]` at the start of an annotation for a generic type, which little
 * may follow, and which holds only types. But an annotation may be any expression: `A[B][C]`,
 * `A[:, 3]`, `Annotated[int, LIMITS["a"] + 1]`. After a unary plus, the grammar reads it as one.
 */

static bool ends_annotation(const char *rest)
{
	rest += strspn(rest, " \t");
	return *rest == '=' ? rest[1] != '=' : strchr(",:;)]#\n", *rest) != NULL;
}

static bool mark_annotation(TSNode node, void *context)
{
	char *text = context;
	const struct span span = node_span(node);

	if (!node_is(node, "type") || span.start < 2 || text[span.start - 1] != ' ' ||
	    !strchr(":>=", text[span.start - 2]))
		return true;

	if (ts_node_has_error(node) || !ends_annotation(text + span.end))
		text[span.start - 1] = '+';
	return false;
}

/*
 * Adds that plus. The rules then see no type there, so it is done only where TREE shows an
 * annotation misread.
 */
static void respell_python_annotations(char *text, const TSTree *tree)
{
	node_walk(ts_tree_root_node(tree), mark_annotation, text);
}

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
static const struct respell_pattern {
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

/* TREE is the best so far. Returns whether anything may have changed. */
static bool respell(char *text, enum language language, enum respelling respelling,
		    const TSTree *tree)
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

/*
 * Code takes about 0.2 µs a byte, but recovery from errors can take quadratic time. The parser's
 * own limit goes by the wall clock, and so would fail sound files on a busy machine.
 */
#define PARSE_BASE_CPU_NS (3 * NS_PER_SECOND)
#define PARSE_CPU_NS_PER_BYTE 2000
#define PARSE_CHUNK_BYTES 1024

struct parser_input {
	const char *text;
	uint32_t length;
	int64_t deadline_ns;
	size_t is_late; /* the parser's flag for cancelling */
};

DEFINE_SCOPED(TSParser, ts_parser_delete)

const TSLanguage *tree_sitter_python(void);
const TSLanguage *tree_sitter_javascript(void);
const TSLanguage *tree_sitter_typescript(void);
const TSLanguage *tree_sitter_tsx(void);

const TSLanguage *language_grammar(enum language language)
{
	static const TSLanguage *(*const grammars[LANGUAGE_COUNT])(void) = {
		[LANGUAGE_PYTHON] = tree_sitter_python,
		[LANGUAGE_JAVASCRIPT] = tree_sitter_javascript,
		[LANGUAGE_TYPESCRIPT] = tree_sitter_typescript,
		[LANGUAGE_TSX] = tree_sitter_tsx,
	};

	return grammars[language] ? grammars[language]() : NULL;
}

static const char *read_input(void *context, uint32_t offset, UNUSED TSPoint point,
			      uint32_t *ret_length)
{
	struct parser_input *input = context;

	offset = MIN(offset, input->length);
	input->is_late = clock_ns(CLOCK_THREAD_CPUTIME_ID) > input->deadline_ns;
	*ret_length = MIN(input->length - offset, PARSE_CHUNK_BYTES);
	return input->text + offset;
}

static TSTree *parse(TSParser *parser, struct parser_input *input, const char *text)
{
	input->text = text;
	return ts_parser_parse(parser, NULL, (TSInput){ input, read_input, TSInputEncodingUTF8 });
}

static bool has_error(const TSTree *tree)
{
	return ts_node_has_error(ts_tree_root_node(tree));
}

static void try_respelt(TSParser *parser, struct parser_input *input, struct source_file *file)
{
	auto_free char *text = strdup(file->text);

	for (enum respelling respelling = RESPELLING_SAFE;
	     text && respelling < RESPELLING_COUNT && has_error(file->tree); respelling++) {
		if (!respell(text, file->language, respelling, file->tree))
			continue;

		TSTree *tree = parse(parser, input, text);
		if (!tree)
			return;

		const bool is_better = respelling == RESPELLING_SAFE || !has_error(tree);

		ts_tree_delete(is_better ? file->tree : tree);
		if (is_better)
			file->tree = tree;
	}
}

static int build_tree(struct source_file *file, struct error *error)
{
	const struct language_info *language = &languages[file->language];
	const int64_t budget_ns = PARSE_BASE_CPU_NS + (int64_t)file->length * PARSE_CPU_NS_PER_BYTE;
	struct parser_input input = { .length = file->length,
				      .deadline_ns =
					      clock_ns(CLOCK_THREAD_CPUTIME_ID) + budget_ns };
	scoped(ts_parser_delete_scoped) TSParser *parser = ts_parser_new();
	if (!ts_parser_set_language(parser, language_grammar(file->language)))
		return error_set(error, -ENOTSUP, "tree-sitter cannot use the %s grammar",
				 language->name);

	ts_parser_set_cancellation_flag(parser, &input.is_late);
	file->tree = parse(parser, &input, file->text);
	if (!file->tree)
		return error_set(error, -ETIMEDOUT, "parsing it as %s takes too long",
				 language->name);
	if (has_error(file->tree))
		try_respelt(parser, &input, file);
	return 0;
}

__attribute__((constructor)) static void install_allocator(void)
{
	ts_set_allocator(arena_malloc, arena_calloc, arena_realloc, arena_free);
}

int source_parse(struct source_file *file, struct error *error)
{
	if (file->language == LANGUAGE_TEXT)
		return 0;

	arena_enter(&file->arena);
	const int r = build_tree(file, error);
	arena_leave();
	return r;
}

void source_free_tree(struct source_file *file)
{
	file->tree = NULL;
	arena_clear(&file->arena);
}
