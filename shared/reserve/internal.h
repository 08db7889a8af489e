/* What the parts of the fence share. */
#pragma once

#include "shared/policy/inodes.h"
#include "shared/reserve/claims.h"
#include "shared/reserve/fence.h"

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

	/* The files that others hold, by inode. Gathered when first needed after a load. */
	struct inodes files;
	bool has_files;
	int files_failure;
};

typedef bool claim_test(const struct claim *claim, const struct trail *trail);

/* The oldest reservation that covers TRAIL, if that is another holder's; else NULL. */
const struct reservation *fence_find(const struct fence *fence, const struct trail *trail);

/* Whether any claim of another holder passes TEST. */
bool fence_meets(const struct fence *fence, claim_test *test, const struct trail *trail);

/* As fence_find, by any name of a file. */
int files_find(struct fence *fence, const struct stat *status,
	       const struct reservation **ret_reservation);
void files_forget(struct fence *fence);
