#include "mcp/catalog.h"

#include "mcp/arguments.h"
#include "shared/base/embedded.h"
#include "shared/text/text.h"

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
