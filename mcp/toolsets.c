/* The table of toolsets, and the catalog that a server makes from those it offers. */
#include "mcp/toolsets.h"

#include "mcp/protocol/arguments.h"
#include "shared/base/embedded.h"
#include "shared/base/scope.h"
#include "shared/config/spelling.h"
#include "shared/text/text.h"

#define TOOL(name) extern const struct tool tool_##name;
#include "mcp/tools/checks/tools.def"
#include "mcp/tools/files/tools.def"
#include "mcp/tools/team/tools.def"
#undef TOOL

#define TOOL(name) &tool_##name,
static const struct tool *const toolset_files[] = {
#include "mcp/tools/files/tools.def"
	NULL,
};

static const struct tool *const toolset_team[] = {
#include "mcp/tools/team/tools.def"
	NULL,
};

static const struct tool *const toolset_checks[] = {
#include "mcp/tools/checks/tools.def"
	NULL,
};
#undef TOOL

const struct toolset toolsets[] = {
	{ "files", toolset_files },
	{ "team", toolset_team },
	{ "checks", toolset_checks },
	{ NULL, NULL },
};

static int find(const char *name, struct error *error)
{
	struct spelling spelling = { .typed = name };

	for (int i = 0; toolsets[i].name; i++) {
		if (text_equal(toolsets[i].name, name))
			return i;
		spelling_offer(&spelling, toolsets[i].name);
	}
	return error_set(error, -EINVAL,
			 "unknown toolset \"%.80s\"; the nearest is \"%s\" (see wardfs help tools)",
			 name, spelling.nearest);
}

int toolsets_choose(const char *names, toolset_choice *ret_choice, struct error *error)
{
	auto_free char *copy = strdup(names);
	char *rest;

	if (!copy)
		return error_wrap(error, -ENOMEM, "cannot read the toolsets");

	*ret_choice = 0;
	for (const char *name = strtok_r(copy, ", ", &rest); name;
	     name = strtok_r(NULL, ", ", &rest)) {
		const int row = find(name, error);
		if (row < 0)
			return row;
		*ret_choice |= 1U << row;
	}
	return *ret_choice ? 0
			   : error_set(error, -EINVAL,
				       "no toolset is named; the default is " TOOLSETS_DEFAULT);
}

bool toolsets_check_code(toolset_choice choice)
{
	for (unsigned i = 0; toolsets[i].name; i++) {
		if (toolsets[i].tools == toolset_checks)
			return choice & 1U << i;
	}
	return false;
}

extern const struct embedded_file tool_schemas[];

#define WRITER_HINTS(destructive, idempotent)                       \
	"{\"readOnlyHint\":false,\"destructiveHint\":" #destructive \
	",\"idempotentHint\":" #idempotent ",\"openWorldHint\":false}"

static const char *const annotations[] = {
	[TOOL_READS] = "{\"readOnlyHint\":true,\"openWorldHint\":false}",
	[TOOL_CREATES] = WRITER_HINTS(false, true),
	[TOOL_APPENDS] = WRITER_HINTS(false, false),
	[TOOL_OVERWRITES] = WRITER_HINTS(true, true),
	[TOOL_ALTERS] = WRITER_HINTS(true, false),
};

struct catalog {
	size_t count;
	struct catalog_entry entries[];
};

void catalog_free(struct catalog *catalog)
{
	for (size_t i = 0; i < catalog->count; i++)
		cJSON_Delete(catalog->entries[i].schema);
	free(catalog);
}

DEFINE_SCOPED(struct catalog, catalog_free)

static int load_schema(struct catalog_entry *entry, struct error *error)
{
	for (const struct embedded_file *file = tool_schemas; file->name; file++) {
		if (!text_equal(text_after(file->name, entry->tool->name) ?: "", ".json"))
			continue;

		const int r = json_parse(file->bytes, file->size, &entry->schema, error);
		return r < 0 ? r : arguments_check_schema(entry->schema, error);
	}
	return error_set(error, -ENOENT, "not in this build");
}

static size_t count_all_tools(void)
{
	size_t count = 0;

	for (const struct toolset *toolset = toolsets; toolset->name; toolset++)
		for (const struct tool *const *tool = toolset->tools; *tool; tool++)
			count++;
	return count;
}

static int load_toolset(struct catalog *catalog, const struct toolset *toolset, struct error *error)
{
	for (const struct tool *const *tool = toolset->tools; *tool; tool++) {
		struct catalog_entry *entry = &catalog->entries[catalog->count++];

		entry->tool = *tool;
		const int r = load_schema(entry, error);
		if (r < 0)
			return error_set(error, r, "schema/tools/%s.json: %s", (*tool)->name,
					 error->message);
	}
	return 0;
}

int catalog_new(toolset_choice choice, struct catalog **ret_catalog, struct error *error)
{
	scoped(catalog_free_scoped) struct catalog *catalog =
		calloc(1, sizeof(*catalog) + count_all_tools() * sizeof(*catalog->entries));
	if (!catalog)
		return error_wrap(error, -ENOMEM, "cannot load the tools");

	for (unsigned i = 0; toolsets[i].name; i++) {
		const int r = choice & 1U << i ? load_toolset(catalog, &toolsets[i], error) : 0;
		if (r < 0)
			return r;
	}
	*ret_catalog = take_ptr(&catalog);
	return 0;
}

const struct catalog_entry *catalog_find(const struct catalog *catalog, const char *name)
{
	for (size_t i = 0; i < catalog->count; i++)
		if (text_equal(catalog->entries[i].tool->name, name))
			return &catalog->entries[i];
	return NULL;
}

static bool add_tool(cJSON *tools, const struct catalog_entry *entry)
{
	const struct tool *tool = entry->tool;
	cJSON *item = cJSON_CreateObject();

	return cJSON_AddItemToArray(tools, item) &&
	       cJSON_AddStringToObject(item, "name", tool->name) &&
	       cJSON_AddStringToObject(item, "description", tool->description) &&
	       cJSON_AddItemReferenceToObject(item, "inputSchema", entry->schema) &&
	       cJSON_AddRawToObject(item, "annotations", annotations[tool->effect]);
}

cJSON *catalog_list(const struct catalog *catalog, bool only_readers)
{
	auto_json cJSON *result = cJSON_CreateObject();
	cJSON *tools = cJSON_AddArrayToObject(result, "tools");

	if (!tools)
		return NULL;
	for (size_t i = 0; i < catalog->count; i++) {
		const struct catalog_entry *entry = &catalog->entries[i];

		if (only_readers && tool_changes_files(entry->tool))
			continue;
		if (!add_tool(tools, entry))
			return NULL;
	}
	return take_ptr(&result);
}
