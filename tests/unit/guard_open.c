/* A real guard with no mount: the test plays the kernel, over a pair of sockets. */
#include <criterion/criterion.h>
#include <linux/fuse.h>
#include <sqlite3.h>
#include <sys/socket.h>

#include "fuse/core/guard.h"
#include "fuse/ops/ops.h"
#include "shared/config/load.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/state/state.h"

static char scratch[PATH_MAX];
static struct config *config;
static struct policy *policy;
static struct guard guard;
static struct loop loop;
static sqlite3 *audit_blocker;
static int kernel_fd;

struct reply {
	struct fuse_out_header header;
	union {
		struct fuse_entry_out entry;
		char bytes[512];
	};
};

static struct reply ask(uint32_t opcode, uint64_t node, const void *fixed, size_t size,
			const char *name)
{
	struct fuse_in_header header = { .opcode = opcode, .unique = 2, .nodeid = node };
	const struct iovec parts[] = { { &header, sizeof(header) },
				       { (void *)fixed, size },
				       { (void *)name, name ? strlen(name) + 1 : 0 } };
	struct reply reply;

	header.len = (uint32_t)(sizeof(header) + size + parts[2].iov_len);
	cr_assert_eq(writev(kernel_fd, parts, COUNT_OF(parts)), header.len);
	do
		cr_assert_gt(read(kernel_fd, &reply, sizeof(reply)), 0);
	while (reply.header.unique != header.unique);
	return reply;
}

static void make_file(const char *path)
{
	cr_assert_eq(mknod(path, S_IFREG | 0600, 0), 0);
}

/* While the database is locked, nothing leaves the audit's spool. */
static void block_audit(const char *state_folder)
{
	char path[PATH_MAX];

	cr_assert_eq(path_join(path, state_folder, "audit.db"), 0);
	cr_assert_eq(sqlite3_open(path, &audit_blocker), SQLITE_OK);
	sqlite3_busy_timeout(audit_blocker, 60000);
	cr_assert_eq(sqlite3_exec(audit_blocker, "BEGIN EXCLUSIVE", NULL, NULL, NULL), SQLITE_OK);
}

static void connect_guard(void)
{
	struct fuse_args arguments = FUSE_ARGS_INIT(1, (char **)(const char *[]){ "wardfs" });
	const struct fuse_init_in init = { FUSE_KERNEL_VERSION, FUSE_KERNEL_MINOR_VERSION,
					   .flags = 0 };
	int ends[2];

	guard.session = fuse_session_new(&arguments, &ops_table, sizeof(ops_table), &guard);
	fuse_opt_free_args(&arguments);
	cr_assert(guard.session && socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
	kernel_fd = ends[0];
	cr_assert_eq(fuse_session_custom_io(guard.session, &ops_io, ends[1]), 0);
	cr_assert_eq(loop_start(&loop, guard.session, &guard.parking), 0);
	cr_assert_eq(ask(FUSE_INIT, 0, &init, sizeof(init), NULL).header.error, 0);
}

static void set_up(void)
{
	static char state_folder[PATH_MAX];
	struct error error;

	strcpy(scratch, "/tmp/wardfs-guard-XXXXXX");
	cr_assert(mkdtemp(scratch) && chdir(scratch) == 0 && mkdir("workspace", 0700) == 0);
	cr_assert_eq(path_join(state_folder, scratch, "state"), 0);
	clearenv();
	setenv("HOME", scratch, 1);
	setenv("WARDFS_STATE_DIR", state_folder, 1);
	make_file("workspace/file");

	cr_assert_eq(
		config_load(&(struct config_request){ .workspace = "workspace" }, &config, &error),
		0, "%s", error.message);
	cr_assert_eq(policy_new(config, &policy, &error), 0);
	cr_assert_eq(state_create(config, state_folder, &error), 0);
	cr_assert_eq(policy_start(policy, &(struct surroundings){ 0 }, &error), 0);

	const struct audit_run run = { .state_folder = state_folder,
				       .workspace = config->workspace_root,
				       .agent = "agent",
				       .command = "mount",
				       .config = config };
	cr_assert_eq(guard_init(&guard, policy, &run, &error), 0, "%s", error.message);
	block_audit(state_folder);
	connect_guard();
}

static void tear_down(void)
{
	struct error error;

	loop_stop(&loop);
	fuse_session_destroy(guard.session);
	sqlite3_close(audit_blocker);
	guard_release(&guard, &error);
	policy_free(policy);
	config_free(config);
	auto_close const int tmp = open("/tmp", O_PATH);
	folder_remove_all(tmp, path_name(scratch));
}

TestSuite(guard_open, .init = set_up, .fini = tear_down, .timeout = 120);

static void fill_audit(UNUSED const char *arrived, UNUSED bool is_folder, UNUSED void *context)
{
	char path[PATH_MAX] = "";

	memset(path, 'x', sizeof(path) - 1);
	while (audit_log_event(guard.audit, &(struct audit_event){ .op = "read", .path = path }) ==
	       0)
		;
	while (audit_log_event(guard.audit, &(struct audit_event){ .op = "read" }) == 0)
		;
}

/* A request refreshes policy just after it has found room in the audit. */
static void fill_audit_during_next_request(void)
{
	HOLD(&guard.lock);

	policy_observe(policy, fill_audit, NULL);
	make_file("workspace/arrival");
}

Test(guard_open, an_open_that_cannot_be_recorded_keeps_no_handle)
{
	const struct fuse_open_in in = { .flags = O_RDONLY };
	const uint64_t node = ask(FUSE_LOOKUP, FUSE_ROOT_ID, NULL, 0, "file").entry.nodeid;

	cr_assert_eq(ask(FUSE_OPEN, node, &in, sizeof(in), NULL).header.error, 0);
	fill_audit_during_next_request();
	cr_assert_eq(ask(FUSE_OPEN, node, &in, sizeof(in), NULL).header.error, -EIO);

	loop_stop(&loop);
	loop.session = NULL;
	cr_assert_eq(guard.open_files, 1);
}

Test(guard_open, a_create_that_cannot_be_recorded_keeps_no_handle_or_node)
{
	const struct fuse_create_in in = { .flags = O_WRONLY | O_CREAT, .mode = S_IFREG | 0600 };

	fill_audit_during_next_request();
	cr_assert_eq(ask(FUSE_CREATE, FUSE_ROOT_ID, &in, sizeof(in), "new").header.error, -EIO);

	loop_stop(&loop);
	loop.session = NULL;
	cr_assert_eq(guard.open_files, 0);
	cr_assert_null(name_find(guard.nodes.root, "new"));
}
