#include <criterion/criterion.h>

#include "mcp/protocol/arguments.h"

static const char schema_text[] =
	"{\"type\":\"object\",\"required\":[\"path\"],\"properties\":{"
	"\"path\":{\"type\":\"string\"},"
	"\"edits\":{\"type\":\"array\",\"minItems\":1,\"maxItems\":2,\"items\":{"
	"\"type\":\"object\",\"required\":[\"old\"],\"properties\":{"
	"\"old\":{\"type\":\"string\"},\"all\":{\"type\":\"boolean\",\"default\":false}}}},"
	"\"count\":{\"type\":\"integer\",\"minimum\":1,\"maximum\":9},"
	"\"mode\":{\"type\":\"string\",\"enum\":[\"a\",\"b\"],\"default\":\"a\"}}}";

/* The arguments as a handler would get them, or the refusal. */
static const char *outcome(const char *arguments_text)
{
	static struct error result;
	auto_json cJSON *schema = cJSON_Parse(schema_text);
	auto_json cJSON *arguments = cJSON_Parse(arguments_text);

	if (arguments_check(schema, arguments, &result) == 0)
		cJSON_PrintPreallocated(arguments, result.message, sizeof(result.message), false);
	return result.message;
}

Test(mcp_arguments, nulls_are_dropped_and_defaults_filled_in)
{
	cr_expect_str_eq(outcome("{\"path\":\"p\",\"count\":null,\"mode\":null}"),
			 "{\"path\":\"p\",\"mode\":\"a\"}");
	cr_expect_str_eq(outcome("{\"path\":\"p\",\"count\":9.0,\"mode\":\"b\"}"),
			 "{\"path\":\"p\",\"count\":9,\"mode\":\"b\"}");
	cr_expect_str_eq(
		outcome("{\"path\":\"p\",\"edits\":[{\"old\":\"x\",\"all\":null}]}"),
		"{\"path\":\"p\",\"edits\":[{\"old\":\"x\",\"all\":false}],\"mode\":\"a\"}");
}

Test(mcp_arguments, each_refusal_names_the_argument_and_what_it_takes)
{
	static const char *const cases[][2] = {
		{ "[]", "\"arguments\" must be an object" },
		{ "{}", "\"path\" is required" },
		{ "{\"path\":null}", "\"path\" is required" },
		{ "{\"path\":1}", "\"path\" must be a string" },
		{ "{\"path\":\"a\",\"path\":\"b\"}", "\"path\" is given twice" },
		{ "{\"Path\":\"a\"}",
		  "unknown argument \"Path\"; known arguments: path, edits, count, mode" },
		{ "{\"mode\":\"c\"}", "\"mode\" must be one of: a, b" },
		{ "{\"edits\":\"[]\"}", "\"edits\" must be an array" },
		{ "{\"edits\":[]}", "\"edits\" must hold at least 1" },
		{ "{\"edits\":[1,2,3]}", "\"edits\" may hold at most 2, and holds 3" },
		{ "{\"edits\":[null]}", "\"edits[0]\" must be an object" },
		{ "{\"edits\":[{\"old\":\"\"},{}]}", "\"edits[1].old\" is required" },
		{ "{\"edits\":[{\"all\":1}]}",
		  "\"edits[0].all\" must be true or false, without quotes" },
		{ "{\"count\":0}", "\"count\" must be at least 1" },
		{ "{\"count\":10}", "\"count\" must be at most 9" },
		{ "{\"count\":1.5}",
		  "\"count\" must be a whole number below 2^53, without quotes" },
		{ "{\"count\":1e999}",
		  "\"count\" must be a whole number below 2^53, without quotes" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		cr_expect_str_eq(outcome(cases[i][0]), cases[i][1]);
}

Test(mcp_arguments, a_schema_may_not_demand_what_goes_unchecked)
{
	auto_json cJSON *known = cJSON_Parse(schema_text);
	auto_json cJSON *unknown = cJSON_Parse(
		"{\"type\":\"array\",\"items\":{\"type\":\"string\",\"pattern\":\"x\"}}");
	struct error error;

	cr_expect_eq(arguments_check_schema(known, &error), 0);
	cr_expect_eq(arguments_check_schema(unknown, &error), -EINVAL);
	cr_expect_str_eq(error.message, "nothing enforces \"pattern\"");
}
