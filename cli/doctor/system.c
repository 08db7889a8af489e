/* The checks of this machine, whatever the workspace. */
#include <fcntl.h>
#include <ftw.h>

#include "cli/doctor/check.h"
#include "control/wire.h"
#include "fuse/mountpoint.h"
#include "jail/bubblewrap.h"
#include "launcher/package/archive.h"
#include "launcher/registry/http_client.h"
#include "launcher/settings.h"
#include "shared/base/clock.h"
#include "shared/config/setting.h"
#include "shared/fs/path.h"
#include "shared/fs/process.h"
#include "shared/text/hunks.h"
#include "shared/text/text.h"

enum status check_fuse(UNUSED struct doctor *doctor, struct doctor_finding *finding)
{
	char helper[PATH_MAX];
	struct error error;

	if (mountpoint_check_fuse(&error) < 0)
		return finding_from_error(finding, &error);
	if (process_find_program("fusermount3", NULL, helper) == 0)
		return finding_say(finding, STATUS_OK, "/dev/fuse opens, and there is %s", helper);
	if (geteuid() == 0)
		return finding_say(finding, STATUS_OK, "/dev/fuse opens, and root needs no helper");

	finding_advise(finding, "install the fuse3 package");
	return finding_say(finding, STATUS_BROKEN, "there is no fusermount3 on PATH");
}

/* The socket is tried first, since a question to a guard that is only stopped would hang. */
static void note_if_stale(const struct view_mount *view, void *finding)
{
	auto_close const int connection = wire_connect(view->control_socket);

	if (connection < 0 ? mountpoint_is_dead(view->mountpoint) : mountpoint_is_stuck(view))
		finding_add_path(finding, view->mountpoint);
}

enum status check_stale_mounts(UNUSED struct doctor *doctor, struct doctor_finding *finding)
{
	const int r = mounts_each_view(note_if_stale, finding);

	if (r < 0) {
		finding_advise(finding, "mount /proc");
		return finding_say(finding, STATUS_BROKEN, "cannot read the table of mounts: %s",
				   strerror(-r));
	}
	if (!finding->paths->child)
		return finding_say(finding, STATUS_OK, "no view has lost its guard");

	finding_advise(finding, "run wardfs unmount on each, which also completes its audit");
	return finding_say(finding, STATUS_WARNING, "these views have lost their guard");
}

enum status check_git(UNUSED struct doctor *doctor, struct doctor_finding *finding)
{
	const struct version empty = { 0 };
	struct hunks hunks = { 0 };
	char git[PATH_MAX];
	struct error error;

	const int r = hunks_make(&empty, &empty, HUNKS_AS_GIT, &hunks, &error);

	free(hunks.text);
	if (r < 0)
		return finding_from_error(finding, &error);
	if (process_find_program("git", NULL, git) == 0)
		return finding_say(finding, STATUS_OK, "libgit2 loads, and there is %s", git);

	finding_advise(finding, "install git");
	return finding_say(
		finding, STATUS_WARNING,
		"there is no git on PATH, so wardfs cannot read a repository's index or config");
}

/* bubblewrap and user namespaces. */

#define PROBE_TIMEOUT_NS (30 * NS_PER_SECOND)

/* Confines nothing: it only gives bubblewrap the permission that Ubuntu withholds by default. */
#define APPARMOR_PROFILE \
	"abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }"
#define APPARMOR_FILE "/etc/apparmor.d/bwrap"

#define SET_FOR_GOOD(setting) \
	"echo " setting " | sudo tee /etc/sysctl.d/60-userns.conf && sudo sysctl --system"

static const struct userns_obstacle {
	const char *sysctl;
	long value;
	const char *cause;
	const char *fix;
} obstacles[] = {
	{ "user/max_user_namespaces", 0, "user.max_user_namespaces is 0",
	  SET_FOR_GOOD("user.max_user_namespaces=15000") },
	{ "kernel/unprivileged_userns_clone", 0, "kernel.unprivileged_userns_clone is 0",
	  SET_FOR_GOOD("kernel.unprivileged_userns_clone=1") },
	{ "kernel/apparmor_restrict_unprivileged_userns", 1,
	  "AppArmor grants them only to programs whose profile says so",
	  "echo '" APPARMOR_PROFILE "' | sudo tee " APPARMOR_FILE
	  " && sudo apparmor_parser --replace " APPARMOR_FILE },
};

enum status check_bubblewrap(UNUSED struct doctor *doctor, struct doctor_finding *finding)
{
	struct error error;
	const char *program = bubblewrap_find(&error);

	return program ? finding_say(finding, STATUS_OK, "there is %s", program)
		       : finding_from_error(finding, &error);
}

static enum status explain_refusal(const char *complaint, struct doctor_finding *finding)
{
	const int length = (int)strcspn(complaint, "\n");

	for (size_t i = 0; i < COUNT_OF(obstacles); i++) {
		if (sysctl_read(obstacles[i].sysctl) != obstacles[i].value)
			continue;
		finding_advise(finding, "%s", obstacles[i].fix);
		return finding_say(finding, STATUS_BROKEN,
				   "wardfs run needs user namespaces, but %s (%.*s)",
				   obstacles[i].cause, length, complaint);
	}
	finding_advise(finding, "leave the chroot or container, or let its seccomp and AppArmor "
				"profiles admit new namespaces");
	return finding_say(finding, STATUS_BROKEN,
			   "wardfs run needs user namespaces, which are refused (%.*s)", length,
			   complaint);
}

/* bubblewrap itself has to try: AppArmor and a setuid bit both make it differ from us. */
enum status check_namespaces(UNUSED struct doctor *doctor, struct doctor_finding *finding)
{
	auto_free char *complaint = NULL;
	struct error error;
	int status;

	const char *program = bubblewrap_find(&error);
	if (!program)
		return finding_from_error(finding, &error);

	const struct capture capture = {
		.program = program,
		.arguments = (const char *[]){ program, "--unshare-user", "--unshare-pid",
					       "--unshare-net", "--ro-bind", "/", "/", "--",
					       program, "--version", NULL },
		.environment = (const char *[]){ NULL },
		.folder_fd = -EBADF,
		.stream = STDERR_FILENO,
		.timeout_ns = PROBE_TIMEOUT_NS,
		.max_bytes = MIB,
	};
	const ssize_t length = process_capture(&capture, &complaint, &status);
	if (length < 0) {
		error_write(&error, 0, "cannot run %s: %s; install the bubblewrap package anew",
			    program, strerror((int)-length));
		return finding_from_error(finding, &error);
	}
	return status == 0 ? finding_say(finding, STATUS_OK, "bubblewrap can make user namespaces")
			   : explain_refusal(complaint, finding);
}

/*
 * Trials run this very program on a scratch workspace, with no settings and a state folder of their
 * own. So they show what the system allows, and leave nothing in the person's audit.
 */

#define TRIAL_TIMEOUT_NS (60 * NS_PER_SECOND)
#define WORKSPACE "workspace"
#define VIEW "view"
#define WORDS(...) ((const char *[]){ "wardfs", __VA_ARGS__, NULL })

struct trial {
	char program[PATH_MAX];
	char folder[PATH_MAX];
	int fd;
	char config_home[PATH_MAX + 32];
	char state_home[PATH_MAX + 32];
	const char **environment;
};

static int make_environment(struct trial *trial)
{
	size_t count = 0;

	while (environ[count])
		count++;
	trial->environment = calloc(count + 3, sizeof(*trial->environment));
	if (!trial->environment)
		return -ENOMEM;

	const char **next = trial->environment;

	sprintf(trial->config_home, "XDG_CONFIG_HOME=%s/config", trial->folder);
	sprintf(trial->state_home, "XDG_STATE_HOME=%s/state", trial->folder);
	*next++ = trial->config_home;
	*next++ = trial->state_home;
	for (char **entry = environ; *entry; entry++) {
		if (!text_after(*entry, SETTING_VARIABLE_PREFIX) && !text_after(*entry, "XDG_"))
			*next++ = *entry;
	}
	return 0;
}

static int make_folders(struct trial *trial, const char *temporary)
{
	const int r = path_join(trial->folder, temporary, "wardfs-doctor-XXXXXX");
	if (r < 0)
		return r;
	if (!mkdtemp(trial->folder))
		return last_error();

	trial->fd = open(trial->folder, O_PATH | O_CLOEXEC);
	if (trial->fd < 0 || mkdirat(trial->fd, WORKSPACE, 0700) < 0 ||
	    mkdirat(trial->fd, VIEW, 0700) < 0)
		return last_error();
	return 0;
}

static int trial_begin(struct trial *trial, struct error *error)
{
	const char *temporary = getenv("TMPDIR");

	if (!temporary || *temporary != '/')
		temporary = P_tmpdir;
	if (!realpath("/proc/self/exe", trial->program))
		return error_set(error, last_error(),
				 "cannot find wardfs's own program; mount /proc");

	int r = make_folders(trial, temporary);
	if (r == 0)
		r = make_environment(trial);
	return r < 0 ? error_set(error, r, "cannot make a folder in %s: %s; set TMPDIR to another",
				 temporary, strerror(-r))
		     : 0;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *position)
{
	remove(path);
	return 0;
}

/* Not folder_remove_all, which would enter a view that failed to unmount, and could hang there. */
static void trial_end(struct trial *trial)
{
	if (trial->fd >= 0)
		nftw(trial->folder, remove_entry, 8, FTW_DEPTH | FTW_MOUNT | FTW_PHYS);
	close_scoped(&trial->fd);
	free(trial->environment);
}
#define auto_trial scoped(trial_end)

static int trial_run(const struct trial *trial, const char *const *arguments, struct error *error)
{
	const struct capture capture = {
		.program = trial->program,
		.arguments = arguments,
		.environment = trial->environment,
		.folder_fd = trial->fd,
		.stream = STDERR_FILENO,
		.timeout_ns = TRIAL_TIMEOUT_NS,
		.max_bytes = MIB,
	};
	auto_free char *complaints = NULL;
	int status;

	const ssize_t length = process_capture(&capture, &complaints, &status);
	if (length < 0)
		return error_wrap(error, (int)length, "cannot try wardfs %s", arguments[1]);
	if (status == 0)
		return 0;

	/* Warnings may come first. */
	const char *last = complaints;

	for (char *rest = complaints, *line; (line = strsep(&rest, "\n"));)
		last = *line ? line : last;
	return error_set(error, -EIO, "wardfs %s fails: %s", arguments[1],
			 text_after(last, "wardfs: ") ?: last);
}

static int use_view(const struct trial *trial, struct error *error)
{
	const int flags = O_WRONLY | O_CREAT | O_CLOEXEC;
	auto_close const int plain = checked(openat(trial->fd, VIEW "/notes", flags, 0600));
	auto_close const int secret = checked(openat(trial->fd, VIEW "/.env", flags, 0600));

	const int r =
		plain < 0 ? plain : checked(faccessat(trial->fd, WORKSPACE "/notes", F_OK, 0));
	if (r < 0)
		return error_set(error, r,
				 "a view mounts, but a file cannot be made in it: %s; wardfs needs "
				 "Linux 5.6 or later, and room in TMPDIR",
				 strerror(-r));
	return secret == -EACCES ? 0 : error_set(error, -EIO, "a view does not refuse .env");
}

enum status check_mount(UNUSED struct doctor *doctor, struct doctor_finding *finding)
{
	auto_trial struct trial trial = { .fd = -EBADF };
	struct error error;
	struct error later;

	if (trial_begin(&trial, &error) < 0 ||
	    trial_run(&trial, WORDS("mount", WORKSPACE, VIEW), &error) < 0)
		return finding_from_error(finding, &error);

	const int r = use_view(&trial, &error);

	if (trial_run(&trial, WORDS("unmount", "--force", VIEW), r < 0 ? &later : &error) < 0 ||
	    r < 0)
		return finding_from_error(finding, &error);
	return finding_say(finding, STATUS_OK, "a trial view took a file, and refused .env");
}

enum status check_jail(UNUSED struct doctor *doctor, struct doctor_finding *finding)
{
	auto_trial struct trial trial = { .fd = -EBADF };
	struct error error;

	if (trial_begin(&trial, &error) == 0 &&
	    trial_run(&trial,
		      WORDS("run", "--workspace", WORKSPACE, "--no-net", "/bin/sh", "-c", ":"),
		      &error) == 0)
		return finding_say(finding, STATUS_OK, "a command ran in a trial jail");

	finding_advise(finding, "wardfs run needs bubblewrap 0.8 or later, and in a container a "
				"/proc with nothing mounted over it");
	return finding_from_error(finding, &error);
}

/* The launcher's settings, libraries and limits. */

/* Whether PATH can be written, or else made. */
static int check_can_write(const char *path)
{
	char place[PATH_MAX];
	int r;

	text_copy(place, sizeof(place), path);
	while ((r = checked(access(place, W_OK))) == -ENOENT && *path_name(place))
		path_pop(place);
	return r;
}

static int check_place(const char *path, const char *key, struct error *error)
{
	const int r = check_can_write(path);

	return r < 0 ? error_set(error, r, "cannot write %s: %s; set %s in " LAUNCHER_CONFIG, path,
				 strerror(-r), key)
		     : 0;
}

enum status check_launcher(UNUSED struct doctor *doctor, struct doctor_finding *finding)
{
	auto_launcher_settings struct launcher_settings *loaded = NULL;
	struct error error;

	if (launcher_settings_load(&loaded, &error) < 0) {
		finding_advise(finding, "correct that setting, or remove it");
		return finding_say(finding, STATUS_BROKEN, "%s", error.message);
	}
	if (http_load_library(&error) < 0 || archive_load_library(&error) < 0 ||
	    check_place(loaded->cache_dir, "cache_dir", &error) < 0 ||
	    (loaded->audit_enabled &&
	     check_place(loaded->audit_log_file, "audit_log_file", &error) < 0))
		return finding_from_error(finding, &error);
	return finding_say(finding, STATUS_OK,
			   "its settings and libraries load, and its cache is %s",
			   loaded->cache_dir);
}

enum status check_limits(UNUSED struct doctor *doctor, struct doctor_finding *finding)
{
	auto_launcher_settings struct launcher_settings *loaded = launcher_settings_salvage();

	if (loaded && !limits_are_enforceable(&loaded->limits)) {
		finding_advise(finding,
			       "remove it from " LAUNCHER_CONFIG ", or start the client under "
			       "systemd-run --user --scope");
		return finding_say(
			finding, STATUS_BROKEN,
			"no server will launch: here max_pids or max_cpu needs a cgroup");
	}
	if (limits_are_enforceable(&(struct limits){ .millicores = 1500, .processes = 1 }))
		return finding_say(finding, STATUS_OK, "a cgroup can limit a jail as a whole");
	return finding_say(finding, STATUS_OK,
			   "rlimits can limit each process, and CPUs only whole%s",
			   limits_are_enforceable(&(struct limits){ .processes = 1 })
				   ? ""
				   : "; root's number of processes has no limit");
}
