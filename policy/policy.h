/*
 * What a view allows. A verdict rests on the rules (rules.h), and on three facts that are kept
 * current: where the links that matter lead (links.h), which inodes have a blocked name
 * (tree_scan.h), and which sensitive-looking files are exempt (exemptions.h).
 *
 * Nothing here knows of FUSE, and nothing locks: one thread at a time may use a policy.
 */
#pragma once

#include <sys/stat.h>

#include "policy/rules.h"
#include "policy/shown_paths.h"

enum intent {
	INTENT_LOOK, /* to see that it exists, and its attributes */
	INTENT_READ,
	INTENT_CHANGE,
	INTENT_CREATE,
	INTENT_DELETE,
	INTENT_CHMOD, /* without letting others write */
};

struct subject {
	const char *path;
	struct path_class path_class;
	bool is_folder;
	const struct stat *status; /* NULL for what does not exist yet */
};

/* OTHER is valid until the next policy_refresh. */
struct verdict {
	const struct rule *rule; /* what protects the path, or NULL */
	enum relation relation;
	const char *other;
	const struct rule *exemption; /* why a by-name rule does not apply, or NULL */
	bool of_folder;
	bool provisional; /* the exemption lasts only while the file is as it was */
};

struct policy;

/* Compiles the rules and opens the workspace. CONFIG must outlive the policy. */
int policy_new(const struct config *config, struct policy **ret_policy, struct error *error);
void policy_free(struct policy *policy);
DEFINE_SCOPED(struct policy, policy_free)
#define auto_policy scoped(policy_free_scoped)

/* How a view is reached. Zeroed, it is one that nobody reaches by a path. */
struct surroundings {
	const char *mountpoint;
	const char *companion; /* for a shared git directory, the worktree that uses it */
	bool jailed;	       /* a namespace confines links, so they read as they are */
	const struct shown_paths *shown;
};

/* Scans the workspace and asks git. Call once, before any verdict. */
int policy_start(struct policy *policy, const struct surroundings *surroundings,
		 struct error *error);

/* Takes in every change to the workspace so far. On failure no verdict can be trusted. */
int policy_refresh(struct policy *policy);

/* Readable when policy_refresh has work; negative if it never is. */
int policy_change_fd(const struct policy *policy);

/*
 * Has policy_refresh report each name that arrives outside dependency folders, or the root when it
 * has lost track. There is one observer, and NULL removes it.
 */
typedef void arrival_observer(const char *path, bool is_folder, void *context);
void policy_observe(struct policy *policy, arrival_observer *observer, void *context);

/* Changes whenever policy_refresh learns that a name has moved or gone. */
unsigned policy_moves(const struct policy *policy);

/* Changes whenever path classes that were worked out earlier may be wrong. */
unsigned policy_epoch(const struct policy *policy);

/* Changes whenever a path may have become hidden, or visible again. */
unsigned policy_hiding_epoch(const struct policy *policy);

/* Whether this epoch is sure to change if the folder at PATH, or one above it, is moved. */
bool policy_follows_folder(const struct policy *policy, const char *path);
unsigned policy_folders_epoch(const struct policy *policy);

int policy_root_fd(const struct policy *policy);
bool policy_is_jailed(const struct policy *policy);
dev_t policy_device(const struct policy *policy);
const struct config *policy_config(const struct policy *policy);

struct path_class policy_path_class(const struct policy *policy, const char *path, bool is_folder);
struct path_class policy_step(const struct policy *policy, const struct path_class *folder,
			      const char *path, bool is_folder);
struct subject policy_subject(const struct policy *policy, const char *path, bool is_folder,
			      const struct stat *status);

struct verdict policy_judge(struct policy *policy, const struct subject *subject);

/* 0, or the negative errno for the caller, with REFUSAL filled in. */
int policy_permit(const struct policy *policy, const struct verdict *verdict, enum intent intent,
		  struct refusal *refusal);

/*
 * Keeps a provisional exemption alive across a change that the view itself made. STATUS is the
 * file's afterwards, or NULL when it is gone.
 */
void policy_vouch(struct policy *policy, const char *path, const struct rule *exemption,
		  const struct stat *status);

/* Visits the files that a by-name rule would block, if git did not track them. */
void policy_each_tracked(const struct policy *policy,
			 void (*visit)(const char *path, void *context), void *context);

/* The person consents, for the rest of the run, to PATH and all below it. */
int policy_grant(struct policy *policy, const char *path);

/*
 * Lets the file DRAFT be written, within the size limit of TARGET, if TARGET may be replaced. The
 * rules are about files that stay, and the draft's rename is judged like any other.
 */
int policy_admit_draft(struct policy *policy, const char *draft, const struct subject *target,
		       struct refusal *refusal);
void policy_dismiss_draft(struct policy *policy, const char *draft);

/* Whether askPaths covers PATH or, if that is a folder, may cover something in it. */
bool policy_may_ask(const struct policy *policy, const char *path);
