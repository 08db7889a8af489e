#include "jail/limits/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>

#include "shared/base/error.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define HIERARCHY "/sys/fs/cgroup"
#define NAME_PREFIX "wardfs-"
#define MAX_TABLE_BYTES (64 * KIB)

/* The processes live a level down, so that a cgroup2 mounted inside does not show the limits. */
#define LEAF "jail"

/*
 * A cgroup with processes in it cannot give controllers to its children, so a jail's goes beside
 * ours. Root may write anywhere, which is no delegation: it must be at the top.
 */
static int find_parent(char ret_path[static PATH_MAX])
{
	auto_close const int fd = checked(open("/proc/self/cgroup", O_RDONLY | O_CLOEXEC));
	auto_free char *table = NULL;

	if (fd < 0 || file_read_all(fd, MAX_TABLE_BYTES, &table) < 0 || !text_after(table, "0::/"))
		return -ENOENT;

	char *own = table + strlen("0::/");

	*strchrnul(own, '\n') = '\0';
	path_pop(own);
	if (geteuid() == 0 && *own)
		return -EPERM;

	/* Moving a process takes this right. */
	if (path_join(ret_path, HIERARCHY, own) < 0 || path_push(ret_path, "cgroup.procs") < 0 ||
	    access(ret_path, W_OK) < 0)
		return -EPERM;
	path_pop(ret_path);
	return 0;
}

static void remove_at(const char *path)
{
	char leaf[PATH_MAX];

	if (path_join(leaf, path, LEAF) == 0)
		rmdir(leaf);
	rmdir(path);
}

/* A wardfs that was killed leaves its cgroup behind, empty. */
static void sweep(const char *parent)
{
	auto_close const int fd = open(parent, O_PATH | O_CLOEXEC);
	auto_listing struct listing listing = { 0 };
	char path[PATH_MAX];

	if (listing_read(fd, "", &listing) < 0)
		return;
	for (int i = 0; i < listing.count; i++) {
		const char *name = listing.entries[i]->d_name;
		const char *owner = text_after(name, NAME_PREFIX);

		if (owner && checked(kill((pid_t)strtol(owner, NULL, 10), 0)) == -ESRCH &&
		    path_join(path, parent, name) == 0)
			remove_at(path);
	}
}

int cgroup_create(struct cgroup *ret_cgroup)
{
	char parent[PATH_MAX];
	char entry[PATH_MAX];

	const int r = find_parent(parent);
	if (r < 0)
		return r;

	sweep(parent);
	snprintf(ret_cgroup->path, PATH_MAX, "%s/" NAME_PREFIX "%d-%08x", parent, getpid(),
		 arc4random());
	ret_cgroup->entry_fd = checked(mkdir(ret_cgroup->path, 0755))
				       ?: path_join(entry, ret_cgroup->path, LEAF)
				       ?: checked(mkdir(entry, 0755))
				       ?: MIN(path_push(entry, "cgroup.procs"), 0)
				       ?: checked(open(entry, O_WRONLY | O_CLOEXEC));
	if (ret_cgroup->entry_fd < 0)
		remove_at(ret_cgroup->path);
	return MIN(ret_cgroup->entry_fd, 0);
}

int cgroup_set(const struct cgroup *cgroup, const char *file, int64_t value)
{
	char path[PATH_MAX];
	auto_close const int fd =
		path_join(path, cgroup->path, file) ?: checked(open(path, O_WRONLY | O_CLOEXEC));

	return fd < 0 ? fd : MIN(checked(dprintf(fd, "%" PRId64, value)), 0);
}

void cgroup_remove(struct cgroup *cgroup)
{
	if (cgroup->entry_fd < 0)
		return;
	close(take_fd(&cgroup->entry_fd));
	remove_at(cgroup->path);
}
