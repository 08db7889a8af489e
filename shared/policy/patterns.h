/* A list of rules, each with its glob. */
#pragma once

#include "shared/policy/glob.h"
#include "shared/policy/rule.h"

struct pattern {
	struct glob glob;
	struct rule rule;
};

struct patterns {
	struct pattern *items;
	size_t count;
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
