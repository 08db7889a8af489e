/*
 * Trials run this very program on a scratch workspace, with no settings and a state folder of their
 * own. So they show what the system allows, and leave nothing in the person's audit.
 */
#include <fcntl.h>
#include <ftw.h>

#include "cli/doctor/check.h"
#include "shared/base/clock.h"
#include "shared/config/setting.h"
#include "shared/fs/path.h"
#include "shared/fs/process.h"
#include "shared/text/text.h"

#define TIMEOUT_NS (60 * NS_PER_SECOND)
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

static int trial_begin(struct trial *trial, struct error *error)
{
	const char *temporary = getenv("TMPDIR");

	if (!temporary || *temporary != '/')
		temporary = P_tmpdir;
	if (!realpath("/proc/self/exe", trial->program))
		return error_set(error, last_error(),
				 "cannot find wardfs's own program; mount /proc");

	int r = path_join(trial->folder, temporary, "wardfs-doctor-XXXXXX");
	if (r == 0)
		r = mkdtemp(trial->folder) ? open(trial->folder, O_PATH | O_CLOEXEC) : -1;
	trial->fd = r = r == -1 ? last_error() : r;
	if (r >= 0)
		r = checked(mkdirat(trial->fd, WORKSPACE, 0700))
			    ?: checked(mkdirat(trial->fd, VIEW, 0700)) ?: make_environment(trial);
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
		.timeout_ns = TIMEOUT_NS,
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

	const int r = MIN(plain, 0) ?: checked(faccessat(trial->fd, WORKSPACE "/notes", F_OK, 0));
	if (r < 0)
		return error_set(error, r,
				 "a view mounts, but a file cannot be made in it: %s; wardfs needs "
				 "Linux 5.6 or later, and room in TMPDIR",
				 strerror(-r));
	return secret == -EACCES ? 0 : error_set(error, -EIO, "a view does not refuse .env");
}

enum status check_mount(UNUSED struct examination *examination, struct finding *finding)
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

enum status check_jail(UNUSED struct examination *examination, struct finding *finding)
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
