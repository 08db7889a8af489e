#include "cli/doctor/check.h"
#include "control/wire.h"
#include "fuse/mountpoint.h"
#include "shared/fs/process.h"
#include "shared/text/hunks.h"

enum status check_fuse(UNUSED struct examination *examination, struct finding *finding)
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

enum status check_stale_mounts(UNUSED struct examination *examination, struct finding *finding)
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

enum status check_git(UNUSED struct examination *examination, struct finding *finding)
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
