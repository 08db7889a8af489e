#include "checks/custom/custom.h"

#include "checks/checks.h"
#include "checks/custom/rule_file.h"
#include "shared/base/clock.h"
#include "shared/text/text.h"

/* For all rules on one file. A plain query takes about a hundredth of the second part. */
#define BASE_NS (2 * NS_PER_SECOND)
#define NS_PER_BYTE (5 * NS_PER_US)

struct custom_rules {
	struct error mistake; /* the first in any file; "" for none */
	size_t count;
	struct rule_file files[];
};

struct run {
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

static int compile(struct rule_file *file, enum language language, struct error *error)
{
	const int r = query_compile(&file->query, language, error);

	return r < 0 || query_has_captures(&file->query, language) ? r
								   : refuse_uncaptured(file, error);
}

int custom_rules_verify(struct custom_rules *rules, struct error *error)
{
	int r = first_mistake(rules, error);

	for (size_t i = 0; i < rules->count; i++)
		for (enum language language = 0; r == 0 && language < LANGUAGE_COUNT; language++)
			if (rules->files[i].languages & LANGUAGE_BIT(language))
				r = compile(&rules->files[i], language, error);
	return r;
}

const struct check_rule *custom_rules_find(const struct custom_rules *rules, const char *name)
{
	for (size_t i = 0; i < rules->count; i++)
		if (text_equal(rules->files[i].name, name))
			return &rules->files[i].rule;
	return NULL;
}

static int report(const struct query_match *match, void *context)
{
	struct run *run = context;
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
			     &(struct offence){ .rule = &file->rule,
						.span = span,
						.suggestion = file->suggestion },
			     "%s", file->rule.description);
	run->latest = span;
	return run->check->failure;
}

int custom_inspect(struct check *check, struct error *error)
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

		int r = compile(file, source->language, &cause);
		struct run run = { check, file, clock_monotonic_ns() + left_ns, { 1, 0 }, &cause };

		r = r ?: query_run(&file->query, source, report, &run, &cause);
		left_ns = run.deadline_ns - clock_monotonic_ns();
		if (r < 0 && outcome == 0)
			outcome = error_set(error, r, "%s", cause.message);
	}
	return outcome;
}
