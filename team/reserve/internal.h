/* What the parts of the fence share. */
#pragma once

#include "policy/inodes.h"
#include "team/reserve/claims.h"
#include "team/reserve/fence.h"

/* The files that others hold, by inode; see files.c. */
struct held_files {
	bool are_followed;
	struct inodes inodes;
	struct path_map unlisted; /* folders that the walk has yet to enter */
	uint32_t walked_for;	  /* the generation whose reservations are all in INODES */
	uint32_t walking_for;
	uint32_t unwatched_moves;
};

struct fence {
	struct policy *policy;
	struct board board;
	uint64_t run;
	TAILQ_HEAD(, passage) passages; /* oldest first */

	struct table table; /* without those that wait */
	struct claims claims;
	size_t foreign_count;
	int64_t next_expiry_ns;
	unsigned loads;
	bool is_loaded;
	int failure; /* of the last load */
	uint64_t refusing_generation;
	struct held_files files;
};

static inline bool fence_is_foreign(const struct fence *fence, size_t index)
{
	return fence->table.live.items[index].holder != fence->board.holder;
}

/* The oldest reservation that covers TRAIL, if that is another holder's; else NULL. */
const struct reservation *fence_find(const struct fence *fence, const struct trail *trail);

/* As fence_find, by any name of a file. */
int files_find(struct fence *fence, const struct stat *status,
	       const struct reservation **ret_reservation);
void files_forget(struct fence *fence);

/* Whether our own DEED, a rename or link, concerns others and is not reported by their policies. */
bool files_would_be_missed(const struct fence *fence, const struct deed *deed);
