/*
 * No operation may weaken a verdict. Renaming and linking give files new names, so each check here
 * compares every file's protection before and after, and counts each new name as created.
 */
#pragma once

#include "policy/git/files.h"
#include "policy/policy.h"
#include "shared/fs/path_map.h"

/* What goes along with a rename: exemptions, to be renewed once it has happened. */
struct carried {
	struct path_map by_new_path;
	struct content
		vetted; /* if set, the file was judged by this content, and must get just this */
};

/* FROM exists. TO is of the same type, with the status of what it replaces, if anything. */
int moves_check_rename(struct policy *policy, const struct subject *from, const struct subject *to,
		       struct carried *carried, struct refusal *refusal);
void moves_complete(struct policy *policy, const struct carried *carried);
void carried_release(struct carried *carried);

int moves_check_hard_link(struct policy *policy, const struct subject *from,
			  const struct subject *to, struct refusal *refusal);

int moves_check_symlink(struct policy *policy, const struct subject *link, const char *text,
			struct refusal *refusal);

/* For removing or replacing a name that policy would let be changed. */
int moves_check_removal(struct policy *policy, const struct subject *subject,
			struct refusal *refusal);

/* For making a folder unreadable, after which the next scan would miss what is in it. */
int moves_check_concealment(struct policy *policy, const char *folder, struct refusal *refusal);
