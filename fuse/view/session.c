#include "fuse/view/session.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "fuse/ops/ops.h"
#include "shared/state/mounts.h"

static struct fuse_session *new_session(struct guard *guard, const char *control_socket)
{
	char source[PATH_MAX + sizeof("fsname=")];
	auto_free char *options = NULL;

	snprintf(source, sizeof(source), "fsname=%s", control_socket);
	if (fuse_opt_add_opt(&options, "nosuid,nodev,noatime,subtype=" VIEW_SUBTYPE) < 0 ||
	    fuse_opt_add_opt_escaped(&options, source) < 0)
		return NULL;

	const char *arguments[] = { "wardfs", "-o", options };
	struct fuse_args parsed = FUSE_ARGS_INIT(COUNT_OF(arguments), (char **)arguments);
	struct fuse_session *session =
		fuse_session_new(&parsed, &ops_table, sizeof(ops_table), guard);

	fuse_opt_free_args(&parsed);
	return session;
}

/* libfuse and its helper complain on stderr, which goes to a file while one of these lasts. */
struct muffler {
	int complaints;
	int standard_error;
};

static struct muffler muffle(void)
{
	const struct muffler muffler = { memfd_create("complaints", MFD_CLOEXEC),
					 fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0) };

	if (muffler.standard_error >= 0)
		dup2(muffler.complaints, STDERR_FILENO);
	return muffler;
}

static void unmuffle(const struct muffler *muffler)
{
	dup2(muffler->standard_error, STDERR_FILENO);
	close_scoped(&muffler->standard_error);
	close_scoped(&muffler->complaints);
}

int session_mount(struct guard *guard, const char *mountpoint, const char *control_socket,
		  struct error *error)
{
	scoped(unmuffle) const struct muffler muffler = muffle();
	char complaint[512] = "";

	guard->session = new_session(guard, control_socket);
	if (guard->session && fuse_session_mount(guard->session, mountpoint) == 0) {
		const int r = fuse_session_custom_io(guard->session, &ops_io,
						     fuse_session_fd(guard->session));
		return r < 0 ? error_wrap(error, r, "cannot start the guard") : 0;
	}

	const ssize_t length = pread(muffler.complaints, complaint, sizeof(complaint) - 1, 0);
	return error_set(
		error, -EPERM,
		"cannot mount with FUSE at %s (%.*s); it takes the fuse3 package and a mountpoint "
		"of your own, or in a container CAP_SYS_ADMIN",
		mountpoint, length > 0 ? (int)strcspn(complaint, "\n") : 0, complaint);
}

int session_make_private(struct guard *guard, const char *mountpoint, struct error *error)
{
	/* O_PATH asks the guard nothing, which is as well, since it is not serving yet. */
	auto_close int root = checked(open(mountpoint, O_PATH | O_CLOEXEC));
	auto_close int device = checked(fcntl(fuse_session_fd(guard->session), F_DUPFD_CLOEXEC, 0));
	char adopted[32];

	if (root < 0 || device < 0)
		return error_wrap(error, MIN(root, device), "cannot open the private view");

	/* libfuse closes its device when it unmounts, and takes a /dev/fd path as one to adopt. */
	fuse_session_unmount(guard->session);
	snprintf(adopted, sizeof(adopted), "/dev/fd/%d", device);
	if (fuse_session_mount(guard->session, adopted) != 0)
		return error_set(error, -EIO, "cannot keep the private view");

	take_fd(&device);
	return take_fd(&root);
}

void session_close(struct guard *guard)
{
	if (!guard->session)
		return;

	/* The mount may have left its mountpoint already. */
	UNUSED scoped(unmuffle) const struct muffler muffler = muffle();
	fuse_session_unmount(guard->session);
	fuse_session_destroy(guard->session);
}
