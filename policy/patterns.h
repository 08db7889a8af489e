/*
 * A list of rules, each with its glob. Each is filed under three bytes that a matching path must
 * hold, so a path is tried against few of them however long the list is.
 */
#pragma once

#include "policy/rule.h"
#include "shared/fs/glob.h"

struct pattern {
	struct glob glob;
	struct rule rule;
	uint32_t next; /* in its chain; like the heads, 1 + an index, or 0 */
};

struct patterns {
	struct pattern *items;
	size_t count;
	uint32_t *chains;   /* their heads, by trigram */
	uint32_t unfiled;   /* the head of those that have none */
	unsigned max_depth; /* past which none can match */
	bool match_files;
	struct rule as_a_whole; /* for a list that refuses whatever it does not name */
};

struct pattern_source {
	const struct config_list *list;
	enum setting_id setting;
	enum rule_kind kind;
	enum glob_flags flags;
};

struct candidate {
	const char *path;
	bool is_folder;
	unsigned depth;
	uint64_t name_bytes; /* from glob_bytes_of */
};

/* An entry that is an absolute path under ROOT is taken relative to it. */
int patterns_add(struct patterns *patterns, const struct pattern_source *source, const char *root,
		 struct error *error);

/* Adds one path, in which no character is special. */
int patterns_add_literal(struct patterns *patterns, const char *path, enum rule_kind kind,
			 struct error *error);

void patterns_release(struct patterns *patterns);

/* The strongest rule that matches, the first among equals; or NULL. */
const struct rule *patterns_match(const struct patterns *patterns,
				  const struct candidate *candidate);

/* The first rule whose glob passes TEST, or NULL. */
const struct rule *patterns_find(const struct patterns *patterns,
				 bool (*test)(const struct glob *glob, const char *path),
				 const char *path);
