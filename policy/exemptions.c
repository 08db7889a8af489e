#include "policy/exemptions.h"

#include <elf.h>
#include <fcntl.h>

#include "policy/git/files.h"
#include "policy/internal.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

struct grant {
	struct path_key key;
	const struct rule *why;
	char object_id[GIT_OBJECT_ID_SIZE]; /* empty unless git tracks the path */

	/* The file as it was last examined or vouched for, and whether that one is excused. */
	struct file_id id;
	struct stamp stamp;
	bool excused;
};

static struct grant *put_grant(struct exemptions *exemptions, const char *path)
{
	if (exemptions->grants.count >= EXEMPTIONS_MAX)
		return path_map_get(&exemptions->grants, path);
	return path_map_put(&exemptions->grants, path, sizeof(struct grant));
}

static void conclude(struct grant *grant, const struct stat *status, bool excused)
{
	grant->id = file_id_of(status);
	grant->stamp = stamp_of(status);
	grant->excused = excused;
}

/* Opens the very file that is being judged. */
static int open_subject(const struct policy *policy, const struct subject *subject)
{
	auto_close int fd =
		file_open_beneath(policy->root_fd, subject->path, O_RDONLY | O_NONBLOCK);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 ||
	    !file_id_matches(file_id_of(subject->status), &status))
		return -ESTALE;
	return take_fd(&fd);
}

static bool is_granted(const struct policy *policy, struct grant *grant,
		       const struct subject *subject)
{
	const struct stat *status = subject->status;

	if (file_id_matches(grant->id, status) && stamp_matches(grant->stamp, status))
		return grant->excused;

	auto_close const int fd = *grant->object_id ? open_subject(policy, subject) : -ENOENT;
	if (fd < 0)
		return false;

	conclude(grant, status, git_blob_matches(fd, grant->object_id));
	return grant->excused;
}

/* A test program may well be called token_test. */
static bool may_be_program(const struct subject *subject)
{
	return !strchr(path_name(subject->path), '.');
}

static bool is_program(int fd)
{
	char magic[SELFMAG];

	return pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static bool is_git_record_place(const struct policy *policy, const struct subject *subject)
{
	return subject->path_class.in_git_records &&
	       git_keeps_record_at(policy->root_fd, subject->path);
}

static const struct rule *excuse_existing(struct policy *policy, const struct subject *subject)
{
	struct grant *grant = path_map_get(&policy->exemptions.grants, subject->path);

	if (!S_ISREG(subject->status->st_mode))
		return NULL;
	if (grant && is_granted(policy, grant, subject))
		return grant->why;

	const bool as_record = is_git_record_place(policy, subject);
	const bool as_program = may_be_program(subject) && (subject->status->st_mode & S_IXUSR);
	auto_close const int fd = as_record || as_program ? open_subject(policy, subject) : -ENOENT;
	if (fd >= 0 && as_record && git_record_is_plausible(fd))
		return rule_of(RULE_GIT_RECORD);
	return fd >= 0 && as_program && is_program(fd) ? rule_of(RULE_PROGRAM) : NULL;
}

bool exemptions_is_tracked(const struct exemptions *exemptions, const char *path)
{
	const struct grant *grant = path_map_get(&exemptions->grants, path);

	return grant && grant->why->kind == RULE_TRACKED;
}

struct visitor {
	void (*visit)(const char *path, void *context);
	void *context;
};

static void visit_if_tracked(void *record, void *context)
{
	const struct grant *grant = record;
	const struct visitor *visitor = context;

	if (grant->why->kind == RULE_TRACKED)
		visitor->visit(grant->key.path, visitor->context);
}

void policy_each_tracked(const struct policy *policy,
			 void (*visit)(const char *path, void *context), void *context)
{
	path_map_each(&policy->exemptions.grants, visit_if_tracked,
		      &(struct visitor){ visit, context });
}

/*
 * Whether PATH is in a second checkout (a worktree, or a local clone) and would be allowed in the
 * first: there it is tracked, or it is the checkout's own name that suggests a secret.
 */
static bool is_in_second_checkout(const struct policy *policy, const char *path)
{
	char top[PATH_MAX];

	for (path_pop(strcpy(top, path)); *top; path_pop(top)) {
		const char *rest = path_below(path, top);

		if (git_is_checkout(policy->root_fd, top))
			return exemptions_is_tracked(&policy->exemptions, rest) ||
			       (rules_walk(policy->rules, top, true).sensitive &&
				!rules_walk(policy->rules, rest, false).sensitive);
	}
	return false;
}

static const struct rule *excuse_new(const struct policy *policy, const struct subject *subject)
{
	const struct grant *grant = path_map_get(&policy->exemptions.grants, subject->path);

	if (grant)
		return grant->why;
	if (is_git_record_place(policy, subject))
		return rule_of(RULE_GIT_RECORD);
	if (is_in_second_checkout(policy, subject->path))
		return rule_of(RULE_TRACKED);
	if (may_be_program(subject) && subject->path_class.large &&
	    !subject->path_class.in_git_directory)
		return rule_of(RULE_PROGRAM);
	return policy->config->allow_creating_sensitive_files ? rule_of(RULE_CREATED) : NULL;
}

const struct rule *exemptions_find(struct policy *policy, const struct subject *subject)
{
	return subject->status ? excuse_existing(policy, subject) : excuse_new(policy, subject);
}

int exemptions_track(struct exemptions *exemptions, const char *path, const char *object_id)
{
	struct grant *grant = put_grant(exemptions, path);
	if (!grant)
		return -E2BIG;

	grant->why = rule_of(RULE_TRACKED);
	text_copy(grant->object_id, sizeof(grant->object_id), object_id);
	return 0;
}

void exemptions_grant(struct exemptions *exemptions, const char *path, const struct rule *why,
		      const struct stat *status)
{
	struct grant *grant = put_grant(exemptions, path);
	if (!grant)
		return;

	grant->why = grant->why ?: why;
	conclude(grant, status, true);
}

void exemptions_withdraw(struct exemptions *exemptions, const char *path)
{
	struct grant *grant = path_map_get(&exemptions->grants, path);

	/* Git rewrites a file by removing it first, so what it tracks may always come back. */
	if (grant && grant->why->kind != RULE_TRACKED)
		path_map_remove(&exemptions->grants, grant);
}

void exemptions_release(struct exemptions *exemptions)
{
	path_map_clear(&exemptions->grants);
}
