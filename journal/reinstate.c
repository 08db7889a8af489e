#include "journal/reinstate.h"

#include <fcntl.h>

#include "journal/content.h"
#include "shared/fs/file.h"

int reinstate_mode(int fd, const struct stat *status, mode_t mode)
{
	return S_ISLNK(status->st_mode) ? 0
					: checked(chmod(file_path_of(fd).text, mode & ALLPERMS));
}

int reinstate_content(int fd, const struct item *item)
{
	/* What was kept is opened first, so that the file is not emptied in vain. */
	auto_close const int kept = source_open_kept(&item->content);
	auto_close const int from_fd = kept < 0 ? kept : content_open(kept, O_RDONLY);
	if (from_fd < 0 && item->was.size > 0)
		return from_fd;

	auto_close int to_fd = content_open(fd, O_WRONLY);
	int r = MIN(to_fd, 0) ?: checked(ftruncate(to_fd, 0));
	if (r == 0 && from_fd >= 0)
		r = content_copy(from_fd, to_fd);
	return r ?: checked(close(take_fd(&to_fd)));
}

static int set_xattrs(int fd, const struct source *source)
{
	auto_xattrs struct xattrs xattrs = { 0 };

	if (!source->step)
		return 0;
	if (!(source->step->flags & STEP_TAKEN))
		return xattrs_write(fd, step_xattrs(source->step), source->step->xattrs_size);

	auto_close const int kept = source_open_kept(source);
	return kept < 0 ? 0
			: xattrs_read(kept, &xattrs) ?: xattrs_write(fd, xattrs.bytes, xattrs.size);
}

int reinstate_times(int fd, const struct stat *status, const struct item *item)
{
	const struct timespec times[] = { moment_to_timespec(item->was.accessed),
					  moment_to_timespec(item->was.modified) };
	const int r = checked(utimensat(AT_FDCWD, file_path_of(fd).text, times, 0));

	/* Only a file's owner may choose its times, though others may be free to change it. */
	return r == -EPERM && status->st_uid != geteuid() ? 0 : r;
}

int reinstate_attributes(int fd, const struct stat *status, const struct item *item)
{
	const struct image *was = &item->was;
	mode_t mode = was->mode;

	if (status->st_uid != geteuid() && geteuid() != 0)
		return 0;

	/* Only root can give a file away, and then its set-ID bits would mean someone else. */
	if ((status->st_uid != was->owner || status->st_gid != was->group) &&
	    fchownat(fd, "", was->owner, was->group, AT_EMPTY_PATH) < 0 && !S_ISDIR(mode))
		mode &= ~(mode_t)(S_ISUID | S_ISGID);
	return set_xattrs(fd, &item->attributes) ?: reinstate_mode(fd, status, mode);
}
