/*
 * The paths that a reservation's pattern stands for, whether or not they exist.
 *
 * A pattern starts at the workspace's root and matches names only, unless its last component is **:
 * then it stands for a folder and all in it. If every match could be such a folder, as in policy's
 * lists, any two patterns of different depths would overlap.
 *
 * Letter case and the two spellings of an accent make no difference. Brackets are read both as a
 * class and as themselves, since web frameworks name files "[id].tsx".
 *
 * No wildcard leads into .git, or a pattern for index.* or *.lock would keep all others from
 * committing. What is in there is covered by a pattern that spells .git, or with the whole folder.
 */
#pragma once

#include <limits.h>

#include "policy/policy.h"
#include "shared/fs/glob.h"
#include "team/reserve/reservation.h"

/* A bit for each three bytes in a row. Most patterns are dismissed by these alone. */
struct trigram_bits {
	uint64_t words[4];
};

struct path_pattern {
	struct trigram_bits needed;
	struct glob globs[2]; /* with brackets as a class, and as themselves */
	unsigned glob_count;
	bool is_whole; /* it ended in **, which the globs leave out */
	bool spells_git;
	char *stem;
};

/* A path, ready to be tried against many patterns. It may point into itself. */
struct prepared_path {
	const char *path;
	struct trigram_bits trigrams;
	uint64_t name_bytes;
	size_t git_length; /* up to the end of its first component .git; else 0 */
	char composed[PATH_MAX];
};

int path_pattern_compile(struct path_pattern *ret_compiled, const char *source,
			 struct error *error);
void path_pattern_release(struct path_pattern *compiled);

/* How many bytes of SOURCE make up its stem: the components before the first with * or ?. */
size_t path_pattern_stem_length(const char *source);

void prepared_path_init(struct prepared_path *ret_prepared, const char *path);

/* False only if it covers neither PREPARED nor a folder above it. */
static inline bool path_pattern_is_possible(const struct path_pattern *compiled,
					    const struct prepared_path *prepared)
{
	for (size_t i = 0; i < COUNT_OF(compiled->needed.words); i++)
		if (compiled->needed.words[i] & ~prepared->trigrams.words[i])
			return false;
	return true;
}

bool path_pattern_covers(const struct path_pattern *compiled, const struct prepared_path *prepared);

/* Whether something under FOLDER may be covered. */
bool path_pattern_leads_through(const struct path_pattern *compiled,
				const struct prepared_path *folder);

/* Whether PREPARED is the stem or a folder above it, so that all covered paths depend on it. */
bool path_pattern_rests_on(const struct path_pattern *compiled,
			   const struct prepared_path *prepared);

/* Whether some path is covered by both. It errs only towards true: on odd brackets and .git. */
bool path_patterns_overlap(const struct path_pattern *a, const struct path_pattern *b);

/* The compiled patterns of a list of reservations, in the same order. */
struct path_patterns {
	struct path_pattern *items;
	size_t count;
};

/* PATTERNS may hold earlier ones, which it releases. */
int path_patterns_compile(struct path_patterns *patterns, const struct reservations *reservations);
void path_patterns_release(struct path_patterns *patterns);

/* So that no hidden name shows through a reservation: the rule that hides all PATTERN covers. */
const struct rule *pattern_hiding_rule(struct policy *policy, const char *pattern);

/* Whether its pattern spells out something hidden, which its reason may well do too. */
bool reservation_names_hidden_path(struct policy *policy, const struct reservation *reservation);
