/* The checks of a workspace: its settings, state folder, audit, secrets and inotify watches. */
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "audit/chain.h"
#include "audit/database.h"
#include "audit/log.h"
#include "audit/spool.h"
#include "cli/doctor/check.h"
#include "policy/policy.h"
#include "shared/fs/folder.h"
#include "shared/fs/inotify.h"
#include "shared/fs/path.h"
#include "shared/state/state.h"
#include "shared/text/text.h"
#include "team/reserve/store.h"

/* With less, a guard cannot count on room for its spool and the audit. */
#define LEAST_ROOM_BYTES (SPOOL_RING_BYTES + 16 * MIB)

enum status check_config(struct doctor *doctor, struct doctor_finding *finding)
{
	struct error error;

	const int r = invocation_load_config(doctor->invocation, NULL, &doctor->config, &error);

	/* To ask from / or /root is no mistake, but there is no workspace to look at. */
	if (r == -EPERM) {
		finding_from_error(finding, &error);
		return STATUS_WARNING;
	}
	if (r < 0 || rules_check(doctor->config, &error) < 0) {
		finding_advise(finding, "correct it as wardfs help settings describes");
		return finding_from_error(finding, &error);
	}
	return finding_say(finding, STATUS_OK, "the settings for %s are sound",
			   doctor->config->workspace_root);
}

/* No rename crosses mounts, even those of one filesystem. Before Linux 5.8 their ids read as 0. */
static bool are_on_one_mount(const char *a, const char *b)
{
	struct statx of_a = { 0 };
	struct statx of_b = { 0 };

	return statx(AT_FDCWD, a, 0, STATX_MNT_ID, &of_a) == 0 &&
	       statx(AT_FDCWD, b, 0, STATX_MNT_ID, &of_b) == 0 &&
	       of_a.stx_mnt_id == of_b.stx_mnt_id && of_a.stx_dev_major == of_b.stx_dev_major &&
	       of_a.stx_dev_minor == of_b.stx_dev_minor;
}

/* Checks that FOLDER can be written or made. It is cut to its nearest part that exists. */
static int check_writable(char *folder)
{
	struct stat status;
	bool is_whole = true;
	int r;

	for (; (r = checked(stat(folder, &status))) == -ENOENT; is_whole = false)
		path_pop(folder);
	if (r < 0)
		return r;
	if (!S_ISDIR(status.st_mode))
		return -ENOTDIR;
	return is_whole && status.st_uid != geteuid() ? -EPERM
						      : checked(access(folder, W_OK | X_OK));
}

enum status check_state(struct doctor *doctor, struct doctor_finding *finding)
{
	const struct config *config = doctor->config;
	auto_reservation_store struct reservation_store reservation_store = RESERVATION_STORE_INIT;
	char folder[PATH_MAX];
	struct statvfs disk = { 0 };
	struct error error;

	if (state_locate(config, folder, &error) < 0)
		return finding_from_error(finding, &error);

	const bool has_reservation_store = reservation_store_exists(folder);
	int r = check_writable(folder);
	if (r == 0)
		r = checked(statvfs(folder, &disk));
	if (r < 0) {
		finding_advise(finding, "make it your own, or set stateDir to another folder");
		return finding_say(finding, STATUS_BROKEN, "cannot keep the state in %s: %s",
				   folder, strerror(-r));
	}
	if (has_reservation_store &&
	    reservation_store_open(&reservation_store, folder, &error) < 0) {
		finding_advise(finding, "remove that folder while no view is live");
		return finding_from_error(finding, &error);
	}

	const uint64_t room = (uint64_t)disk.f_bavail * disk.f_frsize;

	if (room < LEAST_ROOM_BYTES) {
		finding_advise(finding, "free some space there, or set stateDir to another disk");
		return finding_say(finding, STATUS_BROKEN,
				   "%s has only %" PRIu64
				   " MiB free, and what cannot be recorded is refused",
				   config->state_dir, room / MIB);
	}
	if (room < (uint64_t)config->max_journal_bytes) {
		finding_advise(finding, "free some space there, or lower maxJournalBytes");
		return finding_say(finding, STATUS_WARNING,
				   "%s has %" PRIu64 " MiB free, less than the journal may take",
				   config->state_dir, room / MIB);
	}
	if (!are_on_one_mount(folder, config->workspace_root)) {
		finding_advise(finding, "set stateDir to a folder on the workspace's filesystem");
		return finding_say(finding, STATUS_WARNING,
				   "%s is on another filesystem than the workspace, so the journal "
				   "has to copy what an agent deletes",
				   config->state_dir);
	}
	return finding_say(finding, STATUS_OK,
			   "%s is on the workspace's filesystem, with %" PRIu64 " MiB free",
			   config->state_dir, room / MIB);
}

/* Opens the audit as a run does at its start. Reading every row is left to audit verify. */
enum status check_audit(struct doctor *doctor, struct doctor_finding *finding)
{
	auto_store struct store *store = NULL;
	auto_chain struct chain *chain = NULL;
	char folder[PATH_MAX];
	char path[PATH_MAX];
	struct error error;

	if (!doctor->config->enable_audit_log)
		return finding_say(finding, STATUS_OK, "it is turned off");
	if (state_locate(doctor->config, folder, &error) < 0 ||
	    audit_database_path(folder, path, &error) < 0)
		return finding_from_error(finding, &error);
	if (audit_recover(folder, &error) < 0) {
		finding_advise(finding, "make the files in %s your own", folder);
		return finding_from_error(finding, &error);
	}
	if (access(path, F_OK) < 0)
		return finding_say(finding, STATUS_OK, "the first run will make it");

	if (audit_database_open(folder, &store, &error) < 0 ||
	    chain_open(store, &chain, &error) < 0) {
		finding_advise(finding, "move %s away, and the next run starts a new one", path);
		return finding_from_error(finding, &error);
	}
	return finding_say(finding, STATUS_OK, "%s opens; wardfs audit verify checks its rows",
			   path);
}

static void note_tracked(const char *path, void *finding)
{
	finding_add_path(finding, path);
}

enum status check_secrets(struct doctor *doctor, struct doctor_finding *finding)
{
	static const char caveat[] = "git's history is not protected";
	auto_policy struct policy *policy = NULL;
	struct error error;

	if (policy_new(doctor->config, &policy, &error) < 0 ||
	    policy_start(policy, &(struct surroundings){ 0 }, &error) < 0)
		return finding_from_error(finding, &error);

	policy_each_tracked(policy, note_tracked, finding);
	if (!finding->paths->child)
		return finding_say(finding, STATUS_OK,
				   "no file is exempt for being in git; but %s, so whatever was "
				   "once committed can be read",
				   caveat);

	finding_advise(finding,
		       "if one is a real secret, replace that secret and git rm --cached the file");
	return finding_say(finding, STATUS_WARNING,
			   "these are named like secrets, but an agent can read them: git tracks "
			   "them, and %s",
			   caveat);
}

/* The policy, the kernel's caches and the feed of changes each watch through an instance. */
#define INSTANCES_OF_A_VIEW 3

struct folder_count {
	const char *state; /* the state folder, if it is in the workspace; else NULL */
	long folders;
};

static int count_folder(const struct walk_entry *entry, void *context)
{
	struct folder_count *count = context;

	if (entry->type != DT_DIR || (count->state && text_equal(entry->path, count->state)))
		return WALK_SKIP;
	count->folders++;
	return 0;
}

/* A folder that cannot be listed gets no watch. */
static int discount_folder(UNUSED const char *path, int code, void *context)
{
	struct folder_count *count = context;

	count->folders -= code != -ENAMETOOLONG;
	return 0;
}

static long count_folders(const struct config *config, int root_fd)
{
	struct folder_count count = { path_below(config->state_dir, config->workspace_root), 1 };
	const struct folder_visitor visitor = { .visit = count_folder,
						.fail = discount_folder,
						.context = &count };

	folder_walk(root_fd, "", &visitor);
	return count.folders;
}

static long count_watches_of(const char *description)
{
	auto_fclose FILE *lines = fopen(description, "re");
	char line[512];
	long count = 0;

	while (lines && fgets(line, sizeof(line), lines))
		count += text_after(line, "inotify wd:") != NULL;
	return count;
}

/* The limit is for all of a user's programs together, and editors take many. */
static long count_watches_in_use(void)
{
	scoped(globfree) glob_t descriptions = { 0 };
	struct stat status;
	long count = 0;

	glob("/proc/[0-9]*/fdinfo/*", GLOB_NOSORT, NULL, &descriptions);
	for (size_t i = 0; i < descriptions.gl_pathc; i++) {
		if (stat(descriptions.gl_pathv[i], &status) == 0 && status.st_uid == geteuid())
			count += count_watches_of(descriptions.gl_pathv[i]);
	}
	return count;
}

static bool has_instances(void)
{
	int fds[INSTANCES_OF_A_VIEW];

	for (size_t i = 0; i < COUNT_OF(fds); i++)
		fds[i] = inotify_init1(IN_CLOEXEC);
	for (size_t i = 0; i < COUNT_OF(fds); i++)
		close_scoped(&fds[i]);
	return fds[COUNT_OF(fds) - 1] >= 0;
}

/* A user namespace has a limit of its own, besides the system's. */
static long watch_limit(void)
{
	const unsigned long of_system = (unsigned long)sysctl_read("fs/inotify/max_user_watches");
	const unsigned long of_namespace = (unsigned long)sysctl_read("user/max_inotify_watches");

	return (long)MIN(MIN(of_system, of_namespace), INT_MAX);
}

static void advise_raising(struct doctor_finding *finding, const char *limit, long value)
{
	finding_advise(finding,
		       "echo fs.inotify.%s=%ld | sudo tee -a /etc/sysctl.d/60-inotify.conf && "
		       "sudo sysctl --system",
		       limit, value);
}

enum status check_inotify(struct doctor *doctor, struct doctor_finding *finding)
{
	const struct config *config = doctor->config;
	auto_close const int root_fd = open(config->workspace_root, O_PATH | O_CLOEXEC);

	if (inotify_is_remote(root_fd)) {
		finding_advise(finding, "keep the workspace on a local disk");
		return finding_say(finding, STATUS_WARNING, "%s, so a view of it is slower",
				   inotify_advice(-EREMOTE));
	}
	if (!has_instances()) {
		advise_raising(finding, "max_user_instances",
			       MAX(1024, 2 * sysctl_read("fs/inotify/max_user_instances")));
		return finding_say(finding, STATUS_WARNING,
				   "inotify instances have run out, so a view is slower");
	}

	const long folders = count_folders(config, root_fd);
	const long needed = folders * INSTANCES_OF_A_VIEW;
	const long limit = watch_limit();
	const long spare = MAX(limit - count_watches_in_use(), 0);

	if (needed > spare)
		advise_raising(finding, "max_user_watches", MAX(524288, 2 * (limit + needed)));
	return finding_say(
		finding, needed > spare ? STATUS_WARNING : STATUS_OK,
		"a view of %ld folder%s takes up to %ld watches, and %ld of %ld are free", folders,
		folders == 1 ? "" : "s", needed, spare, limit);
}
