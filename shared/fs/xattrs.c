#include "shared/fs/xattrs.h"

#include <linux/limits.h>
#include <sys/xattr.h>

#include "shared/base/error.h"
#include "shared/text/text.h"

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
