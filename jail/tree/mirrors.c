#include "jail/tree/mirrors.h"

#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

struct host_mount {
	char device[32];
	char root[PATH_MAX]; /* within its filesystem */
	char mountpoint[PATH_MAX];
};

/* The kernel writes a space, tab, newline or backslash as \ooo. */
static void unescape(char *text)
{
	char *to = text;

	for (const char *from = text; *from; to++) {
		const bool escaped = *from == '\\' && strspn(from + 1, "01234567") >= 3;

		*to = (char)(escaped ? (from[1] & 7) << 6 | (from[2] & 7) << 3 | (from[3] & 7)
				     : *from);
		from += escaped ? 4 : 1;
	}
	*to = '\0';
}

/* Escaped, a path can be four times as long as PATH_MAX. */
static bool next_mount(FILE *table, struct host_mount *ret_mount)
{
	auto_free char *root = NULL;
	auto_free char *mountpoint = NULL;

	if (fscanf(table, "%*s %*s %31s %ms %ms%*[^\n]", ret_mount->device, &root, &mountpoint) !=
	    3)
		return false;
	unescape(root);
	unescape(mountpoint);
	text_copy(ret_mount->root, sizeof(ret_mount->root), root);
	text_copy(ret_mount->mountpoint, sizeof(ret_mount->mountpoint), mountpoint);
	return true;
}

int mirrors_each(const char *path, void (*visit)(const char *mirror, void *context), void *context)
{
	auto_fclose FILE *table = fopen("/proc/self/mountinfo", "re");
	struct host_mount holder = { .device = "" };
	struct host_mount mount;
	char inner[PATH_MAX];
	char mirror[PATH_MAX];

	if (!table)
		return last_error();

	visit(path, context);
	while (next_mount(table, &mount)) {
		if (path_below(path, mount.mountpoint) &&
		    strlen(mount.mountpoint) >= strlen(holder.mountpoint))
			holder = mount;
	}
	if (!*holder.device)
		return 0; /* in a chroot, the root's mount is not listed */
	if (path_join(inner, holder.root, path_below(path, holder.mountpoint)) < 0)
		return -ENAMETOOLONG;

	rewind(table);
	while (next_mount(table, &mount)) {
		const char *rest =
			path_below(mount.root, inner) ? "" : path_below(inner, mount.root);

		if (rest && text_equal(mount.device, holder.device) &&
		    path_join(mirror, mount.mountpoint, rest) == 0)
			visit(mirror, context);
	}
	return 0;
}
