#include "policy/exemptions.h"

#include <elf.h>
#include <fcntl.h>

#include "policy/git/files.h"
#include "policy/git/layout.h"
#include "policy/internal.h"
#include "policy/names.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

struct exemption {
	struct path_key key;
	const struct rule *why;
	char object_id[GIT_OBJECT_ID_SIZE]; /* empty unless git tracks the path */

	/* The file as it was last examined or written by the view, and whether it was exempt. */
	struct file_id id;
	struct stamp stamp;
	bool excused;
};

static struct exemption *put_grant(struct exemptions *exemptions, const char *path)
{
	if (exemptions->grants.count >= EXEMPTIONS_MAX)
		return path_map_get(&exemptions->grants, path);
	return path_map_put(&exemptions->grants, path, sizeof(struct exemption));
}

static void conclude(struct exemption *grant, const struct stat *status, bool excused)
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

static bool is_granted(const struct policy *policy, struct exemption *grant,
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
	struct exemption *grant = path_map_get(&policy->exemptions.grants, subject->path);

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
	const struct exemption *grant = path_map_get(&exemptions->grants, path);

	return grant && grant->why->kind == RULE_TRACKED;
}

struct tracked_visitor {
	void (*visit)(const char *path, void *context);
	void *context;
};

static void visit_if_tracked(void *record, void *context)
{
	const struct exemption *grant = record;
	const struct tracked_visitor *visitor = context;

	if (grant->why->kind == RULE_TRACKED)
		visitor->visit(grant->key.path, visitor->context);
}

void policy_each_tracked(const struct policy *policy,
			 void (*visit)(const char *path, void *context), void *context)
{
	path_map_each(&policy->exemptions.grants, visit_if_tracked,
		      &(struct tracked_visitor){ visit, context });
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
	const struct exemption *grant = path_map_get(&policy->exemptions.grants, subject->path);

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
	struct exemption *grant = put_grant(exemptions, path);
	if (!grant)
		return -E2BIG;

	grant->why = rule_of(RULE_TRACKED);
	text_copy(grant->object_id, sizeof(grant->object_id), object_id);
	return 0;
}

void exemptions_grant(struct exemptions *exemptions, const char *path, const struct rule *why,
		      const struct stat *status)
{
	struct exemption *grant = put_grant(exemptions, path);
	if (!grant)
		return;

	grant->why = grant->why ?: why;
	conclude(grant, status, true);
}

void exemptions_withdraw(struct exemptions *exemptions, const char *path)
{
	struct exemption *grant = path_map_get(&exemptions->grants, path);

	/* Git rewrites a file by removing it first, so what it tracks may always come back. */
	if (grant && grant->why->kind != RULE_TRACKED)
		path_map_remove(&exemptions->grants, grant);
}

void exemptions_release(struct exemptions *exemptions)
{
	path_map_clear(&exemptions->grants);
}

#define MAX_NESTED_CHECKOUTS 256

struct tracked_query {
	struct policy *policy;

	struct path_map checkouts;
	int result;

	/* The index is sorted, so most entries share the folder of the one before. */
	char folder[PATH_MAX];
	struct path_class path_class;
};

static struct capturing start_listing(const struct policy *policy, const char *checkout)
{
	auto_close const int folder_fd =
		file_open_beneath(policy->root_fd, checkout, O_PATH | O_DIRECTORY);
	if (folder_fd < 0 || !*policy->git || policy->config->profile == PROFILE_STRICT)
		return (struct capturing){ .pid = -ENOENT, .output_fd = -EBADF };

	const char *named = *checkout ? NULL : getenv("GIT_DIR");
	char variable[PATH_MAX + sizeof("GIT_DIR=")];
	struct git_command command = { .program = policy->git,
				       .folder_fd = folder_fd,
				       .arguments = { "ls-files", "--stage", "-z" } };

	if (named && policy->jailed) {
		snprintf(variable, sizeof(variable), "GIT_DIR=%s", named);
		command.variable = variable;
	}
	return git_command_start(&command);
}

static bool is_blocked_by_name(struct tracked_query *inquiry, const char *path)
{
	const struct policy *policy = inquiry->policy;
	const char *rest = path_below(path, inquiry->folder);

	if (!rest || strchr(rest, '/')) {
		path_pop(strcpy(inquiry->folder, path));
		inquiry->path_class = policy_path_class(policy, inquiry->folder, true);
	}

	/* Most names are plainly harmless, and the rules need not be gone through for those. */
	if (!policy->aliases.targets.count &&
	    !names_sensitive_file(path_name(path), &inquiry->path_class))
		return false;

	const struct subject file = {
		.path = path, .path_class = policy_step(policy, &inquiry->path_class, path, false)
	};
	const struct verdict verdict = policy_judge_names(policy, &file);
	return verdict_is_by_name(&verdict);
}

/* An entry is "MODE OBJECT STAGE\tPATH". */
static int take_entry(struct tracked_query *inquiry, const char *checkout, char *entry)
{
	const char *mode = strsep(&entry, " ");
	const char *object_id = strsep(&entry, " ");
	char path[PATH_MAX];

	strsep(&entry, "\t");
	if (!entry || !text_after(mode, "100") || path_join(path, checkout, entry) < 0 ||
	    !is_blocked_by_name(inquiry, path))
		return 0;
	return exemptions_track(&inquiry->policy->exemptions, path, object_id);
}

static void take_listing(struct tracked_query *inquiry, const char *checkout,
			 const struct capturing *listing)
{
	auto_free char *entries = NULL;
	int status = 0;
	const ssize_t length = process_capture_finish(listing, &entries, &status);

	if (length < 0 && length != -ENOENT)
		log_line("cannot ask git about %s (%s), so tracked keys there stay blocked",
			 path_or_dot(checkout), strerror((int)-length));
	if (status != 0)
		return;

	for (ssize_t at = 0; at < length && inquiry->result == 0;) {
		char *entry = entries + at;

		at += (ssize_t)strlen(entry) + 1;
		inquiry->result = take_entry(inquiry, checkout, entry);
	}
}

static void ask_checkout(void *record, void *context)
{
	const char *checkout = ((const struct path_key *)record)->path;
	struct tracked_query *inquiry = context;
	const struct capturing listing = start_listing(inquiry->policy, checkout);

	take_listing(inquiry, checkout, &listing);
}

static void add_checkout(struct tracked_query *inquiry, const char *folder)
{
	if (inquiry->checkouts.count < MAX_NESTED_CHECKOUTS &&
	    !path_map_put(&inquiry->checkouts, folder, sizeof(struct path_key)))
		inquiry->result = -ENOMEM;
}

static void find_checkout(void *record, void *context)
{
	const char *path = ((const struct path_key *)record)->path;
	struct tracked_query *inquiry = context;
	char folder[PATH_MAX];

	if (!is_blocked_by_name(inquiry, path))
		return;
	for (path_pop(strcpy(folder, path)); *folder; path_pop(folder)) {
		if (git_is_checkout(inquiry->policy->root_fd, folder)) {
			add_checkout(inquiry, folder);
			return;
		}
	}
}

/* The root is always asked: its repository may lie above it, or track a missing file. */
struct capturing tracked_start(const struct policy *policy)
{
	return start_listing(policy, "");
}

int tracked_finish(struct policy *policy, const struct capturing *root_listing)
{
	struct tracked_query inquiry = { .policy = policy,
					 .path_class = policy_path_class(policy, "", true) };

	take_listing(&inquiry, "", root_listing);
	path_map_each(&policy->inodes.names, find_checkout, &inquiry);
	path_map_each(&inquiry.checkouts, ask_checkout, &inquiry);
	path_map_clear(&inquiry.checkouts);
	return inquiry.result;
}
