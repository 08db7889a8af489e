#include "mcp/toolsets.h"

#include "shared/base/scope.h"
#include "shared/config/spelling.h"
#include "shared/text/text.h"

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
