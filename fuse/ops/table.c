#include "fuse/core/guard.h"
#include "fuse/ops/ops.h"

static void op_init(void *userdata, struct fuse_conn_info *connection)
{
	const struct guard *guard = userdata;

	/*
	 * Left out on purpose: the writeback cache, which loses the writer and reports limits too
	 * late; AUTO_INVAL_DATA, which is the watcher's job; and cached symlinks, since where a
	 * link leads depends on other links.
	 */
	unsigned wanted = FUSE_CAP_ASYNC_READ | FUSE_CAP_ASYNC_DIO | FUSE_CAP_PARALLEL_DIROPS |
			  FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_DONT_MASK | FUSE_CAP_POSIX_LOCKS |
			  FUSE_CAP_FLOCK_LOCKS;

	if (guard->config->audit_level != AUDIT_LEVEL_ALL)
		wanted |= FUSE_CAP_READDIRPLUS;
	connection->want = wanted & connection->capable;
	connection->max_write = MIN(connection->max_write, MAX_TRANSFER_BYTES);
	connection->max_background = 64;
}

const struct fuse_lowlevel_ops ops_table = {
	.init = op_init,
	.lookup = op_lookup,
	.forget = op_forget,
	.forget_multi = op_forget_multi,
	.readlink = op_readlink,
	.opendir = op_opendir,
	.readdir = op_readdir,
	.readdirplus = op_readdirplus,
	.getattr = op_getattr,
	.setattr = op_setattr,
	.access = op_access,
	.statfs = op_statfs,
	.getxattr = op_getxattr,
	.listxattr = op_listxattr,
	.setxattr = op_setxattr,
	.removexattr = op_removexattr,
	.mknod = op_mknod,
	.mkdir = op_mkdir,
	.symlink = op_symlink,
	.link = op_link,
	.unlink = op_unlink,
	.rmdir = op_rmdir,
	.rename = op_rename,
	.open = op_open,
	.create = op_create,
	.flush = op_flush,
	.release = op_release,
	.read = op_read,
	.write = op_write,
	.fsync = op_fsync,
	.fsyncdir = op_fsyncdir,
	.fallocate = op_fallocate,
	.lseek = op_lseek,
	.copy_file_range = op_copy_file_range,
	.getlk = op_getlk,
	.setlk = op_setlk,
	.flock = op_flock,
};
