#include "checks/security/injection/sinks.h"

#include <string.h>

#include "checks/security/injection/sql.h"
#include "shared/base/macros.h"

/* The text is the first argument, or else has one of these names. */
#define TEXT_KEYS "args cmd command sql query operation statement text"
#define MAX_WORDS 8

/* What a sink is given. */
struct use {
	struct flow *flow;
	TSNode callee;
	TSNode arguments;
};

/* The literal that a name was given, or else NODE. */
static TSNode literal_of(struct flow *flow, TSNode node)
{
	node = form_unwrap(&flow->forms, node);
	if (form_of(&flow->forms, node) != FORM_NAME)
		return node;

	const struct binding *binding = flow_definition(flow, node);
	if (!binding || binding->kind != BINDING_VALUE || node_exists(binding->member) ||
	    !node_exists(binding->value))
		return node;
	return form_unwrap(&flow->forms, binding->value);
}

/* The value for one of KEYS among the first keyword arguments or members of LIST. */
static TSNode value_for(struct flow *flow, TSNode list, const char *keys)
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

static struct makeup text_of(const struct use *use)
{
	struct flow *flow = use->flow;
	TSNode text = node_first(use->arguments);
	const bool is_by_name = form_of(&flow->forms, text) == FORM_PAIR;
	const TSNode named =
		value_for(flow, is_by_name ? use->arguments : literal_of(flow, text), TEXT_KEYS);

	if (is_by_name || node_exists(named))
		text = named;
	return !node_exists(text) ? (struct makeup){ 0 } : makeup_of(flow, text);
}

static bool asks_for_shell(const struct use *use)
{
	scoped(children_end) struct children children = children_of(use->arguments);
	struct flow *flow = use->flow;
	TSNode option = value_for(flow, use->arguments, "shell");

	for (TSNode child; !node_exists(option) && children_next(&children, &child);)
		option = value_for(flow, literal_of(flow, child), "shell");
	option = literal_of(flow, option);
	return node_exists(option) && form_of(&flow->forms, option) != FORM_FALSE &&
	       !form_reads(&flow->forms, option, "0");
}

/* The first words of a command line, whether they come one by one or in a list. */
/* NOLINTNEXTLINE(misc-no-recursion): one level deep */
static size_t add_words(struct flow *flow, TSNode list, bool may_nest,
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

static bool names_a_shell(struct flow *flow, TSNode node)
{
	const struct slice path = form_text(&flow->forms, literal_of(flow, node));
	const char *slash = memrchr(path.start, '/', MIN(path.length, (size_t)64));
	const size_t skipped = slash ? (size_t)(slash + 1 - path.start) : 0;

	return slice_is_among((struct slice){ path.start + skipped, path.length - skipped },
			      "sh bash dash zsh ksh cmd cmd.exe");
}

static bool fills_a_shells_script(const struct use *use)
{
	struct flow *flow = use->flow;
	TSNode words[MAX_WORDS];
	const size_t count = add_words(flow, use->arguments, true, words, 0);

	for (size_t i = 0; i + 2 < count; i++)
		if (names_a_shell(flow, words[i]) &&
		    form_reads(&flow->forms, words[i + 1], "-c -ec -lc -xc /c"))
			return makeup_of(flow, words[i + 2]).dangers & DANGER_SHELL;
	return false;
}

static enum danger as_shell(const struct use *use)
{
	return text_of(use).dangers & DANGER_SHELL;
}

/* Node hands the shell a process's arguments too, unquoted. */
static enum danger as_process(const struct use *use)
{
	struct flow *flow = use->flow;

	if (!asks_for_shell(use))
		return fills_a_shells_script(use) ? DANGER_SHELL : 0;
	if (flow->forms.is_python)
		return as_shell(use);

	const TSNode second = ts_node_named_child(use->arguments, 1);
	if (!node_exists(second) || node_exists(value_for(flow, literal_of(flow, second), "shell")))
		return as_shell(use);
	return as_shell(use) | (makeup_of(flow, second).dangers & DANGER_SHELL);
}

static enum danger as_code(const struct use *use)
{
	return text_of(use).dangers & DANGER_CODE;
}

static enum danger as_function(const struct use *use)
{
	return makeup_of(use->flow, use->arguments).dangers & DANGER_CODE;
}

/* What is not plainly text will be a function. */
static enum danger as_timer(const struct use *use)
{
	const TSNode first = literal_of(use->flow, node_first(use->arguments));
	const enum form form = form_of(&use->flow->forms, first);

	return form == FORM_STRING || form == FORM_BINARY ? text_of(use).spliced & DANGER_CODE : 0;
}

/* A query that comes whole from elsewhere is judged where it is put together, if at all. */
static enum danger as_sql(const struct use *use)
{
	return text_of(use).spliced & DANGER_SQL;
}

static enum danger as_possible_sql(const struct use *use)
{
	const struct makeup text = text_of(use);

	return sql_signs_suffice(text.sql_signs) ? text.spliced & DANGER_SQL : 0;
}

static enum danger as_likely_sql(const struct use *use)
{
	struct forms *forms = &use->flow->forms;
	TSNode receiver = node_first(use->callee);

	if (form_of(forms, receiver) == FORM_MEMBER)
		receiver = form_last(receiver);
	return form_reads(forms, receiver, "cursor cur conn connection db pool")
		       ? as_sql(use)
		       : as_possible_sql(use);
}

struct sink {
	enum danger (*judge)(const struct use *use);
	const char *names;
};

static const struct sink python_sinks[] = {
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

static const struct sink script_sinks[] = {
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

static const struct sink *find_sink(const struct flow *flow, const struct full_name *name)
{
	const struct sink *sink = flow->forms.is_python ? python_sinks : script_sinks;

	while (sink->names && !name_is_among(name, sink->names))
		sink++;
	return sink->names ? sink : NULL;
}

/* A name that nothing binds may have come with `from os import *`. */
static const struct sink *find_starred(struct flow *flow, TSNode callee, struct full_name *ret_name)
{
	const struct sink *sink = NULL;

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

struct injection sinks_judge(struct flow *flow, TSNode call)
{
	const struct use use = { flow, node_first(call), node_field(call, "arguments") };
	struct injection injection = { 0 };

	/* A tagged template keeps its values apart from its text. */
	if (form_of(&flow->forms, use.arguments) != FORM_LIST)
		return injection;

	injection.callee = name_resolve(flow, use.callee);

	const struct sink *sink = find_sink(flow, &injection.callee)
					  ?: find_starred(flow, use.callee, &injection.callee);
	if (sink)
		injection.danger = sink->judge(&use);
	return injection;
}
