/*
 * Exemptions for a file that a by-name rule would block. Each rests on knowing the file's content:
 * git has it too, or this run wrote it. A grant holds the file's stamp, which the view renews after
 * its own changes, so a change from outside ends it.
 */
#pragma once

#include "policy/policy.h"
#include "shared/fs/path_map.h"
#include "shared/fs/process.h"

#define EXEMPTIONS_MAX 1000000

struct exemptions {
	struct path_map grants;
};

/* The exemption for this file or, if it does not exist, for creating it; or NULL. */
const struct rule *exemptions_find(struct policy *policy, const struct subject *subject);

bool exemptions_is_tracked(const struct exemptions *exemptions, const char *path);

/* Notes that git's index has PATH, with the content that OBJECT_ID names. */
int exemptions_track(struct exemptions *exemptions, const char *path, const char *object_id);

/* Past the limit, or without memory, the file simply stays blocked. */
void exemptions_grant(struct exemptions *exemptions, const char *path, const struct rule *why,
		      const struct stat *status);
void exemptions_withdraw(struct exemptions *exemptions, const char *path);
void exemptions_release(struct exemptions *exemptions);

/*
 * Asks git which sensitive-looking files it tracks, in the workspace's repository and in those
 * nested in it. Where git is missing or fails, such files stay blocked. Git works while the
 * workspace is scanned, which the second step needs.
 */
struct capturing tracked_start(const struct policy *policy);
int tracked_finish(struct policy *policy, const struct capturing *root_listing);
