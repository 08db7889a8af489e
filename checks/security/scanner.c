/*
 * The checker security-scanner. It reports the secrets that were found in a file, and the calls
 * that run text as SQL, as a shell command or as code, where that text may hold untrusted input.
 */
#include "checks/security/scanner.h"

#include <ctype.h>
#include <string.h>

#include "checks/security/flow.h"
#include "checks/security/secrets.h"
#include "shared/base/clock.h"
#include "shared/base/macros.h"
#include "shared/text/text.h"

/* Whether the constant parts of a text read as SQL, since many things are called execute or get. */

#define MAX_BYTES_READ 1024

enum {
	SIGN_VERB = 1 << 0, /* which must come first */
	SIGN_CLAUSE = 1 << 1,
	SIGN_SURE = 1 << 2,
};

static uint8_t signs_of_word(struct slice word, bool is_first)
{
	char lower[sizeof("truncate")];

	if (word.length > sizeof(lower))
		return 0;
	if (slice_is_among(word, "SELECT INSERT WHERE VALUES PRAGMA TRUNCATE TABLE"))
		return SIGN_SURE;

	for (size_t i = 0; i < word.length; i++)
		lower[i] = (char)tolower((unsigned char)word.start[i]);
	word.start = lower;
	if (is_first &&
	    slice_is_among(word,
			   "select insert update delete create drop alter replace merge with"))
		return SIGN_VERB;
	return slice_is_among(word, "from into set where table index view database") ? SIGN_CLAUSE
										     : 0;
}

static bool is_in_word(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || byte == '/' || byte == '-';
}

/* The signs in one part. Those of a text's parts are joined with |. */
static uint8_t sql_signs_in(struct slice text)
{
	const char *end = text.start + MIN(text.length, MAX_BYTES_READ);
	bool is_first = true;
	uint8_t signs = 0;

	for (const char *at = text.start; at < end; at++) {
		const char *start = at;

		while (at < end && is_in_word(*at))
			at++;
		if (at == start)
			continue;
		signs |= signs_of_word((struct slice){ start, (size_t)(at - start) }, is_first);
		is_first = false;
	}
	return signs;
}

static bool sql_signs_suffice(uint8_t signs)
{
	return (signs & SIGN_SURE) || ((signs & SIGN_VERB) && (signs & SIGN_CLAUSE));
}

/* Taint: tracing which parts of an expression's text are not constant. */

#define MAX_TRACE_DEPTH 100

static const struct taint constant = { 0 };
static const struct taint unknown = { .dangers = DANGER_ANY };

enum result {
	RESULT_ESCAPED,	  /* its arguments, less some dangers */
	RESULT_RECEIVER,  /* the object whose method it is, or a part of that */
	RESULT_SPLICED,	  /* that object with the arguments put in */
	RESULT_LOOKED_UP, /* a part of that object, or the last argument */
	RESULT_MAPPED,	  /* what its function returns */
};

static const struct {
	const char *names;
	enum result result;
	enum danger clears;
} functions[] = {
	{ "int float len bool range round Number parseInt parseFloat Boolean Array Date.now "
	  "Math.floor Math.ceil Math.round *.toFixed *.isoformat *.toISOString uuid.uuid4",
	  RESULT_ESCAPED, DANGER_ANY },
	{ "shlex.quote shlex.join pipes.quote shell-quote.quote shell-escape", RESULT_ESCAPED,
	  DANGER_SHELL },
	{ "*.escape *.escapeId *.escapeIdentifier *.escapeLiteral *.quote_name *.quote_ident",
	  RESULT_ESCAPED, DANGER_SQL },
	{ "repr JSON.stringify", RESULT_ESCAPED, DANGER_CODE },
	{ "str String list tuple sorted compile textwrap.dedent inspect.cleandoc *.fill",
	  RESULT_ESCAPED, 0 },
	{ "*.strip *.lstrip *.rstrip *.lower *.upper *.encode *.split *.keys *.values *.items "
	  "*.trim *.toString *.toLowerCase *.toUpperCase *.slice *.filter",
	  RESULT_RECEIVER, 0 },
	{ "*.format *.format_map *.join *.replace *.replaceAll *.concat", RESULT_SPLICED, 0 },
	{ "*.get", RESULT_LOOKED_UP, 0 },
	{ "*.map", RESULT_MAPPED, 0 },
};

static struct taint taint_union(struct taint a, struct taint b)
{
	return (struct taint){ a.dangers | b.dangers, a.spliced | b.spliced,
			       a.sql_signs | b.sql_signs };
}

static struct taint spliced(struct taint taint)
{
	taint.spliced = taint.dangers;
	return taint;
}

/* NOLINTBEGIN(misc-no-recursion): MAX_TRACE_DEPTH bounds it */
static struct taint trace(struct data_flow *flow, TSNode node, int depth);

static struct taint trace_children(struct data_flow *flow, TSNode node, int depth)
{
	struct taint taint = constant;

	FOR_EACH_CHILD(child, node)
		taint = taint_union(taint, trace(flow, child, depth));
	return taint;
}

/* Where the value is out of sight, a name in capitals is taken at its word. */
static struct taint trace_by_spelling(struct data_flow *flow, TSNode name)
{
	const struct slice words = form_text(&flow->forms, name);

	for (size_t i = 0; i < words.length; i++)
		if (islower((unsigned char)words.start[i]))
			return unknown;
	return words.length > 1 ? constant : unknown;
}

static struct taint trace_binding(struct data_flow *flow, struct flow_binding *binding, int depth)
{
	if (binding->kind == BINDING_IMPORT)
		return trace_by_spelling(flow, binding->member);
	if (!binding->is_traced) {
		/* This is what a value that depends on itself finds. */
		binding->is_traced = true;
		binding->taint = unknown;
		binding->taint = trace(flow, binding->value, depth);
	}
	return binding->taint;
}

static struct taint trace_name(struct data_flow *flow, TSNode node, int depth)
{
	struct flow_binding *bindings[FLOW_MAX_REACHING];
	const size_t count = flow_reaching(flow, form_text(&flow->forms, node),
					   ts_node_start_byte(node), bindings);
	struct taint taint = constant;
	bool is_defined = false;

	/* The earliest first, so that in a long series each finds the one before it traced. */
	for (size_t i = count; i-- > 0;) {
		taint = taint_union(taint, trace_binding(flow, bindings[i], depth));
		if (bindings[i]->kind == BINDING_ADDITION)
			taint = spliced(is_defined ? taint : taint_union(taint, unknown));
		else
			is_defined = true;
	}
	if (count == 0 && !form_reads(&flow->forms, node, "__dirname __filename __file__"))
		return unknown;
	return taint;
}

static struct taint trace_member(struct data_flow *flow, TSNode node, int depth)
{
	const TSNode object = node_first(node);
	const TSNode member = form_last(node);

	if (form_reads(&flow->forms, member, "length executable execPath __name__ __tablename__"))
		return constant;
	if (form_reads(&flow->forms, object, "self cls this"))
		return trace_by_spelling(flow, member);
	return (struct taint){ .dangers = trace(flow, object, depth).dangers };
}

/* Whether a format for Python's % operator has room for nothing but numbers. */
static bool takes_only_numbers(struct data_flow *flow, TSNode format)
{
	const char *at = flow->forms.text + ts_node_start_byte(format);
	const char *end = flow->forms.text + ts_node_end_byte(format);

	while ((at = memchr(at, '%', (size_t)(end - at)))) {
		at += 1 + strspn(at + 1, TEXT_DIGITS ".");
		if (at >= end || !strchr("dif%", *at++))
			return false;
	}
	return true;
}

static struct taint trace_binary(struct data_flow *flow, TSNode node, int depth)
{
	const TSNode sign = node_field(node, "operator");
	const TSNode left = node_field(node, "left");
	const TSNode right = node_field(node, "right");
	const enum form left_form = form_of(&flow->forms, left);

	if (form_reads(&flow->forms, sign, "*"))
		return trace(flow,
			     left_form == FORM_STRING || left_form == FORM_LIST ? left : right,
			     depth);
	if (form_reads(&flow->forms, sign, "%") && left_form == FORM_STRING &&
	    takes_only_numbers(flow, left))
		return trace(flow, left, depth);
	if (form_reads(&flow->forms, sign, "and &&"))
		return trace(flow, right, depth);
	if (!form_reads(&flow->forms, sign, "+ % / or || ??"))
		return constant;

	const struct taint both = taint_union(trace(flow, left, depth), trace(flow, right, depth));
	return form_reads(&flow->forms, sign, "+ %") ? spliced(both) : both;
}

static struct taint trace_conditional(struct data_flow *flow, TSNode node, int depth)
{
	const TSNode first =
		flow->forms.is_python ? node_first(node) : node_field(node, "consequence");

	return taint_union(trace(flow, first, depth), trace(flow, form_last(node), depth));
}

static struct taint trace_result(struct data_flow *flow, TSNode call, size_t row, int depth)
{
	const TSNode receiver = node_first(node_field(call, "function"));
	const TSNode arguments = node_field(call, "arguments");
	struct taint taint;

	switch (functions[row].result) {
	case RESULT_ESCAPED:
		taint = trace(flow, arguments, depth);
		taint.dangers &= ~functions[row].clears;
		taint.spliced &= ~functions[row].clears;
		return taint;
	case RESULT_SPLICED:
		return spliced(
			taint_union(trace(flow, receiver, depth), trace(flow, arguments, depth)));
	case RESULT_LOOKED_UP:
		taint = trace(flow, receiver, depth);
		if (ts_node_named_child_count(arguments) < 2)
			return taint;
		return taint_union(taint, trace(flow, form_last(arguments), depth));
	case RESULT_MAPPED:
		return trace(flow, node_field(node_first(arguments), "body"), depth);
	default:
		return trace(flow, receiver, depth);
	}
}

static struct taint trace_call(struct data_flow *flow, TSNode call, int depth)
{
	const struct full_name name = name_resolve(flow, node_first(call));

	if (!node_exists(node_field(call, "arguments")))
		return unknown;
	for (size_t row = 0; row < COUNT_OF(functions); row++)
		if (name_is_among(&name, functions[row].names))
			return trace_result(flow, call, row, depth);
	return unknown;
}

/* Unlike an f-string, t"{a}" keeps its values apart from its text. */
static bool is_python_template(const struct data_flow *flow, TSNode string)
{
	const char *prefix = flow->forms.text + ts_node_start_byte(string);

	return flow->forms.is_python && tolower((unsigned char)prefix[strspn(prefix, "rR")]) == 't';
}

/* After a $, what is put in is the number of a query's parameter: `$${index + 1}`. */
static struct taint trace_substitution(struct data_flow *flow, TSNode node, int depth)
{
	struct taint taint = trace(flow, node_first(node), depth);
	const uint32_t start = ts_node_start_byte(node);

	if (start > 0 && flow->forms.text[start - 1] == '$')
		taint.dangers &= ~DANGER_SQL;
	return taint;
}

static struct taint trace(struct data_flow *flow, TSNode node, int depth)
{
	if (++depth > MAX_TRACE_DEPTH)
		return unknown;

	node = form_unwrap(&flow->forms, node);
	switch (form_of(&flow->forms, node)) {
	case FORM_CONSTANT:
	case FORM_FALSE:
		return constant;
	case FORM_TEXT:
		return (struct taint){ .sql_signs = sql_signs_in(form_text(&flow->forms, node)) };
	case FORM_STRING:
		return is_python_template(flow, node) ? constant
						      : spliced(trace_children(flow, node, depth));
	case FORM_SUBSTITUTION:
		return trace_substitution(flow, node, depth);
	case FORM_LIST:
		return trace_children(flow, node, depth);
	case FORM_PAIR:
	case FORM_ASSIGNMENT:
		return trace(flow, form_last(node), depth);
	case FORM_SUBSCRIPT:
		return trace(flow, node_first(node), depth);
	case FORM_MEMBER:
		return trace_member(flow, node, depth);
	case FORM_NAME:
		return trace_name(flow, node, depth);
	case FORM_BINARY:
		return trace_binary(flow, node, depth);
	case FORM_CONDITIONAL:
		return trace_conditional(flow, node, depth);
	case FORM_CALL:
		return trace_call(flow, node, depth);
	default:
		return unknown;
	}
}
/* NOLINTEND(misc-no-recursion) */

/* What nests too deeply to follow counts as unknown. */
static struct taint taint_of(struct data_flow *flow, TSNode node)
{
	return trace(flow, node, 0);
}

/* The functions that run text as SQL, as a shell command or as code. */

struct injection {
	enum danger danger; /* 0 for none */
	struct full_name callee;
};

/* The text is the first argument, or else has one of these names. */
#define TEXT_KEYS "args cmd command sql query operation statement text"
#define MAX_WORDS 8

/* What a sink is given. */
struct sink_call {
	struct data_flow *flow;
	TSNode callee;
	TSNode arguments;
};

/* The literal that a name was given, or else NODE. */
static TSNode literal_of(struct data_flow *flow, TSNode node)
{
	node = form_unwrap(&flow->forms, node);
	if (form_of(&flow->forms, node) != FORM_NAME)
		return node;

	const struct flow_binding *binding = flow_definition(flow, node);
	if (!binding || binding->kind != BINDING_VALUE || node_exists(binding->member) ||
	    !node_exists(binding->value))
		return node;
	return form_unwrap(&flow->forms, binding->value);
}

/* The value for one of KEYS among the first keyword arguments or members of LIST. */
static TSNode value_for(struct data_flow *flow, TSNode list, const char *keys)
{
	if (form_of(&flow->forms, list) != FORM_LIST)
		return (TSNode){ 0 };

	scoped(children_end) struct children children = children_of(list);
	TSNode child;

	for (int i = 0; i < 4 * MAX_WORDS && children_next(&children, &child); i++) {
		if (form_of(&flow->forms, child) == FORM_PAIR &&
		    form_reads(&flow->forms, node_first(child), keys))
			return form_last(child);
		if (node_is(child, "shorthand_property_identifier") &&
		    form_reads(&flow->forms, child, keys))
			return child;
	}
	return (TSNode){ 0 };
}

static struct taint text_of(const struct sink_call *use)
{
	struct data_flow *flow = use->flow;
	TSNode text = node_first(use->arguments);
	const bool is_by_name = form_of(&flow->forms, text) == FORM_PAIR;
	const TSNode named =
		value_for(flow, is_by_name ? use->arguments : literal_of(flow, text), TEXT_KEYS);

	if (is_by_name || node_exists(named))
		text = named;
	return !node_exists(text) ? (struct taint){ 0 } : taint_of(flow, text);
}

static bool asks_for_shell(const struct sink_call *use)
{
	scoped(children_end) struct children children = children_of(use->arguments);
	struct data_flow *flow = use->flow;
	TSNode option = value_for(flow, use->arguments, "shell");

	for (TSNode child; !node_exists(option) && children_next(&children, &child);)
		option = value_for(flow, literal_of(flow, child), "shell");
	option = literal_of(flow, option);
	return node_exists(option) && form_of(&flow->forms, option) != FORM_FALSE &&
	       !form_reads(&flow->forms, option, "0");
}

/* The first words of a command line, whether they come one by one or in a list. */
/* NOLINTNEXTLINE(misc-no-recursion): one level deep */
static size_t add_words(struct data_flow *flow, TSNode list, bool may_nest,
			TSNode words[static MAX_WORDS], size_t count)
{
	scoped(children_end) struct children children = children_of(list);

	for (TSNode child; count < MAX_WORDS && children_next(&children, &child);) {
		const TSNode literal = literal_of(flow, child);

		if (may_nest && form_of(&flow->forms, literal) == FORM_LIST)
			count = add_words(flow, literal, false, words, count);
		else
			words[count++] = child;
	}
	return count;
}

static bool names_a_shell(struct data_flow *flow, TSNode node)
{
	const struct slice path = form_text(&flow->forms, literal_of(flow, node));
	const char *slash = memrchr(path.start, '/', MIN(path.length, (size_t)64));
	const size_t skipped = slash ? (size_t)(slash + 1 - path.start) : 0;

	return slice_is_among((struct slice){ path.start + skipped, path.length - skipped },
			      "sh bash dash zsh ksh cmd cmd.exe");
}

static bool fills_a_shells_script(const struct sink_call *use)
{
	struct data_flow *flow = use->flow;
	TSNode words[MAX_WORDS];
	const size_t count = add_words(flow, use->arguments, true, words, 0);

	for (size_t i = 0; i + 2 < count; i++)
		if (names_a_shell(flow, words[i]) &&
		    form_reads(&flow->forms, words[i + 1], "-c -ec -lc -xc /c"))
			return taint_of(flow, words[i + 2]).dangers & DANGER_SHELL;
	return false;
}

static enum danger as_shell(const struct sink_call *use)
{
	return text_of(use).dangers & DANGER_SHELL;
}

/* Node hands the shell a process's arguments too, unquoted. */
static enum danger as_process(const struct sink_call *use)
{
	struct data_flow *flow = use->flow;

	if (!asks_for_shell(use))
		return fills_a_shells_script(use) ? DANGER_SHELL : 0;
	if (flow->forms.is_python)
		return as_shell(use);

	const TSNode second = ts_node_named_child(use->arguments, 1);
	if (!node_exists(second) || node_exists(value_for(flow, literal_of(flow, second), "shell")))
		return as_shell(use);
	return as_shell(use) | (taint_of(flow, second).dangers & DANGER_SHELL);
}

static enum danger as_code(const struct sink_call *use)
{
	return text_of(use).dangers & DANGER_CODE;
}

static enum danger as_function(const struct sink_call *use)
{
	return taint_of(use->flow, use->arguments).dangers & DANGER_CODE;
}

/* What is not plainly text will be a function. */
static enum danger as_timer(const struct sink_call *use)
{
	const TSNode first = literal_of(use->flow, node_first(use->arguments));
	const enum form form = form_of(&use->flow->forms, first);

	return form == FORM_STRING || form == FORM_BINARY ? text_of(use).spliced & DANGER_CODE : 0;
}

/* A query that comes whole from elsewhere is judged where it is put together, if at all. */
static enum danger as_sql(const struct sink_call *use)
{
	return text_of(use).spliced & DANGER_SQL;
}

static enum danger as_possible_sql(const struct sink_call *use)
{
	const struct taint text = text_of(use);

	return sql_signs_suffice(text.sql_signs) ? text.spliced & DANGER_SQL : 0;
}

static enum danger as_likely_sql(const struct sink_call *use)
{
	struct forms *forms = &use->flow->forms;
	TSNode receiver = node_first(use->callee);

	if (form_of(forms, receiver) == FORM_MEMBER)
		receiver = form_last(receiver);
	return form_reads(forms, receiver, "cursor cur conn connection db pool")
		       ? as_sql(use)
		       : as_possible_sql(use);
}

struct injection_sink {
	enum danger (*judge)(const struct sink_call *use);
	const char *names;
};

static const struct injection_sink python_sinks[] = {
	{ as_shell, "os.system os.popen posix.system subprocess.getoutput "
		    "subprocess.getstatusoutput asyncio.create_subprocess_shell "
		    "asyncio.subprocess.create_subprocess_shell *.exec_command" },
	{ as_process, "subprocess.run subprocess.call subprocess.check_call "
		      "subprocess.check_output subprocess.Popen asyncio.create_subprocess_exec" },
	{ as_code, "eval exec" },
	{ as_sql, "*.executemany *.executescript *.exec_driver_sql *.execute_sql *.read_sql "
		  "*.read_sql_query *.RawSQL sqlalchemy.text sqlalchemy.sql.text "
		  "sqlalchemy.sql.expression.text" },
	{ as_likely_sql, "*.execute" },
	{ as_possible_sql, "*.raw *.query *.sql *.SQL *.fetch *.fetchrow *.fetchval *.fetch_all "
			   "*.fetch_one *.prepare text" },
	{ 0 },
};

static const struct injection_sink script_sinks[] = {
	{ as_shell, "child_process.exec child_process.execSync shelljs.exec" },
	{ as_process, "child_process.spawn child_process.spawnSync child_process.execFile "
		      "child_process.execFileSync execa execa.execa execa.execaSync cross-spawn" },
	{ as_code, "eval vm.runInThisContext vm.runInNewContext vm.runInContext vm.Script "
		   "vm.compileFunction" },
	{ as_function, "Function" },
	{ as_timer, "setTimeout setInterval" },
	{ as_sql, "*.$queryRawUnsafe *.$executeRawUnsafe *.whereRaw *.orderByRaw *.havingRaw "
		  "*.joinRaw knex.raw sql.unsafe" },
	{ as_likely_sql, "*.query *.execute" },
	{ as_possible_sql, "*.prepare *.raw *.exec *.run *.all *.get *.each *.any *.one *.none "
			   "*.unsafe" },
	{ 0 },
};

static const struct injection_sink *find_sink(const struct data_flow *flow,
					      const struct full_name *name)
{
	const struct injection_sink *sink = flow->forms.is_python ? python_sinks : script_sinks;

	while (sink->names && !name_is_among(name, sink->names))
		sink++;
	return sink->names ? sink : NULL;
}

/* A name that nothing binds may have come with `from os import *`. */
static const struct injection_sink *find_starred(struct data_flow *flow, TSNode callee,
						 struct full_name *ret_name)
{
	const struct injection_sink *sink = NULL;

	if (form_of(&flow->forms, callee) != FORM_NAME || flow_definition(flow, callee))
		return NULL;
	for (size_t i = 0; !sink && i < MIN(flow->binding_count, (size_t)FLOW_MAX_REACHING); i++) {
		/* Their name is "*", which sorts first. */
		if (!slice_is_among(flow->bindings[i].name, "*"))
			break;
		*ret_name = name_within(flow, &flow->bindings[i], callee);
		sink = find_sink(flow, ret_name);
	}
	return sink;
}

/* Whether CALL hands such a function a text that a stranger could have had a part in. */
static struct injection sinks_judge(struct data_flow *flow, TSNode call)
{
	const struct sink_call use = { flow, node_first(call), node_field(call, "arguments") };
	struct injection injection = { 0 };

	/* A tagged template keeps its values apart from its text. */
	if (form_of(&flow->forms, use.arguments) != FORM_LIST)
		return injection;

	injection.callee = name_resolve(flow, use.callee);

	const struct injection_sink *sink = find_sink(flow, &injection.callee);
	if (!sink)
		sink = find_starred(flow, use.callee, &injection.callee);
	if (sink)
		injection.danger = sink->judge(&use);
	return injection;
}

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
static struct span span_of_call(struct data_flow *flow, TSNode call)
{
	const TSNode callee = node_first(call);
	struct span span = node_span(call);

	if (form_of(&flow->forms, callee) == FORM_MEMBER &&
	    ts_node_start_point(callee).row != ts_node_end_point(callee).row)
		span.start = node_span(form_last(callee)).start;
	return span;
}

static void judge_call(struct check *check, struct data_flow *flow, TSNode call)
{
	const struct injection injection = sinks_judge(flow, call);

	for (size_t i = 0; i < COUNT_OF(injections); i++) {
		if (injections[i].danger != injection.danger)
			continue;

		const char *callee = injection.callee.text;
		const struct violation violation = {
			.rule = &check_rules[injections[i].rule],
			.span = span_of_call(flow, call),
			.suggestion = flow->forms.is_python ? injections[i].python_remedy
							    : injections[i].script_remedy,
		};

		check_report(check, &violation, "%s is given %s",
			     *callee == '?' ? strrchr(callee, '.') + 1 : callee,
			     injections[i].what);
	}
}

static int report_injections(struct check *check)
{
	const struct source_file *file = check->file;
	auto_flow struct data_flow flow = {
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
		const struct violation violation = {
			.rule = &check_rules[RULE_NO_HARDCODED_SECRETS],
			.span = { secret->match_start, secret->end },
			.suggestion =
				"Read it from the environment, and revoke it if it was shared.",
		};

		check_report(check, &violation, "This looks like %s", secret->format->name);
	}
}

int security_check(struct check *check, struct error *error)
{
	report_secrets(check);

	const int r = check->file->tree ? report_injections(check) : 0;
	return r < 0 ? error_wrap(error, r, "it stopped") : 0;
}
