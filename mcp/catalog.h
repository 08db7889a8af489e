/* The tools that a server offers, with their schemas parsed. */
#pragma once

#include "mcp/toolsets.h"
#include "shared/json/json.h"

struct catalog_entry {
	const struct tool *tool;
	cJSON *schema;
};

struct catalog;

int catalog_new(toolset_choice choice, struct catalog **ret_catalog, struct error *error);
void catalog_free(struct catalog *catalog);

const struct catalog_entry *catalog_find(const struct catalog *catalog, const char *name);

/* The result of tools/list, which must not outlive CATALOG. NULL when out of memory. */
cJSON *catalog_list(const struct catalog *catalog, bool only_readers);
