/* The built-in rules, which know a secret by its name alone. Each returns NULL for no match. */
#pragma once

#include <stdbool.h>

#include "policy/rules.h"
#include "shared/config/config.h"

const struct rule *names_always_blocked(const char *name);
const struct rule *names_strict(const char *name, bool is_folder);
const struct rule *names_dependency_folder(const char *name);

/* Whether PATH is a folder in which a build tool names its records after modules and targets. */
bool names_tool_cache(const char *path);

/* The rule for a sensitive word in NAME. */
const struct rule *names_word(const char *name);

/* The by-name rule for a file, given the class of its folder. */
const struct rule *names_sensitive_file(const char *name, const struct path_class *folder);

/* The files that make a program outside the jail run code, when they are at a project's root. */

extern const struct config_list code_paths;

/* Whether PATH would be one of them if its project, not a dependency, were opened on its own. */
bool code_paths_match_at_any_depth(const char *path);
