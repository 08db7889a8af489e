/* Reading a client's settings file through its links, and replacing it by a draft. */
#include "mcp/setup/settings_file.h"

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

	int r = path_join(named, workspace, name);
	if (r == 0)
		r = path_resolve(named, ret_path);
	if (r < 0)
		return error_wrap(error, r, "cannot reach it");
	if (lstat(named, &status) == 0 && stat(named, &status) < 0)
		return error_wrap(error, last_error(), "it is a link that cannot be followed");
	if (!path_below(ret_path, workspace) && !strstr(path_name(ret_path), strrchr(name, '.')))
		return error_set(error, -EXDEV, "it is a link to another kind of file, %s",
				 ret_path);
	return 0;
}

int settings_file_read(const char *workspace, const char *name, struct settings_file *file,
		       struct error *error)
{
	const int r = locate(workspace, name, file->path, error);
	if (r < 0)
		return r;

	auto_close const int fd = checked(open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
	if (fd == -ENOENT)
		return 0;
	if (fd < 0 || fstat(fd, &file->status) < 0)
		return error_wrap(error, last_error(), "cannot read it");
	if (!S_ISREG(file->status.st_mode))
		return error_set(error, -EINVAL, "it is not a regular file");

	const ssize_t length = file_read_all(fd, SETTINGS_FILE_MAX_BYTES, &file->text);
	if (length == -EFBIG)
		return error_set(error, -EFBIG, "it is larger than %zu MiB",
				 SETTINGS_FILE_MAX_BYTES / MIB);
	if (length < 0)
		return error_wrap(error, (int)length, "cannot read it");
	if (strlen(file->text) != (size_t)length ||
	    u8_check((const uint8_t *)file->text, (size_t)length))
		return error_set(error, -EILSEQ, "it is not saved as UTF-8");
	return 0;
}

static int copy_attributes(const struct settings_file *file, int fd)
{
	const struct stat *status = &file->status;

	int r = xattrs_hand_over(file->path, fd);
	if (r < 0)
		return r;
	r = checked(fchown(fd, status->st_uid, status->st_gid));
	if (r < 0)
		return r;
	return checked(fchmod(fd, status->st_mode & ALLPERMS));
}

static bool is_as_read(const struct settings_file *file)
{
	struct stat status;

	if (lstat(file->path, &status) < 0)
		return !file->text;
	return file->text && stamp_matches(stamp_of(&file->status), &status);
}

static int write_draft(const struct settings_file *file, const char *draft, const char *text)
{
	auto_close const int fd = checked(
		open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file->text ? 0600 : 0666));
	if (fd < 0)
		return fd;

	int r = file->text ? copy_attributes(file, fd) : 0;
	if (r < 0)
		return r;
	r = file_write_all(fd, text, strlen(text));
	if (r < 0)
		return r;
	return checked(fsync(fd));
}

/*
 * Not file_replace: the draft takes over owner and attributes, and the file may change meanwhile.
 */
int settings_file_replace(const struct settings_file *file, const char *text, struct error *error)
{
	char draft[PATH_MAX];

	if (file->text && access(file->path, W_OK) < 0)
		return error_wrap(error, last_error(), "cannot write it");
	if (file->status.st_nlink > 1)
		return error_set(error, -EMLINK,
				 "it has hard links, which replacing it would break");

	path_pop(strcpy(draft, file->path));

	int r = mkdir(draft, 0777) < 0 && errno != EEXIST ? last_error() : 0;
	if (r == 0)
		r = path_push(draft, draft_name_new(0).text);
	if (r < 0)
		return error_wrap(error, r, "cannot make its folder");

	r = write_draft(file, draft, text);
	if (r == 0)
		r = is_as_read(file) ? checked(rename(draft, file->path)) : -ESTALE;
	if (r == 0)
		return 0;

	unlink(draft);
	return r == -ESTALE ? error_set(error, r, "another program has just changed it")
			    : error_wrap(error, r, "cannot write it");
}

void settings_file_release(struct settings_file *file)
{
	free(file->text);
}
