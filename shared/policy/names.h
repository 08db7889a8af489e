/* The built-in rules, which know a secret by its name alone. Each returns NULL for no match. */
#pragma once

#include <stdbool.h>

#include "shared/policy/rule.h"

const struct rule *names_always_blocked(const char *name);
const struct rule *names_strict(const char *name, bool is_folder);
const struct rule *names_dependency_folder(const char *name);

/* The rule for a sensitive word in NAME. */
const struct rule *names_word(const char *name);

/*
 * The by-name rule for a file. FOLDER_WORD is that of a folder above it. Git names its own files
 * without extensions, so within a git directory a folder's word does not make those secrets.
 */
const struct rule *names_sensitive_file(const char *name, const struct rule *folder_word,
					bool in_git_directory);
