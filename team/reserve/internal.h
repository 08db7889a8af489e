/* What the parts of the fence share. */
#pragma once

#include "policy/tree_scan.h"
#include "team/reserve/claim.h"
#include "team/reserve/enforcer.h"

/* The files that others hold, by inode; see files.c. */
struct held_files {
	bool are_followed;
	struct inodes inodes;
	struct path_map unlisted; /* folders that the walk has yet to enter */
	uint32_t walked_for;	  /* the generation whose reservations are all in INODES */
	uint32_t walking_for;
	uint32_t unwatched_moves;
};

struct enforcer {
	struct policy *policy;
	struct reservation_store reservation_store;
	uint64_t run;
	TAILQ_HEAD(, pending_change) pending_changes; /* oldest first */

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

static inline bool enforcer_is_foreign(const struct enforcer *enforcer, size_t index)
{
	return enforcer->table.live.items[index].holder != enforcer->reservation_store.holder;
}

/* The oldest reservation that covers TRAIL, if that is another holder's; else NULL. */
const struct reservation *enforcer_find(const struct enforcer *enforcer, const struct trail *trail);

/* As enforcer_find, by any name of a file. */
int files_find(struct enforcer *enforcer, const struct stat *status,
	       const struct reservation **ret_reservation);
void files_forget(struct enforcer *enforcer);

/* Whether our own DEED, a rename or link, concerns others and is not reported by their policies. */
bool files_would_be_missed(const struct enforcer *enforcer, const struct fs_change *fs_change);
