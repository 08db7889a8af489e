/* Copies of JSON files that both the person's agent and the jail's keep writing. See copy.h. */
#pragma once

#include "run/home/copy.h"

/*
 * Keeps a login the same on both sides: renewing a token ends the old one, so a stale file would
 * log one of them out. From the jail come only new values for the keys that the person's file has,
 * since a new key could name a program to run. A file that is neither a JSON object nor one
 * bare token only goes in.
 */
int merge_login(const struct copy *copy, const char *real_path);

/* Tells which members of "projects", by their paths, the jail may have. */
typedef bool project_filter(const char *path, void *context);

/* Takes the person's changes into the copy, key by key. Nothing goes out. */
int merge_state(const struct copy *copy, const char *real_path, project_filter *is_ours,
		void *context);
