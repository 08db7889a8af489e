#include "shared/fs/file.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

int file_open_beneath(int folder_fd, const char *path, int flags)
{
	const struct open_how how = {
		.flags = (unsigned)flags | O_CLOEXEC,
		.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
	};

	return checked((int)syscall(SYS_openat2, folder_fd, path_or_dot(path), &how, sizeof(how)));
}

int file_open_parent(int folder_fd, const char *path)
{
	char parent[PATH_MAX];

	text_copy(parent, sizeof(parent), path);
	path_pop(parent);
	return file_open_beneath(folder_fd, parent, O_PATH | O_DIRECTORY);
}

int file_stat_beneath(int folder_fd, const char *path, struct stat *ret_status)
{
	const char *name = path_name(path);

	/* Asked by name, the kernel looks again when a view says the file was replaced. */
	auto_close const int fd = path_is_dots(name) ? file_open_beneath(folder_fd, path, O_PATH)
						     : file_open_parent(folder_fd, path);
	if (fd < 0)
		return fd;
	return checked(fstatat(fd, path_is_dots(name) ? "" : name, ret_status,
			       AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW));
}

int file_read_link(int fd, const char *path, char ret_text[static PATH_MAX])
{
	const ssize_t length = readlinkat(fd, path, ret_text, PATH_MAX - 1);
	if (length < 0)
		return last_error();

	ret_text[length] = '\0';
	return 0;
}

struct fd_path file_path_of(int fd)
{
	struct fd_path path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}

int file_reopen(int fd, int flags)
{
	return checked(open(file_path_of(fd).text, flags | O_CLOEXEC));
}

ssize_t file_read_all(int fd, size_t max_bytes, char **ret_bytes)
{
	auto_free char *bytes = NULL;
	size_t capacity = 0;
	size_t length = 0;

	while (length <= max_bytes) {
		if (length == capacity) {
			capacity = MIN(MAX(2 * capacity, 16 * KIB), max_bytes + 1);
			char *grown = realloc(bytes, capacity);
			if (!grown)
				return -ENOMEM;
			bytes = grown;
		}

		const ssize_t got = TEMP_FAILURE_RETRY(read(fd, bytes + length, capacity - length));
		if (got < 0)
			return last_error();
		if (got == 0) {
			bytes[length] = '\0';
			*ret_bytes = take_ptr(&bytes);
			return (ssize_t)length;
		}
		length += (size_t)got;
	}
	return -EFBIG;
}

ssize_t file_read_path(const char *path, size_t max_bytes, char **ret_bytes)
{
	/* Opening a FIFO or a device may do something, so its kind is looked at first. */
	auto_close const int place = checked(open(path, O_PATH | O_CLOEXEC));
	struct stat status;

	if (place < 0)
		return place;
	if (fstat(place, &status) < 0 || !S_ISREG(status.st_mode))
		return -EINVAL;
	if ((size_t)status.st_size > max_bytes)
		return -EFBIG;

	auto_close const int fd = file_reopen(place, O_RDONLY);

	return fd < 0 ? fd : file_read_all(fd, max_bytes, ret_bytes);
}

ssize_t file_read_at(int fd, void *bytes, size_t length, off_t offset)
{
	size_t done = 0;

	while (done < length) {
		const ssize_t got = TEMP_FAILURE_RETRY(
			pread(fd, (char *)bytes + done, length - done, offset + (off_t)done));
		if (got < 0)
			return last_error();
		if (got == 0)
			break;
		done += (size_t)got;
	}
	return (ssize_t)done;
}

int file_write_all(int fd, const void *bytes, size_t length)
{
	for (size_t done = 0; done < length;) {
		const ssize_t wrote =
			TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, length - done));
		if (wrote < 0)
			return last_error();
		done += (size_t)wrote;
	}
	return 0;
}

static int fill(int fd, const struct file_content *content)
{
	const int r = file_write_all(fd, content->bytes, content->length);
	if (r < 0)
		return r;
	if (fchmod(fd, content->mode) < 0)
		return last_error();
	if (content->modified &&
	    futimens(fd, (struct timespec[]){ *content->modified, *content->modified }) < 0)
		return last_error();
	return content->is_durable ? checked(fsync(fd)) : 0;
}

int file_replace(int folder_fd, const char *name, const struct file_content *content)
{
	char draft[NAME_MAX + 1];

	snprintf(draft, sizeof(draft), ".%.200s.%08x.tmp", name, arc4random());

	auto_close const int fd =
		checked(openat(folder_fd, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
	if (fd < 0)
		return fd;

	int r = fill(fd, content);
	if (r == 0)
		r = checked(renameat(folder_fd, draft, folder_fd, name));
	if (r < 0)
		unlinkat(folder_fd, draft, 0);
	return r;
}

#define ACL_ATTRIBUTE "system.posix_acl_access"

int xattrs_hand_over(const char *from, int to_fd)
{
	char names[XATTR_LIST_MAX];
	char value[XATTR_SIZE_MAX];

	const ssize_t length = listxattr(from, names, sizeof(names));
	if (length < 0)
		return errno == EOPNOTSUPP ? 0 : last_error();

	if (fgetxattr(to_fd, ACL_ATTRIBUTE, NULL, 0) > 0 && fremovexattr(to_fd, ACL_ATTRIBUTE) < 0)
		return last_error();

	for (const char *name = names; name < names + length; name += strlen(name) + 1) {
		if (text_after(name, "security."))
			continue;

		const ssize_t size = getxattr(from, name, value, sizeof(value));
		if (size < 0 || fsetxattr(to_fd, name, value, (size_t)size, 0) < 0)
			return last_error();
	}
	return 0;
}
