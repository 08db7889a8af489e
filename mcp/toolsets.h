/* Which tools a server offers. To add one, see tools/call.h. */
#pragma once

#include "mcp/tools/call.h"
#include "shared/base/error.h"
#include "shared/json/json.h"

#define TOOLSETS_DEFAULT "files"

struct toolset {
	const char *name;
	const struct tool *const *tools; /* ends with NULL */
};

/* Ends with a row without a name. */
extern const struct toolset toolsets[];

/* A bit for each row of that table. */
typedef unsigned toolset_choice;
#define TOOLSETS_ALL (~0U)

/* NAMES are separated by commas. */
int toolsets_choose(const char *names, toolset_choice *ret_choice, struct error *error);

/* Whether "checks" is among them, whose programs run in jails made from the view. */
bool toolsets_check_code(toolset_choice choice);

/* The tools that a server offers, with their schemas parsed. */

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
