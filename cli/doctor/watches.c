#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include "cli/doctor/check.h"
#include "shared/fs/folder.h"
#include "shared/fs/inotify.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* The policy, the kernel's caches and the feed of changes each watch through an instance. */
#define INSTANCES_OF_A_VIEW 3

/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
static long count_folders(const struct config *config, int root_fd, char path[static PATH_MAX])
{
	auto_listing struct listing listing = { 0 };
	const char *state = path_below(config->state_dir, config->workspace_root);
	long count = 1;

	if ((state && text_equal(path, state)) || listing_read(root_fd, path, &listing) < 0)
		return 0;

	for (int i = 0; i < listing.count; i++) {
		const struct dirent *entry = listing.entries[i];
		const int length = entry->d_type == DT_DIR ? path_push(path, entry->d_name) : -1;
		if (length < 0)
			continue;

		count += count_folders(config, root_fd, path);
		path[length] = '\0';
	}
	return count;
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

static void advise_raising(struct finding *finding, const char *limit, long value)
{
	finding_advise(finding,
		       "echo fs.inotify.%s=%ld | sudo tee -a /etc/sysctl.d/60-inotify.conf && "
		       "sudo sysctl --system",
		       limit, value);
}

enum status check_inotify(struct examination *examination, struct finding *finding)
{
	const struct config *config = examination->config;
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

	const long folders = count_folders(config, root_fd, (char[PATH_MAX]){ "" });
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
