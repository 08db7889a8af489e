#include "cli/init/original.h"

#include <fcntl.h>
#include <unistr.h>

#include "shared/fs/draft.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/fs/stamp.h"
#include "shared/text/text.h"

/* A link may be the person's, into their dotfiles. It may also have come with the repository. */
static int locate(const char *workspace, const char *name, char ret_path[static PATH_MAX],
		  struct error *error)
{
	char named[PATH_MAX];
	struct stat status;

	const int r = path_join(named, workspace, name) ?: path_resolve(named, ret_path);
	if (r < 0)
		return error_wrap(error, r, "cannot reach it");
	if (lstat(named, &status) == 0 && stat(named, &status) < 0)
		return error_wrap(error, last_error(), "it is a link that cannot be followed");
	if (!path_below(ret_path, workspace) && !strstr(path_name(ret_path), strrchr(name, '.')))
		return error_set(error, -EXDEV, "it is a link to another kind of file, %s",
				 ret_path);
	return 0;
}

int original_read(const char *workspace, const char *name, struct original *original,
		  struct error *error)
{
	const int r = locate(workspace, name, original->path, error);
	if (r < 0)
		return r;

	auto_close const int fd = checked(open(original->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
	if (fd == -ENOENT)
		return 0;
	if (fd < 0 || fstat(fd, &original->status) < 0)
		return error_wrap(error, last_error(), "cannot read it");
	if (!S_ISREG(original->status.st_mode))
		return error_set(error, -EINVAL, "it is not a regular file");

	const ssize_t length = file_read_all(fd, ORIGINAL_MAX_BYTES, &original->text);
	if (length == -EFBIG)
		return error_set(error, -EFBIG, "it is larger than %zu MiB",
				 ORIGINAL_MAX_BYTES / MIB);
	if (length < 0)
		return error_wrap(error, (int)length, "cannot read it");
	if (strlen(original->text) != (size_t)length ||
	    u8_check((const uint8_t *)original->text, (size_t)length))
		return error_set(error, -EILSEQ, "it is not saved as UTF-8");
	return 0;
}

static int copy_attributes(const struct original *original, int fd)
{
	const struct stat *status = &original->status;

	return xattrs_hand_over(original->path, fd) ?: checked(fchown(fd, status->st_uid, status->st_gid))
		       ?: checked(fchmod(fd, status->st_mode & ALLPERMS));
}

static bool is_as_read(const struct original *original)
{
	struct stat status;

	if (lstat(original->path, &status) < 0)
		return !original->text;
	return original->text && stamp_matches(stamp_of(&original->status), &status);
}

static int write_draft(const struct original *original, const char *draft, const char *text)
{
	auto_close const int fd = checked(
		open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, original->text ? 0600 : 0666));
	if (fd < 0)
		return fd;

	const int r = original->text ? copy_attributes(original, fd) : 0;
	return r ?: file_write_all(fd, text, strlen(text)) ?: checked(fsync(fd));
}

int original_replace(const struct original *original, const char *text, struct error *error)
{
	char draft[PATH_MAX];

	if (original->text && access(original->path, W_OK) < 0)
		return error_wrap(error, last_error(), "cannot write it");
	if (original->status.st_nlink > 1)
		return error_set(error, -EMLINK,
				 "it has hard links, which replacing it would break");

	path_pop(strcpy(draft, original->path));
	int r = mkdir(draft, 0777) < 0 && errno != EEXIST ? last_error() : 0;
	r = r ?: path_push(draft, draft_name_new(0).text);
	if (r < 0)
		return error_wrap(error, r, "cannot make its folder");

	r = write_draft(original, draft, text);
	if (r == 0)
		r = is_as_read(original) ? checked(rename(draft, original->path)) : -ESTALE;
	if (r == 0)
		return 0;

	unlink(draft);
	return r == -ESTALE ? error_set(error, r, "another program has just changed it")
			    : error_wrap(error, r, "cannot write it");
}

void original_release(struct original *original)
{
	free(original->text);
}
