/* A tool is a descriptor in its own file, and a toolset is a list of them. */
#pragma once

#include <stdbool.h>

struct call;

/* What a tool's annotations tell the client. */
enum tool_effect {
	TOOL_READS,	 /* changes nothing; the only kind that readOnly leaves */
	TOOL_CREATES,	 /* destroys nothing, and a second call changes nothing more */
	TOOL_APPENDS,	 /* destroys nothing, and each call adds again */
	TOOL_OVERWRITES, /* may destroy data, but a second call changes nothing more */
	TOOL_ALTERS,	 /* may destroy data, at each call */
};

struct tool {
	const char *name; /* its arguments are in schema/tools/NAME.json */
	const char *description;
	enum tool_effect effect;
	const char *path_argument; /* the one that the audit shows; may be NULL */

	/* A flag without which it changes nothing, so that readOnly leaves it; may be NULL. */
	const char *writes_only_with;

	/* It does not work on files, so neither readOnly nor maxOperationsPerMinute applies. */
	bool is_talk;

	/* The arguments suit the schema. Ends through call.h, with content or with a failure. */
	int (*run)(struct call *call);
};

static inline bool tool_changes_files(const struct tool *tool)
{
	return tool->effect != TOOL_READS && !tool->is_talk && !tool->writes_only_with;
}

/* Each ends with NULL. */
extern const struct tool *const toolset_files[];
extern const struct tool *const toolset_team[];
extern const struct tool *const toolset_checks[];
