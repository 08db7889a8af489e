#include "shared/audit/subtree.h"

#include <fnmatch.h>
#include <limits.h>

#include "shared/base/macros.h"
#include "shared/base/text.h"

#define COMPONENT_SIZE TEXT_ESCAPED_SIZE(NAME_MAX)

/* Copies the first component, and returns the others. */
static const char *split(const char *path, char ret_name[static COMPONENT_SIZE])
{
	const size_t length = strcspn(path, "/");

	text_copy(ret_name, MIN(length + 1, COMPONENT_SIZE), path);
	return path + length + (path[length] == '/');
}

/* A name such as "[id].tsx" matches itself, too. */
static bool name_matches(const char *glob, const char *name)
{
	return text_equal(glob, name) ||
	       (strpbrk(glob, "*?[") && fnmatch(glob, name, FNM_NOESCAPE) == 0);
}

bool subtree_contains(const char *pattern, const char *path)
{
	/* After a mismatch, the latest "**" takes one more folder. */
	const char *retry_pattern = NULL;
	const char *retry_path = NULL;
	char glob[COMPONENT_SIZE];
	char name[COMPONENT_SIZE];

	while (*pattern && *path) {
		pattern = split(pattern, glob);
		if (text_equal(glob, "**")) {
			retry_pattern = pattern;
			retry_path = path;
			continue;
		}

		path = split(path, name);
		if (name_matches(glob, name))
			continue;
		if (!retry_pattern)
			return false;
		pattern = retry_pattern;
		path = retry_path = split(retry_path, name);
	}
	return !*pattern;
}
