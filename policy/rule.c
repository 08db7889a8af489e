#include "policy/rule.h"

#include "shared/text/text.h"

#define BUILT_IN SETTING_COUNT

struct kind {
	struct rule rule;
	enum setting_id setting;
	const char *name; /* of a built-in rule; the others go by their setting's key */
	enum protection protection;
	int errno_value;
	const char *code;
	const char *reason;
	const char *remedy;
};

#define KIND(id, ...) [id] = { .rule = { .kind = (id) }, __VA_ARGS__ }

/* clang-format off */
static const struct kind kinds[RULE_KIND_COUNT] = {
	KIND(RULE_BLOCKED_PATH, SETTING_BLOCKED_PATHS, NULL,
	     PROTECTION_BLOCKED, EACCES, "BLOCKED_PATH",
	     "it is on a block list",
	     "remove the entry from blockedPaths and start wardfs again"),
	KIND(RULE_BLOCKED_PATTERN, SETTING_BLOCKED_PATTERNS, NULL,
	     PROTECTION_BLOCKED, EACCES, "BLOCKED_PATH",
	     "it is on a block list",
	     "remove the entry from blockedPatterns and start wardfs again"),
	KIND(RULE_HIDDEN_PATH, SETTING_HIDDEN_PATHS, NULL,
	     PROTECTION_HIDDEN, EACCES, "BLOCKED_PATH",
	     "it is hidden",
	     "remove the entry from hiddenPaths and start wardfs again"),
	KIND(RULE_READ_ONLY_PATH, SETTING_READ_ONLY_PATHS, NULL,
	     PROTECTION_READ_ONLY, EACCES, "READ_ONLY_PATH",
	     "it is read-only",
	     "remove the entry from readOnlyPaths and start wardfs again"),
	KIND(RULE_SUBDIRECTORIES, SETTING_ALLOWED_SUBDIRECTORIES, NULL,
	     PROTECTION_HIDDEN, EACCES, "BLOCKED_PATH",
	     "it lies outside the allowed subdirectories",
	     "add its folder to allowedSubdirectories and start wardfs again"),
	KIND(RULE_ALWAYS_BLOCKED, BUILT_IN, "always-blocked",
	     PROTECTION_BLOCKED, EACCES, "SENSITIVE_FILE_ACCESS",
	     "that name holds credentials, and is always blocked",
	     "no setting lifts this; use the file outside wardfs"),
	KIND(RULE_BY_NAME, BUILT_IN, "sensitive-name",
	     PROTECTION_BLOCKED, EACCES, "SENSITIVE_FILE_ACCESS",
	     "its name suggests a secret",
	     "start wardfs with --allow PATH; allowCreatingSensitiveFiles admits all new such files"),
	KIND(RULE_STRICT, SETTING_PROFILE, "strict",
	     PROTECTION_BLOCKED, EACCES, "SENSITIVE_FILE_ACCESS",
	     "the strict profile blocks that name, with no exemption",
	     "start wardfs with --profile default"),
	KIND(RULE_OWN_CONFIG, BUILT_IN, "own-config",
	     PROTECTION_BLOCKED, EACCES, "BLOCKED_PATH",
	     "it is wardfs's own configuration",
	     "edit it outside wardfs"),
	KIND(RULE_OWN_STATE, BUILT_IN, "own-state",
	     PROTECTION_HIDDEN, EACCES, "BLOCKED_PATH",
	     "it is wardfs's own state",
	     "read it outside wardfs"),
	KIND(RULE_DRAFT, BUILT_IN, "draft",
	     PROTECTION_HIDDEN, EACCES, "BLOCKED_PATH",
	     "that name is kept for a file that a tool is writing",
	     "choose another name"),
	KIND(RULE_ASK, SETTING_ASK_PATHS, NULL,
	     PROTECTION_ASK, EACCES, "NOT_GRANTED",
	     "it needs the person's consent, which has not been given",
	     "answer in wardfs ask, or grant it for the run with wardfs ask --grant PATH"),
	KIND(RULE_RUNS_CODE, BUILT_IN, "runs-code",
	     PROTECTION_READ_ONLY, EACCES, "READ_ONLY_PATH",
	     "programs outside wardfs run what it says",
	     "change it outside wardfs, or start wardfs with --allow PATH"),
	KIND(RULE_GIT_HOOK, BUILT_IN, "git-hook",
	     PROTECTION_READ_ONLY, EACCES, "READ_ONLY_PATH",
	     "git would run it as a hook",
	     "change it outside wardfs, or start wardfs with --allow PATH"),
	KIND(RULE_GIT_CONFIG, BUILT_IN, "git-config",
	     PROTECTION_READ_ONLY, EACCES, "READ_ONLY_PATH",
	     "git's configuration changes only through git, and in keys known to run nothing",
	     "pass the key with git -c, set it outside wardfs, or start wardfs with --allow PATH"),

	KIND(RULE_ALLOWED_PATTERN, SETTING_ALLOWED_PATTERNS,
	     .reason = "it was allowed by name"),
	KIND(RULE_DEPENDENCY, BUILT_IN, "dependency-folder",
	     .reason = "it is in a dependency folder"),
	KIND(RULE_TRACKED, BUILT_IN, "tracked-by-git",
	     .reason = "git tracks it, and nobody has changed it from outside"),
	KIND(RULE_CREATED, SETTING_ALLOW_CREATING_SENSITIVE_FILES,
	     .reason = "it is this run's own work"),
	KIND(RULE_GIT_RECORD, BUILT_IN, "git-record",
	     .reason = "it is one of git's refs, reflogs or worktree records"),
	KIND(RULE_PROGRAM, BUILT_IN, "built-program",
	     .reason = "it is a compiled program, or is being built"),

	KIND(RULE_READ_ONLY_MODE, SETTING_READ_ONLY, NULL,
	     PROTECTION_READ_ONLY, EROFS, "READ_ONLY_MODE",
	     "the whole workspace is read-only",
	     "start wardfs without readOnly"),
	KIND(RULE_LINK_ESCAPE, BUILT_IN, "symlink-escape",
	     PROTECTION_NONE, EACCES, "SYMLINK_ESCAPE",
	     "the link leads out of the workspace",
	     "copy the target in, add it to allowedLinkTargets, or show it to a jail with --allow-read"),
	KIND(RULE_UNCHECKED, BUILT_IN, "unchecked-folder",
	     PROTECTION_NONE, EACCES, "PERMISSION_DENIED",
	     "a folder that cannot be read cannot be checked for protected files",
	     "make the folder readable first"),
	KIND(RULE_LINK_WAY, BUILT_IN, "protected-link",
	     PROTECTION_NONE, EACCES, "PERMISSION_DENIED",
	     "the folder holds a link that would change where a protected link leads",
	     "move the link on its own, or outside wardfs"),
	KIND(RULE_GIT_POINTER, BUILT_IN, "git-pointer",
	     PROTECTION_NONE, EACCES, "READ_ONLY_PATH",
	     "it could send git to a directory that wardfs does not guard",
	     "keep the git directory in the workspace, or start wardfs with --allow PATH"),
	KIND(RULE_GIT_UNREADABLE, BUILT_IN, "git-config",
	     PROTECTION_NONE, EACCES, "READ_ONLY_PATH",
	     "git cannot read the new configuration, so it cannot be checked",
	     "correct its syntax, and see that git is on wardfs's PATH"),
	KIND(RULE_DEVICE, BUILT_IN, "device-node",
	     PROTECTION_NONE, EPERM, "PERMISSION_DENIED",
	     "device nodes are not allowed",
	     "make it outside wardfs"),
	KIND(RULE_SET_ID, BUILT_IN, "set-id",
	     PROTECTION_NONE, EPERM, "PERMISSION_DENIED",
	     "set-user-ID and set-group-ID bits and file capabilities are not allowed",
	     "leave them out, or set them outside wardfs"),
	KIND(RULE_MOUNT_POINT, BUILT_IN, "mount-point",
	     PROTECTION_NONE, EACCES, "PERMISSION_DENIED",
	     "it is an empty mount point of a sandbox inside the jail",
	     "remove it first, or wait for the sandboxed command to end"),
	KIND(RULE_SHARED_MEMORY, BUILT_IN, "shared-memory",
	     PROTECTION_NONE, EBUSY, "FILE_BUSY",
	     "the database is open outside this view, and sharing it would lose commits",
	     "close it there first, or have both programs use the same view"),
	KIND(RULE_OUTSIDE_LINK, BUILT_IN, "outside-hard-link",
	     PROTECTION_NONE, EACCES, "PERMISSION_DENIED",
	     "the file has a hard link outside the workspace, and a copy cannot take its place",
	     "see that it is readable and at rest, and that its folders are yours or writable"),
	KIND(RULE_RESERVED, BUILT_IN, "reserved",
	     PROTECTION_NONE, EACCES, "FILE_RESERVED",
	     "another agent has reserved it",
	     "ask the holder to release it, or wait with reserve_files; wardfs team can break it"),
	KIND(RULE_MAX_FILE_SIZE, SETTING_MAX_FILE_SIZE, NULL,
	     PROTECTION_NONE, EFBIG, "FILE_SIZE_EXCEEDED",
	     "the file would be larger than maxFileSize",
	     "raise maxFileSize, or add the path to largeFilePaths"),
	KIND(RULE_MAX_WRITE_BYTES, SETTING_MAX_WRITE_BYTES, NULL,
	     PROTECTION_NONE, EDQUOT, "QUOTA_EXCEEDED",
	     "this run would add more than maxWriteBytes to the workspace",
	     "delete files, or raise maxWriteBytes"),
	KIND(RULE_MOUNT_RATE, SETTING_MAX_MOUNT_OPERATIONS_PER_SECOND, NULL,
	     PROTECTION_NONE, EAGAIN, "RATE_LIMIT_EXCEEDED",
	     "too many file operations in one second",
	     "wait and try again, or raise maxMountOperationsPerSecond"),
	KIND(RULE_DELETE_RATE, SETTING_MAX_DELETES_PER_MINUTE, NULL,
	     PROTECTION_NONE, EAGAIN, "RATE_LIMIT_EXCEEDED",
	     "too many deletions in one minute",
	     "wait and try again, or raise maxDeletesPerMinute"),
	KIND(RULE_CALL_RATE, SETTING_MAX_OPERATIONS_PER_MINUTE, NULL,
	     PROTECTION_NONE, EAGAIN, "RATE_LIMIT_EXCEEDED",
	     "too many tool calls in one minute",
	     "wait and try again, or raise maxOperationsPerMinute"),
	KIND(RULE_OPEN_FILES, BUILT_IN, "open-files",
	     PROTECTION_NONE, ENFILE, "TOO_MANY_OPEN_FILES",
	     "the view has as many files open as wardfs may hold",
	     "close some, or raise the hard limit (ulimit -Hn) before starting wardfs"),
	KIND(RULE_HOST, BUILT_IN, "allow-net",
	     PROTECTION_NONE, EACCES, "HOST_NOT_ALLOWED",
	     "the host is not among those allowed",
	     "start wardfs with --allow-net PATH"),
	KIND(RULE_PRIVATE_HOST, BUILT_IN, "private-address",
	     PROTECTION_NONE, EACCES, "HOST_NOT_ALLOWED",
	     "the name leads to a loopback or private address",
	     "add that address itself with --allow-net"),
	KIND(RULE_TEAM_DISABLED, SETTING_ENABLE_TEAM, NULL,
	     PROTECTION_NONE, EACCES, "TEAM_DISABLED",
	     "this agent may not reach other agents, since enableTeam is off",
	     "work alone, or ask the user to turn enableTeam on and start wardfs again"),
	KIND(RULE_AUDIT_FULL, BUILT_IN, "audit-unavailable",
	     PROTECTION_NONE, EIO, "AUDIT_UNAVAILABLE",
	     "the audit cannot take more records, and nothing may happen unrecorded",
	     "free disk space for the state folder, or end the transaction that locks audit.db"),
	KIND(RULE_JOURNAL_FULL, SETTING_MAX_JOURNAL_BYTES, NULL,
	     PROTECTION_NONE, ENOSPC, "JOURNAL_FULL",
	     "what this would destroy does not fit the journal, so it could not be undone",
	     "raise maxJournalBytes or add the path to journalExclude, and start wardfs again"),
	KIND(RULE_JOURNAL_DISK, BUILT_IN, "journal-disk-full",
	     PROTECTION_NONE, ENOSPC, "JOURNAL_FULL",
	     "the state folder's disk is full, so this could not be undone",
	     "free disk space for the state folder, or choose another with --state-dir"),
	KIND(RULE_JOURNAL_FAILED, BUILT_IN, "journal-unavailable",
	     PROTECTION_NONE, EIO, "JOURNAL_UNAVAILABLE",
	     "what is there cannot be read or kept, so this could not be undone",
	     "change it outside wardfs, or add the path to journalExclude"),
};
/* clang-format on */

static const struct {
	const char *before;
	const char *after;
} relations[] = {
	[RELATION_DIRECT] = { "", "" },
	[RELATION_CHANGED] = { "it differs from git's copy, and ", "" },
	[RELATION_HARD_LINK] = { "it is the same file as ", ": " },
	[RELATION_SYMLINK] = { "it can be reached as ", ": " },
	[RELATION_WEAKENS] = { "this would take protection from ", ": " },
	[RELATION_PLANTS] = { "this would create ", ": " },
	[RELATION_KEY] = { "this would change ", ": " },
	[RELATION_HOLDER] = { "it is reserved by ", "" },
};

const struct rule *rule_of(enum rule_kind kind)
{
	return &kinds[kind].rule;
}

enum protection rule_protection(const struct rule *rule)
{
	return rule ? kinds[rule->kind].protection : PROTECTION_NONE;
}

int refuse_by(struct refusal *refusal, const struct rule *rule, enum relation relation,
	      const char *other)
{
	refusal->rule = rule;
	refusal->relation = relation;
	text_copy(refusal->other, sizeof(refusal->other), relation == RELATION_DIRECT ? "" : other);
	return -kinds[rule->kind].errno_value;
}

int refuse(struct refusal *refusal, enum rule_kind kind)
{
	return refuse_by(refusal, rule_of(kind), RELATION_DIRECT, "");
}

void refusal_describe(const struct refusal *refusal, const struct config *config,
		      struct denial *ret_denial)
{
	const struct rule *rule = refusal->rule;
	const struct kind *kind = &kinds[rule->kind];
	const char *source =
		kind->setting == BUILT_IN ? "built-in" : config->sources[kind->setting];
	const bool is_held = refusal->relation == RELATION_HOLDER;
	const char *detail = is_held ? refusal->other : rule->pattern;

	snprintf(ret_denial->rule, sizeof(ret_denial->rule), "%s%s%s",
		 kind->name ?: setting_key(kind->setting), detail ? ":" : "", detail ?: "");
	snprintf(ret_denial->reason, sizeof(ret_denial->reason), "%s%s%s%s",
		 relations[refusal->relation].before, refusal->other,
		 relations[refusal->relation].after, is_held ? "" : kind->reason);
	text_copy(ret_denial->code, sizeof(ret_denial->code), kind->code ?: "");
	text_copy(ret_denial->source, sizeof(ret_denial->source), rule->source ?: source);
	text_copy(ret_denial->remedy, sizeof(ret_denial->remedy), kind->remedy ?: "");
	/* The person did not write such a rule, so the setting's own remedy would mislead. */
	if (text_equal(ret_denial->source, CONFIG_SOURCE_REPOSITORY))
		text_copy(ret_denial->remedy, sizeof(ret_denial->remedy),
			  "that belongs to another checkout; start wardfs there, or in a folder "
			  "above both");
}

bool rule_describe_named(const char *name, struct denial *ret_denial)
{
	for (const struct kind *kind = kinds; kind < kinds + RULE_KIND_COUNT; kind++) {
		const char *rest = text_after(name, kind->name ?: setting_key(kind->setting));

		if (rest && (!*rest || *rest == ':') && kind->remedy) {
			text_copy(ret_denial->reason, sizeof(ret_denial->reason), kind->reason);
			text_copy(ret_denial->remedy, sizeof(ret_denial->remedy), kind->remedy);
			return true;
		}
	}
	return false;
}
