/*
 * What the settings and the built-in rules say about a path, as text alone. A path's class
 * follows from its folder's in one step, so a walk or a cache of folders pays once per name.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "policy/rule.h"

struct path_class {
	const struct rule *firm;      /* the strongest rule that nothing lifts; inherited */
	const struct rule *sensitive; /* a file's by-name rule, or a folder's from names_word */
	const struct rule *asking;    /* inherited */
	const struct rule *read_only_default; /* a read-only default; inherited */
	const struct rule *lifted;	      /* what lifts the by-name rules here; inherited */
	uint16_t depth;
	uint8_t outside;       /* a bit for each list of subdirectories not yet entered */
	bool large : 1;	       /* exempt from maxFileSize */
	bool in_own_state : 1; /* where views are mounted, so to walk it could hang the guard */
	bool in_dependency : 1;
	bool in_tool_cache : 1; /* where words in names are those of code, and say nothing */
	bool in_git_directory : 1;
	bool in_git_records : 1; /* under a folder named as git's refs or worktree records are */
	bool in_hooks : 1;	 /* named hooks, or under such a folder */
	bool granted : 1;	 /* left to the policy: the person has consented */
	bool aliased : 1;	 /* left to the policy: a link that matters leads here */
};

struct rules;

/* CONFIG must outlive the rules. A wrong pattern's error names its source. */
int rules_compile(const struct config *config, struct rules **ret_rules, struct error *error);
void rules_free(struct rules *rules);
DEFINE_SCOPED(struct rules, rules_free)

/* Only tells whether they compile. */
int rules_check(const struct config *config, struct error *error);

/* Makes a path that was found while running a read-only default. Returns whether it is new. */
int rules_add_read_only_default(struct rules *rules, const char *path, enum rule_kind kind);

struct path_class rules_root(const struct rules *rules);
struct path_class rules_step(const struct rules *rules, const struct path_class *folder,
			     const char *path, bool is_folder);
struct path_class rules_walk(const struct rules *rules, const char *path, bool is_folder);

/* Whether some pattern picks out paths under FOLDER by where that folder is. */
bool rules_reach_into(const struct rules *rules, const char *folder);

/* The entry of allowedLinkTargets that covers an absolute path, or NULL. */
const struct rule *rules_link_target(const struct rules *rules, const char *target);

/* The rule that protects a path of this class, before any exemption that looks at the file. */
const struct rule *path_class_rule(const struct path_class *path_class, bool is_folder);

/* Whether allowedPatterns covers it. */
bool path_class_is_allowed(const struct path_class *path_class);

bool path_class_equal(const struct path_class *a, const struct path_class *b);
