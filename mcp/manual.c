/* Prints the reference of the tools from their descriptors and schemas. */
#include "mcp/manual.h"

#include "mcp/toolsets.h"

static const char introduction[] =
	"# Tools\n\n"
	"Each tool of [the MCP server](mcp.md), as it describes itself to a model. An unknown "
	"argument is\nrefused, and `null` counts as left out. With `readOnly`, only the tools that "
	"change no file are\noffered.\n";

static const char *const effects[] = {
	[TOOL_READS] = "Changes nothing.",
	[TOOL_CREATES] = "Only adds; repeating it changes nothing more.",
	[TOOL_APPENDS] = "Only adds, at each call.",
	[TOOL_OVERWRITES] = "May destroy data; repeating it changes nothing more.",
	[TOOL_ALTERS] = "May destroy data, at each call.",
};

/* The keywords of a schema that follow its type. */
static const struct {
	const char *keyword;
	const char *phrase;
} constraints[] = {
	{ "enum", "one of" },	    { "minimum", "from" },     { "maximum", "up to" },
	{ "minItems", "at least" }, { "maxItems", "at most" }, { "default", "default" },
};

static void print_text(FILE *stream, const char *text)
{
	for (; *text; text++) {
		if (strchr("\\*<[|`", *text))
			fputc('\\', stream);
		fputc(*text, stream);
	}
}

static void print_scalar(FILE *stream, const cJSON *value)
{
	if (cJSON_IsString(value))
		fprintf(stream, " `%s`", value->valuestring);
	else if (cJSON_IsNumber(value))
		fprintf(stream, " %.0f", value->valuedouble);
	else if (cJSON_IsBool(value))
		fputs(cJSON_IsTrue(value) ? " `true`" : " `false`", stream);
}

static void print_values(FILE *stream, const cJSON *schema)
{
	const char *item_type = json_string(json_member(schema, "items"), "type");

	if (item_type)
		fprintf(stream, "array of %ss", item_type);
	else
		fputs(json_string(schema, "type") ?: "any JSON", stream);

	for (size_t i = 0; i < COUNT_OF(constraints); i++) {
		const cJSON *value = json_member(schema, constraints[i].keyword);
		const cJSON *item;

		if (!value)
			continue;
		fprintf(stream, ", %s", constraints[i].phrase);
		print_scalar(stream, value);
		cJSON_ArrayForEach(item, value)
			print_scalar(stream, item);
	}
}

static bool is_required(const cJSON *schema, const char *name)
{
	const cJSON *names = json_member(schema, "required");
	const cJSON *required;

	cJSON_ArrayForEach(required, names)
		if (strcmp(required->valuestring, name) == 0)
			return true;
	return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): our own schema bounds the depth */
static void print_arguments(FILE *stream, const cJSON *schema, const char *prefix)
{
	const cJSON *properties = json_member(schema, "properties");
	const cJSON *property;

	cJSON_ArrayForEach(property, properties) {
		const cJSON *items = json_member(property, "items");
		char inner[128];

		fprintf(stream, "| `%s%s` | %s | ", prefix, property->string,
			is_required(schema, property->string) ? "yes" : "");
		print_values(stream, property);
		fputs(" | ", stream);
		print_text(stream, json_string(property, "description") ?: "");
		fputs(" |\n", stream);

		snprintf(inner, sizeof(inner), "%s%s%s.", prefix, property->string,
			 items ? "[]" : "");
		print_arguments(stream, items ?: property, inner);
	}
}

static void print_tool(FILE *stream, const struct catalog_entry *entry)
{
	fprintf(stream, "\n### `%s`\n\n", entry->tool->name);
	print_text(stream, entry->tool->description);
	if (entry->tool->writes_only_with)
		fprintf(stream, "\n\n*Changes nothing without `%s`.*\n",
			entry->tool->writes_only_with);
	else
		fprintf(stream, "\n\n*%s*\n", effects[entry->tool->effect]);

	if (cJSON_GetArraySize(json_member(entry->schema, "properties")) == 0)
		return;
	fputs("\n| Argument | Required | Values | Meaning |\n|---|---|---|---|\n", stream);
	print_arguments(stream, entry->schema, "");
}

int manual_print(FILE *stream, struct error *error)
{
	struct catalog *catalog;

	const int r = catalog_new(TOOLSETS_ALL, &catalog, error);
	if (r < 0)
		return r;

	fputs(introduction, stream);
	for (const struct toolset *toolset = toolsets; toolset->name; toolset++) {
		fprintf(stream, "\n## The toolset `%s`\n", toolset->name);
		for (const struct tool *const *tool = toolset->tools; *tool; tool++)
			print_tool(stream, catalog_find(catalog, (*tool)->name));
	}
	catalog_free(catalog);
	return 0;
}
