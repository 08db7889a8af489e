/* Copies file content and extended attributes, into the journal and back. */
#include "journal/content.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>

#include "shared/base/error.h"
#include "shared/fs/file.h"
#include "shared/text/text.h"

#define MAX_XATTRS_BYTES (16 * MIB)

void mode_restore(const struct saved_mode *saved)
{
	if (saved->fd >= 0)
		chmod(file_path_of(saved->fd).text, saved->mode);
}
#define auto_saved_mode scoped(mode_restore)

bool mode_widen(struct saved_mode *saved, int fd, mode_t bits)
{
	struct stat status;

	if (saved->fd >= 0 || fstat(fd, &status) < 0 || S_ISLNK(status.st_mode) ||
	    chmod(file_path_of(fd).text, (status.st_mode & ALLPERMS) | bits) < 0)
		return false;
	*saved = (struct saved_mode){ fd, status.st_mode & ALLPERMS };
	return true;
}

int content_open(int fd, int access)
{
	auto_saved_mode struct saved_mode saved = { .fd = -EBADF };

	const int opened = file_reopen(fd, access | O_NONBLOCK);
	if (opened == -EACCES &&
	    mode_widen(&saved, fd, access == O_RDONLY ? S_IRUSR : S_IRUSR | S_IWUSR))
		return file_reopen(fd, access | O_NONBLOCK);
	return opened;
}

static int copy_range(int from_fd, int to_fd, off_t at, off_t end)
{
	if (lseek(to_fd, at, SEEK_SET) < 0)
		return last_error();

	/* Unlike copy_file_range, this crosses filesystems. */
	for (ssize_t sent = 1; sent > 0 && at < end;) {
		sent = TEMP_FAILURE_RETRY(sendfile(to_fd, from_fd, &at, (size_t)(end - at)));
		if (sent < 0)
			return last_error();
	}
	return 0;
}

int content_copy(int from_fd, int to_fd)
{
	struct stat status;

	if (ioctl(to_fd, FICLONE, from_fd) == 0)
		return 0;
	if (fstat(from_fd, &status) < 0)
		return last_error();

	for (off_t end = 0; end < status.st_size;) {
		const off_t start = lseek(from_fd, end, SEEK_DATA);
		if (start < 0 && errno == ENXIO)
			break;

		end = start < 0 ? start : lseek(from_fd, start, SEEK_HOLE);
		const int r = end < 0 ? last_error() : copy_range(from_fd, to_fd, start, end);
		if (r < 0)
			return r;
	}
	return checked(ftruncate(to_fd, status.st_size));
}

/* Returns the length of the names, each of which ends with a NUL. */
static int list_names(int fd, char **ret_names)
{
	const struct fd_path path = file_path_of(fd);

	const int length = checked((int)listxattr(path.text, NULL, 0));
	if (length <= 0)
		return length == -EOPNOTSUPP ? 0 : length;

	*ret_names = malloc(XATTR_LIST_MAX);
	return *ret_names ? checked((int)listxattr(path.text, *ret_names, XATTR_LIST_MAX))
			  : -ENOMEM;
}

static int add_value(int fd, const char *name, struct xattrs *xattrs)
{
	const size_t name_size = strlen(name) + 1;
	const size_t start = xattrs->size + name_size + sizeof(uint32_t);
	if (start > MAX_XATTRS_BYTES)
		return -E2BIG;

	char *bytes = realloc(xattrs->bytes, start + XATTR_SIZE_MAX);
	if (!bytes)
		return -ENOMEM;
	xattrs->bytes = bytes;

	const int length =
		checked((int)getxattr(file_path_of(fd).text, name, bytes + start, XATTR_SIZE_MAX));
	if (length < 0)
		return length == -ENODATA ? 0 : length;

	memcpy(mempcpy(bytes + xattrs->size, name, name_size), &(uint32_t){ length },
	       sizeof(uint32_t));
	xattrs->size = start + (size_t)length;
	return 0;
}

int xattrs_read(int fd, struct xattrs *ret_xattrs)
{
	auto_saved_mode struct saved_mode saved = { .fd = -EBADF };
	auto_free char *names = NULL;
	const int length = list_names(fd, &names);
	int r = MIN(length, 0);

	for (int at = 0; r == 0 && at < length; at += (int)strlen(names + at) + 1) {
		r = add_value(fd, names + at, ret_xattrs);
		if (r == -EACCES && mode_widen(&saved, fd, S_IRUSR))
			r = add_value(fd, names + at, ret_xattrs);
	}
	return r;
}

struct stored_xattr {
	const char *name;
	const char *value;
	uint32_t length;
};

static bool next_xattr(const char **cursor, const char *end, struct stored_xattr *ret_xattr)
{
	const char *nul = *cursor == end ? NULL : memchr(*cursor, '\0', (size_t)(end - *cursor));
	if (!nul || (size_t)(end - nul) <= sizeof(uint32_t))
		return false;

	ret_xattr->name = *cursor;
	ret_xattr->value = nul + 1 + sizeof(uint32_t);
	memcpy(&ret_xattr->length, nul + 1, sizeof(uint32_t));
	if (ret_xattr->length > (size_t)(end - ret_xattr->value))
		return false;
	*cursor = ret_xattr->value + ret_xattr->length;
	return true;
}

static int unless_privileged(const char *name, int result)
{
	const bool is_ours = text_after(name, "user.") || text_after(name, "system.posix_acl");

	return is_ours ? checked(result) : 0;
}

int xattrs_write(int fd, const char *bytes, size_t size)
{
	const struct fd_path path = file_path_of(fd);
	auto_saved_mode struct saved_mode saved = { .fd = -EBADF };
	auto_free char *names = NULL;
	struct stored_xattr xattr;

	const int length = list_names(fd, &names);
	if (length < 0 || (length == 0 && size == 0))
		return length;

	int r = 0;
	mode_widen(&saved, fd, S_IWUSR);
	for (int at = 0; r == 0 && at < length; at += (int)strlen(names + at) + 1)
		r = unless_privileged(names + at, removexattr(path.text, names + at));

	/* An ACL can take away the permission that the others need, so it comes last. */
	for (int acls = 0; size && acls < 2; acls++)
		for (const char *at = bytes; r == 0 && next_xattr(&at, bytes + size, &xattr);)
			if ((text_after(xattr.name, "system.") != NULL) == acls)
				r = unless_privileged(xattr.name,
						      setxattr(path.text, xattr.name, xattr.value,
							       xattr.length, 0));
	return r;
}
