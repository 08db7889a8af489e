/* Loading the person's rule files, and running their queries on a source file. */
#include "checks/custom_rules.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "checks/checkers.h"
#include "checks/checks.h"
#include "checks/core/query.h"
#include "checks/core/rule.h"
#include "checks/core/source.h"
#include "shared/base/clock.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/*
 * tree-sitter may loop for ever, where no clock can stop it, on a repeat of something that may be
 * empty: ((a)?)*. It also parses a query by recursion. So the nesting is checked before it sees
 * one.
 */

#define MAX_DEPTH 32
#define ENDS_OF_A_NAME " \t\n()[]\";*+"

struct nesting {
	size_t depth;
	bool level_is_quantified[MAX_DEPTH + 1];
	bool item_is_quantified; /* the latest, to which a quantifier would apply */
};

/* Comments, strings and the names of predicates may hold any sign. */
static const char *end_of_token(const char *at)
{
	if (*at == ';')
		return strchrnul(at, '\n');
	if (*at == '#')
		return at + strcspn(at, ENDS_OF_A_NAME);
	if (*at == '@')
		return at + strcspn(at, ENDS_OF_A_NAME "?");
	if (*at != '"')
		return at + 1;

	for (at++; *at && *at != '"'; at++)
		at += *at == '\\' && at[1];
	return at + (*at != '\0');
}

/* Returns what is wrong with the token that starts with FIRST, or NULL. */
static const char *take_token(struct nesting *nesting, char first)
{
	bool *level = &nesting->level_is_quantified[nesting->depth];

	if (first == '(' || first == '[') {
		if (nesting->depth == MAX_DEPTH)
			return "it nests too deeply";
		nesting->level_is_quantified[++nesting->depth] = false;
	} else if ((first == ')' || first == ']') && nesting->depth > 0) {
		nesting->item_is_quantified = *level;
		nesting->level_is_quantified[--nesting->depth] |= *level;
	} else if (strchr("*+?", first)) {
		if (nesting->item_is_quantified)
			return "a *, + or ? may not apply to what holds another";
		nesting->item_is_quantified = *level = true;
	} else if (first == '"' || first == '_') {
		nesting->item_is_quantified = false;
	}
	return NULL;
}

/* The error gives the query's path, line and column. */
static int nesting_check(const struct source_file *query, struct error *error)
{
	struct nesting nesting = { 0 };

	for (const char *at = query->text; *at; at = end_of_token(at)) {
		const char *mistake = take_token(&nesting, *at);
		if (!mistake)
			continue;

		const struct position place = source_position(query, (uint32_t)(at - query->text));
		return error_set(error, -EINVAL, "%s:%u:%u: %s", query->path, place.line,
				 place.column + 1, mistake);
	}
	return 0;
}

/*
 * A rule of the user's: a tree-sitter query, under comments that say what it is.
 *
 *	; languages: python
 *	; message: Use the logger.
 *	(call function: (identifier) @name (#eq? @name "print")) @finding
 */

#define RULE_FILE_MAX_BYTES (16 * KIB)

/* The query's first pattern is ours. It matches every node, so that a run can watch the clock. */
#define RULE_FILE_PULSE 0

struct rule_file {
	struct check_rule rule; /* its description is the message */
	const char *suggestion; /* may be NULL */
	unsigned languages;	/* LANGUAGE_BITs */
	struct query query;
	char name[65];
	char *header; /* what the texts above point into */
	char *query_text;
};

#define EXTENSION ".scm"
#define PULSE_PATTERN "(_)"
#define BLANKS " \t"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz" TEXT_DIGITS "-_"

static bool is_taken(const char *name)
{
	for (size_t i = 0; i < CHECKER_COUNT; i++)
		if (text_equal(name, checkers[i].name) ||
		    text_equal(name, checkers[i].program ?: ""))
			return true;
	return check_rule_find(name);
}

static int set_name(struct rule_file *file, char *value, struct error *error)
{
	if (strlen(value) >= sizeof(file->name) || !*value || value[strspn(value, NAME_LETTERS)])
		return error_set(error, -EINVAL,
				 "a rule's name is up to 64 small letters, digits, - and _; give "
				 "one as \"; rule: no-print\"");
	if (is_taken(value))
		return error_set(error, -EINVAL, "the name %s is taken; choose another", value);
	strcpy(file->name, value);
	return 0;
}

static int set_languages(struct rule_file *file, char *value, struct error *error)
{
	char *rest = NULL;

	for (char *name; (name = strtok_r(value, BLANKS ",", &rest)); value = NULL) {
		enum language language = LANGUAGE_TEXT + 1;

		while (language < LANGUAGE_COUNT && strcasecmp(languages[language].name, name) != 0)
			language++;
		if (strcasecmp(name, "jsx") == 0)
			language = LANGUAGE_JAVASCRIPT;
		if (language == LANGUAGE_COUNT)
			return error_set(error, -EINVAL,
					 "unknown language \"%.20s\"; use python, javascript, "
					 "typescript or tsx",
					 name);
		file->languages |= LANGUAGE_BIT(language);
	}
	return 0;
}

static int set_severity(struct rule_file *file, char *value, struct error *error)
{
	for (file->rule.severity = 0; file->rule.severity < SEVERITY_COUNT; file->rule.severity++)
		if (strcasecmp(severity_names[file->rule.severity], value) == 0)
			return 0;
	return error_set(error, -EINVAL, "unknown severity \"%.20s\"; use error, warning or info",
			 value);
}

static char *trim(char *text)
{
	for (char *end = strchr(text, '\0'); end > text && isspace((unsigned char)end[-1]);)
		*--end = '\0';
	return text + strspn(text, BLANKS);
}

/* A comment that starts with none of the keys is only a comment. */
static int read_comment(struct rule_file *file, char *comment, struct error *error)
{
	char *value = comment;
	const char *key = trim(strsep(&value, ":"));

	if (!value)
		return 0;
	value = trim(value);

	if (strcasecmp(key, "rule") == 0)
		return set_name(file, value, error);
	if (strcasecmp(key, "languages") == 0 || strcasecmp(key, "language") == 0)
		return set_languages(file, value, error);
	if (strcasecmp(key, "severity") == 0)
		return set_severity(file, value, error);
	if (strcasecmp(key, "message") == 0)
		file->rule.description = value;
	if (strcasecmp(key, "suggestion") == 0)
		file->suggestion = value;
	return 0;
}

static int name_after_file(struct rule_file *file, const char *path, struct error *error)
{
	char stem[NAME_MAX + 1];

	text_copy(stem, sizeof(stem), path_name(path));
	*strrchr(stem, '.') = '\0';
	return set_name(file, stem, error);
}

static int read_header(struct rule_file *file, const char *path, struct error *error)
{
	struct error cause;
	char *rest = file->header;

	for (unsigned number = 1; rest; number++) {
		char *line = strsep(&rest, "\n");

		line += strspn(line, BLANKS);
		if (*line && *line != ';')
			break;
		if (read_comment(file, line + strspn(line, ";" BLANKS), &cause) < 0)
			return error_set(error, -EINVAL, "%s:%u: %s", path, number, cause.message);
	}
	if (!file->languages)
		return error_set(error, -EINVAL,
				 "%s names no language; start it with a line such as \"; "
				 "languages: python\"",
				 path);
	if (!file->rule.description || !*file->rule.description)
		return error_set(error, -EINVAL,
				 "%s has no message; start it with a line such as \"; message: Use "
				 "the logger.\"",
				 path);
	if (!*file->name && name_after_file(file, path, &cause) < 0)
		return error_set(error, -EINVAL, "%s: %s", path, cause.message);
	return 0;
}

/* A repository can name these files, so neither a name nor a link leads to one of another kind. */
static int open_rule_file(const char *workspace, const char *path)
{
	const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

	if (*path == '/')
		return checked(open(path, flags | O_NOFOLLOW));

	auto_close const int root_fd = checked(open(workspace, O_PATH | O_DIRECTORY | O_CLOEXEC));
	return root_fd < 0 ? root_fd : file_open_beneath(root_fd, path, flags);
}

static int read_saved(const char *workspace, const char *path, struct bytes *ret_saved,
		      struct error *error)
{
	if (!text_ends_with(path, EXTENSION))
		return error_set(error, -EINVAL, "the name of the rule file %s must end in %s",
				 path, EXTENSION);

	auto_close const int fd = open_rule_file(workspace, path);
	const ssize_t length =
		fd < 0 ? fd : file_read_all(fd, RULE_FILE_MAX_BYTES, &ret_saved->data);
	if (length == -EFBIG)
		return error_set(error, -EFBIG, "the rule file %s is larger than %zu KiB; split it",
				 path, RULE_FILE_MAX_BYTES / KIB);
	if (length == -ELOOP || length == -EXDEV)
		return error_set(
			error, -EINVAL,
			"the rule file %s is behind a link or a \"..\"; give its real path", path);
	if (length < 0)
		return error_wrap(error, (int)length, "cannot read the rule file %s", path);
	ret_saved->length = (size_t)length;
	return 0;
}

/* PATH is absolute or in WORKSPACE, and must outlive the rule. Release it even after a failure. */
static int rule_file_load(const char *workspace, const char *path, struct rule_file *ret_file,
			  struct error *error)
{
	struct rule_file *file = ret_file;
	auto_bytes struct bytes saved = { 0 };
	auto_source struct source_file source = { 0 };
	struct error cause;

	*file = (struct rule_file){
		.rule = { .name = file->name,
			  .checker = CUSTOM_RULES,
			  .severity = SEVERITY_WARNING },
		.query = QUERY(path, NULL),
	};

	int r = read_saved(workspace, path, &saved, error);
	if (r < 0)
		return r;
	r = source_open(path, saved.data, saved.length, &source, &cause);
	if (r < 0)
		return error_set(error, r, "cannot read the rule file %s: %s", path, cause.message);

	/* The pulse pattern shares the file's first line, so a mistake keeps its line number. */
	file->header = strdup(source.text);
	file->query_text = malloc(sizeof(PULSE_PATTERN) + source.length);
	if (!file->header || !file->query_text)
		return error_wrap(error, -ENOMEM, "cannot read the rule file %s", path);
	stpcpy(stpcpy(file->query_text, PULSE_PATTERN), source.text);
	file->query.text = file->query_text;

	r = read_header(file, path, error);
	if (r < 0)
		return r;
	return nesting_check(&source, error);
}

static void rule_file_release(struct rule_file *file)
{
	query_clear(&file->query);
	free(file->header);
	free(file->query_text);
}

/* For all rules on one file. A plain query takes about a hundredth of the second part. */
#define BASE_NS (2 * NS_PER_SECOND)
#define NS_PER_BYTE (5 * NS_PER_US)

struct custom_rules {
	struct error mistake; /* the first in any file; "" for none */
	size_t count;
	struct rule_file files[];
};

struct rule_run {
	struct check *check;
	const struct rule_file *file;
	int64_t deadline_ns;
	struct span latest;
	struct error *error;
};

static int load_one(struct custom_rules *rules, const char *workspace, const char *path,
		    struct error *error)
{
	if (rules->count == CUSTOM_MAX_RULES)
		return error_set(error, -E2BIG, "ruleFiles names more than %d files",
				 CUSTOM_MAX_RULES);

	/* Two sources of settings may name one file. */
	for (size_t i = 0; i < rules->count; i++)
		if (text_equal(rules->files[i].query.name, path))
			return 0;

	struct rule_file *file = &rules->files[rules->count];
	int r = rule_file_load(workspace, path, file, error);
	if (r == 0 && custom_rules_find(rules, file->name))
		r = error_set(error, -EEXIST, "%s: another file has a rule %s; rename one", path,
			      file->name);
	if (r < 0)
		rule_file_release(file);
	else
		rules->count++;
	return r;
}

int custom_rules_load(const struct config *config, struct custom_rules **ret_rules)
{
	const struct config_list *paths = &config->rule_files;
	const size_t count = MIN(paths->count, CUSTOM_MAX_RULES + 1);
	struct custom_rules *rules = calloc(1, sizeof(*rules) + count * sizeof(*rules->files));
	struct error error;

	if (!rules)
		return -ENOMEM;
	for (size_t i = 0; i < paths->count; i++)
		if (load_one(rules, config->workspace_root, paths->items[i].text, &error) < 0 &&
		    !*rules->mistake.message)
			rules->mistake = error;
	*ret_rules = rules;
	return 0;
}

void custom_rules_free(struct custom_rules *rules)
{
	for (size_t i = 0; i < rules->count; i++)
		rule_file_release(&rules->files[i]);
	free(rules);
}

static int first_mistake(const struct custom_rules *rules, struct error *error)
{
	*error = rules->mistake;
	return *error->message ? -EINVAL : 0;
}

static int refuse_uncaptured(const struct rule_file *file, struct error *error)
{
	return error_set(error, -EINVAL, "%s: each pattern must mark what is wrong with @finding",
			 file->query.name);
}

static int compile_rule(struct rule_file *file, enum language language, struct error *error)
{
	const int r = query_compile(&file->query, language, error);

	if (r < 0)
		return r;
	return query_has_captures(&file->query, language) ? 0 : refuse_uncaptured(file, error);
}

int custom_rules_verify(struct custom_rules *rules, struct error *error)
{
	int r = first_mistake(rules, error);

	for (size_t i = 0; i < rules->count; i++)
		for (enum language language = 0; r == 0 && language < LANGUAGE_COUNT; language++)
			if (rules->files[i].languages & LANGUAGE_BIT(language))
				r = compile_rule(&rules->files[i], language, error);
	return r;
}

const struct check_rule *custom_rules_find(const struct custom_rules *rules, const char *name)
{
	for (size_t i = 0; i < rules->count; i++)
		if (text_equal(rules->files[i].name, name))
			return &rules->files[i].rule;
	return NULL;
}

static int report_match(const struct query_match *match, void *context)
{
	struct rule_run *run = context;
	const struct rule_file *file = run->file;

	if (clock_monotonic_ns() > run->deadline_ns)
		return error_set(run->error, -ETIMEDOUT, "%s takes too long on this file",
				 file->query.name);
	if (match->found.pattern_index == RULE_FILE_PULSE)
		return 0;
	if (match->found.capture_count == 0)
		return refuse_uncaptured(file, run->error);

	const TSNode marked = query_capture(match, "finding");
	const struct span span =
		node_span(node_exists(marked) ? marked : match->found.captures[0].node);

	/* One place may match in several ways. */
	if (span.start != run->latest.start || span.end != run->latest.end)
		check_report(run->check,
			     &(struct violation){ .rule = &file->rule,
						  .span = span,
						  .suggestion = file->suggestion },
			     "%s", file->rule.description);
	run->latest = span;
	return run->check->failure;
}

int custom_rules_check(struct check *check, struct error *error)
{
	struct custom_rules *rules = check->checks->custom_rules;
	const struct source_file *source = check->file;
	int64_t left_ns = BASE_NS + source->length * NS_PER_BYTE;
	int outcome = first_mistake(rules, error);

	for (struct rule_file *file = rules->files; file < rules->files + rules->count; file++) {
		struct error cause = { "" };

		if (!(file->languages & LANGUAGE_BIT(source->language)) ||
		    !check_rule_is_enabled(check->config, &file->rule))
			continue;

		int r = compile_rule(file, source->language, &cause);
		struct rule_run run = {
			check, file, clock_monotonic_ns() + left_ns, { 1, 0 }, &cause
		};

		if (r == 0)
			r = query_run(&file->query, source, report_match, &run, &cause);
		left_ns = run.deadline_ns - clock_monotonic_ns();
		if (r < 0 && outcome == 0)
			outcome = error_set(error, r, "%s", cause.message);
	}
	return outcome;
}
