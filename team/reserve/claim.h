#pragma once

#include <limits.h>

#include "shared/fs/glob.h"
#include "team/reserve/reservation.h"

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

/* A bit for each three bytes in a row. Most claims are dismissed by these alone. */
struct trigram_bits {
	uint64_t words[4];
};

struct claim {
	struct trigram_bits needed;
	struct glob readings[2];
	unsigned reading_count;
	bool is_whole;
	bool spells_git;
	char *stem;
};

/* A path, ready to be tried against many claims. It may point into itself. */
struct trail {
	const char *path;
	struct trigram_bits trigrams;
	uint64_t name_bytes;
	size_t git_length; /* up to the end of its first component .git; else 0 */
	char composed[PATH_MAX];
};

int claim_compile(struct claim *ret_claim, const char *pattern, struct error *error);
void claim_release(struct claim *claim);

/* How many bytes of PATTERN make up its stem: the components before the first with * or ?. */
size_t claim_stem_length(const char *pattern);

void trail_prepare(struct trail *ret_trail, const char *path);

/* False only if it covers neither TRAIL nor a folder above it. */
static inline bool claim_is_possible(const struct claim *claim, const struct trail *trail)
{
	for (size_t i = 0; i < COUNT_OF(claim->needed.words); i++)
		if (claim->needed.words[i] & ~trail->trigrams.words[i])
			return false;
	return true;
}

bool claim_covers(const struct claim *claim, const struct trail *trail);

/* Whether something under FOLDER may be covered. */
bool claim_leads_through(const struct claim *claim, const struct trail *folder);

/* Whether TRAIL is the stem or a folder above it, so that all covered paths depend on it. */
bool claim_rests_on(const struct claim *claim, const struct trail *trail);

/* Whether some path is covered by both. It errs only towards true: on odd brackets and .git. */
bool claims_overlap(const struct claim *a, const struct claim *b);

/* The claims of a list of reservations, in the same order. */

struct claims {
	struct claim *items;
	size_t count;
};

/* CLAIMS may hold earlier ones, which it releases. */
int claims_compile(struct claims *claims, const struct reservations *reservations);
void claims_release(struct claims *claims);
