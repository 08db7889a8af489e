#include "jail/tree/system.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "shared/fs/folder.h"
#include "shared/fs/path.h"

static const struct {
	enum mount_kind kind;
	const char *path;
	const char *source;
} own[] = {
	{ MOUNT_PROC, "/proc", NULL },	     { MOUNT_DEV, "/dev", NULL },
	{ MOUNT_SCRATCH, "/run", NULL },     { MOUNT_SCRATCH, "/tmp", NULL },
	{ MOUNT_SCRATCH, "/var/tmp", NULL }, { MOUNT_LINK, "/var/run", "../run" },
};

/* Not /var, /srv or /mnt, where services keep their data and sockets. */
static const char *const shared[] = {
	"/usr",
	"/bin",
	"/sbin",
	"/lib",
	"/lib32",
	"/lib64",
	"/libx32",
	"/etc",
	"/opt",
	"/nix/store",
	"/gnu/store",
	"/sys/devices/system/cpu",
	"/sys/kernel/mm",
	/* These may be links that lead elsewhere. */
	"/etc/resolv.conf",
	"/etc/hosts",
	"/etc/localtime",
	"/etc/ssl/certs",
};

/* Root needs no capability to read what root owns, such as /etc/shadow and the host's keys. */
/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
static void mask_what_others_cannot_read(struct layout *layout, char path[static PATH_MAX])
{
	auto_close const int fd = checked(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
	auto_listing struct listing listing = { 0 };
	struct stat status;

	if (fd < 0 || listing_read(fd, "", &listing) < 0)
		return layout_mask(layout, path);

	for (int i = 0; i < listing.count; i++) {
		const struct dirent *entry = listing.entries[i];
		const bool is_folder = entry->d_type == DT_DIR;
		const int length = entry->d_type == DT_LNK ? -1 : path_push(path, entry->d_name);
		if (length < 0)
			continue;

		if (fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
		    !(status.st_mode & (is_folder ? S_IXOTH : S_IROTH)))
			layout_mask(layout, path);
		else if (is_folder)
			mask_what_others_cannot_read(layout, path);
		path[length] = '\0';
	}
}

void system_lay_out(struct layout *layout)
{
	for (size_t i = 0; i < COUNT_OF(own); i++)
		layout_put(layout, own[i].kind, own[i].source, own[i].path);
	for (size_t i = 0; i < COUNT_OF(shared); i++)
		layout_offer(layout, shared[i]);
	if (geteuid() == 0)
		mask_what_others_cannot_read(layout, (char[PATH_MAX]){ "/etc" });
}
