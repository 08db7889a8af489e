/* The toolsets, of which a server offers those that were chosen. */
#pragma once

#include "mcp/tool.h"
#include "shared/base/error.h"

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

/* Whether "checks" is among them, whose programs need a stage. */
bool toolsets_check_code(toolset_choice choice);
