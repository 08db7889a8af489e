#include "jail/tree/system.h"

#include <fts.h>
#include <sys/stat.h>

#include "shared/base/scope.h"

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
static void mask_what_others_cannot_read(struct layout *layout, const char *folder)
{
	FTS *walk = fts_open((char *[]){ (char *)folder, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);

	if (!walk) {
		layout->failure = last_error();
		return;
	}
	for (FTSENT *entry; (entry = fts_read(walk));) {
		if (entry->fts_info == FTS_DP || entry->fts_info == FTS_NS ||
		    (entry->fts_statp->st_mode &
		     (S_ISDIR(entry->fts_statp->st_mode) ? S_IXOTH : S_IROTH)))
			continue;
		layout_mask(layout, entry->fts_path);
		fts_set(walk, entry, FTS_SKIP);
	}
	fts_close(walk);
}

void system_lay_out(struct layout *layout)
{
	for (size_t i = 0; i < COUNT_OF(own); i++)
		layout_put(layout, own[i].kind, own[i].source, own[i].path);
	for (size_t i = 0; i < COUNT_OF(shared); i++)
		layout_offer(layout, shared[i]);
	if (geteuid() == 0)
		mask_what_others_cannot_read(layout, "/etc");
}
