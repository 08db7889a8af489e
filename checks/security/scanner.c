#include "checks/security/scanner.h"

#include "checks/security/injection/sinks.h"
#include "checks/security/secrets/find.h"
#include "shared/base/clock.h"

/* Far beyond what code takes. But one large value can be made the argument of very many calls. */
#define BASE_NS (5 * NS_PER_SECOND)
#define NS_PER_BYTE (3 * NS_PER_US)

static const struct {
	enum danger danger;
	enum check_rule_id rule;
	const char *what;
	const char *python_remedy;
	const char *script_remedy;
} injections[] = {
	{ DANGER_SQL, RULE_NO_SQL_INJECTION, "SQL that values are spliced into",
	  "Pass the values as the query's parameters.",
	  "Pass the values as the query's parameters." },
	{ DANGER_SHELL, RULE_NO_COMMAND_INJECTION, "a shell command that is not a constant",
	  "Give subprocess.run a list and no shell, or use shlex.quote.",
	  "Give execFile or spawn an array and no shell." },
	{ DANGER_CODE, RULE_NO_CODE_INJECTION, "code that is not a constant",
	  "Parse data with json.loads or ast.literal_eval.",
	  "Parse data with JSON.parse, or pass a function." },
};

/* In a chain of calls over several lines, only the last is at fault. */
static struct span span_of_call(struct flow *flow, TSNode call)
{
	const TSNode callee = node_first(call);
	struct span span = node_span(call);

	if (form_of(&flow->forms, callee) == FORM_MEMBER &&
	    ts_node_start_point(callee).row != ts_node_end_point(callee).row)
		span.start = node_span(form_last(callee)).start;
	return span;
}

static void judge_call(struct check *check, struct flow *flow, TSNode call)
{
	const struct injection injection = sinks_judge(flow, call);

	for (size_t i = 0; i < COUNT_OF(injections); i++) {
		if (injections[i].danger != injection.danger)
			continue;

		const char *callee = injection.callee.text;
		const struct offence offence = {
			.rule = &check_rules[injections[i].rule],
			.span = span_of_call(flow, call),
			.suggestion = flow->forms.is_python ? injections[i].python_remedy
							    : injections[i].script_remedy,
		};

		check_report(check, &offence, "%s is given %s",
			     *callee == '?' ? strrchr(callee, '.') + 1 : callee,
			     injections[i].what);
	}
}

static int report_injections(struct check *check)
{
	const struct source_file *file = check->file;
	auto_flow struct flow flow = {
		.forms = { .text = file->text, .is_python = file->language == LANGUAGE_PYTHON },
	};

	const int64_t deadline_ns = clock_monotonic_ns() + BASE_NS + file->length * NS_PER_BYTE;

	int r = flow_read(&flow, ts_tree_root_node(file->tree));
	for (size_t i = 0; r == 0 && i < flow.call_count; i++) {
		judge_call(check, &flow, flow.calls[i]);
		if (clock_monotonic_ns() > deadline_ns)
			r = -ETIME;
	}
	return r;
}

static void report_secrets(struct check *check)
{
	for (size_t i = 0; i < check->secrets->count; i++) {
		const struct secret *secret = &check->secrets->items[i];
		const struct offence offence = {
			.rule = &check_rules[RULE_NO_HARDCODED_SECRETS],
			.span = { secret->match_start, secret->end },
			.suggestion =
				"Read it from the environment, and revoke it if it was shared.",
		};

		check_report(check, &offence, "This looks like %s", secret->format->name);
	}
}

int security_inspect(struct check *check, struct error *error)
{
	report_secrets(check);

	const int r = check->file->tree ? report_injections(check) : 0;
	return r < 0 ? error_wrap(error, r, "it stopped") : 0;
}
