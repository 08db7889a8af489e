#include <fcntl.h>
#include <inttypes.h>
#include <sys/statvfs.h>

#include "audit/chain.h"
#include "audit/database.h"
#include "audit/log.h"
#include "audit/spool.h"
#include "cli/doctor/check.h"
#include "policy/policy.h"
#include "shared/fs/path.h"
#include "shared/state/state.h"
#include "shared/text/text.h"
#include "team/reserve/store.h"

/* With less, a guard cannot count on room for its spool and the audit. */
#define LEAST_ROOM_BYTES (SPOOL_RING_BYTES + 16 * MIB)

enum status check_config(struct examination *examination, struct finding *finding)
{
	struct error error;

	const int r =
		invocation_load_config(examination->invocation, NULL, &examination->config, &error);

	/* To ask from / or /root is no mistake, but there is no workspace to look at. */
	if (r == -EPERM) {
		finding_from_error(finding, &error);
		return STATUS_WARNING;
	}
	if (r < 0 || rules_check(examination->config, &error) < 0) {
		finding_advise(finding, "correct it as wardfs help settings describes");
		return finding_from_error(finding, &error);
	}
	return finding_say(finding, STATUS_OK, "the settings for %s are sound",
			   examination->config->workspace_root);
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

/* FOLDER becomes its nearest part that exists. */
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

enum status check_state(struct examination *examination, struct finding *finding)
{
	const struct config *config = examination->config;
	auto_reservation_store struct reservation_store reservation_store = RESERVATION_STORE_INIT;
	char folder[PATH_MAX];
	struct statvfs disk = { 0 };
	struct error error;

	if (state_locate(config, folder, &error) < 0)
		return finding_from_error(finding, &error);

	const bool has_reservation_store = reservation_store_exists(folder);
	const int r = check_writable(folder) ?: checked(statvfs(folder, &disk));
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

/* As a run's start does. To read every row is the job of audit verify. */
enum status check_audit(struct examination *examination, struct finding *finding)
{
	auto_store struct store *store = NULL;
	auto_chain struct chain *chain = NULL;
	char folder[PATH_MAX];
	char path[PATH_MAX];
	struct error error;

	if (!examination->config->enable_audit_log)
		return finding_say(finding, STATUS_OK, "it is turned off");
	if (state_locate(examination->config, folder, &error) < 0 ||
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

enum status check_secrets(struct examination *examination, struct finding *finding)
{
	static const char caveat[] = "git's history is not protected";
	auto_policy struct policy *policy = NULL;
	struct error error;

	if (policy_new(examination->config, &policy, &error) < 0 ||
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
