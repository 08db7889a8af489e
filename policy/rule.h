/* Everything that can refuse an operation or exempt a file, and how each is put into words. */
#pragma once

#include "policy/denial.h"
#include "shared/config/config.h"

/* In order of strength. */
enum protection {
	PROTECTION_NONE,
	PROTECTION_READ_ONLY,
	PROTECTION_ASK,
	PROTECTION_BLOCKED,
	PROTECTION_HIDDEN,
};

enum rule_kind {
	/* What protects a path. */
	RULE_BLOCKED_PATH,
	RULE_BLOCKED_PATTERN,
	RULE_HIDDEN_PATH,
	RULE_READ_ONLY_PATH,
	RULE_SUBDIRECTORIES,
	RULE_ALWAYS_BLOCKED,
	RULE_BY_NAME,
	RULE_STRICT,
	RULE_OWN_CONFIG,
	RULE_OWN_STATE,
	RULE_DRAFT,
	RULE_ASK,
	RULE_RUNS_CODE,
	RULE_GIT_HOOK,
	RULE_GIT_CONFIG,

	/* Exemptions from RULE_BY_NAME. The first also lifts RULE_RUNS_CODE to RULE_GIT_CONFIG. */
	RULE_ALLOWED_PATTERN,
	RULE_DEPENDENCY,
	RULE_TRACKED,
	RULE_CREATED,
	RULE_GIT_RECORD,
	RULE_PROGRAM,

	/* What refuses an operation, whatever its path. */
	RULE_READ_ONLY_MODE,
	RULE_LINK_ESCAPE,
	RULE_UNCHECKED,
	RULE_LINK_WAY,
	RULE_GIT_POINTER,
	RULE_GIT_UNREADABLE,
	RULE_DEVICE,
	RULE_SET_ID,
	RULE_MOUNT_POINT,
	RULE_SHARED_MEMORY,
	RULE_OUTSIDE_LINK,
	RULE_RESERVED,
	RULE_MAX_FILE_SIZE,
	RULE_MAX_WRITE_BYTES,
	RULE_MOUNT_RATE,
	RULE_DELETE_RATE,
	RULE_CALL_RATE,
	RULE_OPEN_FILES,
	RULE_AUDIT_FULL,
	RULE_JOURNAL_FULL,
	RULE_JOURNAL_DISK,
	RULE_JOURNAL_FAILED,
	RULE_HOST,
	RULE_PRIVATE_HOST,
	RULE_TEAM_DISABLED,
	RULE_KIND_COUNT,
};

struct rule {
	enum rule_kind kind;
	const char *pattern; /* NULL where the kind says it all */
	const char *source;  /* NULL for that of the kind's setting, or else built in */
};

/* How a rule relates to the path that was refused. */
enum relation {
	RELATION_DIRECT,
	RELATION_CHANGED,   /* as direct, but git tracks other content there */
	RELATION_HARD_LINK, /* the file is also known by a protected name */
	RELATION_SYMLINK,   /* a protected link leads to it */
	RELATION_WEAKENS,   /* another path would lose its protection */
	RELATION_PLANTS,    /* a protected path would come into being */
	RELATION_KEY,	    /* a key of git's configuration would change */
	RELATION_HOLDER,    /* another agent holds it: OTHER says who, until when and why */
};

struct refusal {
	const struct rule *rule; /* NULL while nothing has been refused */
	enum relation relation;
	char other[256]; /* the other path of an indirect relation, cut to fit */
};

/* The rule of a kind that needs no pattern. */
const struct rule *rule_of(enum rule_kind kind);

/* RULE may be NULL, which protects nothing. */
enum protection rule_protection(const struct rule *rule);

/* Git's hooks and config may be deleted, since that cannot make git run new code. */
static inline bool rule_is_gits(const struct rule *rule)
{
	return rule && (rule->kind == RULE_GIT_HOOK || rule->kind == RULE_GIT_CONFIG);
}

/* Fill in a refusal and return the negative errno that goes with its rule. */
int refuse(struct refusal *refusal, enum rule_kind kind);
int refuse_by(struct refusal *refusal, const struct rule *rule, enum relation relation,
	      const char *other);

void refusal_describe(const struct refusal *refusal, const struct config *config,
		      struct denial *ret_denial);

/* Fills in the reason and remedy of the rule that the audit calls NAME. False if there is none. */
bool rule_describe_named(const char *name, struct denial *ret_denial);
