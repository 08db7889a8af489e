#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "audit/spool.h"
#include "shared/text/log.h"
#include "tests/unit/audit_fixture.h"

#define HEADER_BYTES 4096
#define VERSION_AT 8
#define HEAD_AT 16
#define GUARDS 8

TestSuite(audit_recover, .init = audit_set_up, .fini = audit_tear_down);

static int recover(void)
{
	struct error error;

	return audit_recover(audit_folder, &error);
}

static int64_t select_number(const char *sql)
{
	return strtoll(audit_sql(sql), NULL, 10);
}

/* For a forked child, which must not report to Criterion. */
static struct audit_log *start_or_exit(void)
{
	const struct audit_run run = { audit_folder, "/project", "ann", "mount", 0, NULL };
	struct audit_log *log;
	struct error error;

	if (audit_log_open(&run, &log, &error) < 0) {
		log_line("%s", error.message);
		_exit(1);
	}
	return log;
}

static void expect_success(pid_t child)
{
	int status;

	cr_assert_eq(waitpid(child, &status, 0), child);
	cr_expect_eq(status, 0);
}

static void kill_after(pid_t child, long delay_us)
{
	usleep(delay_us);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

/* Leaves an orphan of COUNT events, numbered from 0. Returns the size of each entry. */
static off_t leave_orphan(int count, char ret_path[static PATH_MAX])
{
	auto_spool struct spool *spool = NULL;
	char encoded[RECORD_MAX_RAW_BYTES];
	struct error error;

	cr_assert_eq(spool_create(audit_folder, &spool, &error), 0);
	for (int i = 0; i < count; i++) {
		const struct record record = { {
			[RECORD_KIND] = store_text("event"),
			[RECORD_TIME_US] = store_integer(1),
			[RECORD_OP] = store_text("read"),
			[RECORD_BYTES] = store_integer(i),
		} };

		spool_append(spool, 0, encoded, record_encode(&record, encoded, sizeof(encoded)));
	}
	cr_assert_eq(audit_find_files("*.spool", ret_path), 1);
	return (off_t)spool_head(spool) / count;
}

static void overwrite(const char *path, off_t offset, uint64_t word)
{
	auto_close const int fd = open(path, O_WRONLY);

	cr_assert_eq(pwrite(fd, &word, sizeof(word), offset), sizeof(word));
}

static void expect_kept_as_damaged(void)
{
	char path[PATH_MAX];

	cr_expect_eq(audit_find_files("*.spool", path), 0);
	cr_expect_eq(audit_find_files("*.damaged", path), 1);
	cr_expect_str_eq(audit_sql("SELECT code FROM records WHERE kind = 'run_end'"), "damaged");
}

Test(audit_recover, runs_killed_at_random_moments_keep_each_acknowledged_event_once)
{
	_Atomic int64_t *acknowledged = mmap(NULL, sizeof(*acknowledged), PROT_READ | PROT_WRITE,
					     MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	srand48(1);
	for (int round = 0; round < 10; round++) {
		const pid_t child = fork();

		if (child == 0) {
			struct audit_log *log = start_or_exit();

			/* The predecessor may have recorded one more than it could acknowledge. */
			for (int i = 0; audit_add_read(log, "a", *acknowledged * 100 + round) == 0;
			     i++) {
				++*acknowledged;
				if (i % 50 == 0)
					usleep(1000);
			}
			_exit(1);
		}
		kill_after(child, round < 3 ? lrand48() % 5000 : lrand48() % 250000);
	}

	cr_assert_eq(recover(), 0);
	cr_expect_gt(*acknowledged, 0);
	cr_expect_geq(select_number("SELECT count(DISTINCT bytes / 100) FROM events"),
		      *acknowledged);
	cr_expect_str_eq(
		audit_sql("SELECT count(*) - count(DISTINCT bytes), sum(op <> 'read') FROM events"),
		"0|0");
	cr_expect_str_eq(audit_sql("SELECT DISTINCT status FROM runs"), "killed");
	cr_expect_eq(audit_find_files("*.spool*", (char[PATH_MAX]){ 0 }), 0);
}

Test(audit_recover, recoveries_that_race_and_are_killed_commit_each_event_once)
{
	char path[PATH_MAX];

	leave_orphan(100000, path);
	srand48(2);
	for (int round = 0; round < 4; round++) {
		const pid_t first = fork();
		const pid_t second = first ? fork() : 0;

		if (second == 0)
			_exit(recover());
		kill_after(first, lrand48() % 50000);
		kill_after(second, lrand48() % 50000);
	}

	cr_assert_eq(recover(), 0);
	cr_expect_str_eq(audit_sql("SELECT count(*), sum(bytes <> id - 1) FROM events"),
			 "100000|0");
}

Test(audit_recover, a_spool_that_outlives_its_last_commit_is_not_committed_again)
{
	char path[PATH_MAX];
	char copy[PATH_MAX + 8];

	leave_orphan(2, path);
	snprintf(copy, sizeof(copy), "%s.copy", path);
	cr_assert_eq(link(path, copy), 0);
	cr_assert_eq(recover(), 0);
	cr_assert_eq(rename(copy, path), 0);
	cr_assert_eq(recover(), 0);

	cr_expect_str_eq(audit_sql("SELECT kind FROM records"), "event;event;run_end");
	cr_expect_eq(audit_find_files("*.spool*", path), 0);
}

Test(audit_recover, guards_that_start_together_share_one_new_database)
{
	pid_t children[GUARDS];
	int gate[2];

	cr_assert_eq(pipe(gate), 0);
	for (int i = 0; i < GUARDS; i++) {
		children[i] = fork();
		if (children[i] != 0)
			continue;

		close(gate[1]);
		if (read(gate[0], &(char){ 0 }, 1) != 0)
			_exit(1);

		struct audit_log *log = start_or_exit();
		for (int event = 0; event < 100; event++)
			audit_add_read(log, "a", event);
		_exit(audit_log_close(log, &(struct error){ "" }));
	}
	close(gate[1]);
	for (int i = 0; i < GUARDS; i++)
		expect_success(children[i]);

	cr_expect_str_eq(audit_sql("SELECT count(*), count(DISTINCT run) FROM events"), "800|8");
	cr_expect_str_eq(audit_sql("SELECT max(id), group_concat(DISTINCT status) FROM runs"),
			 "8|ended");
}

Test(audit_recover, a_live_run_is_left_alone)
{
	struct audit_log *log = audit_start("ann");

	cr_assert_eq(recover(), 0);
	audit_add_read(log, "a", 1);
	audit_stop(log);
	cr_expect_str_eq(audit_sql("SELECT kind FROM records"), "run_start;event;run_end");
}

Test(audit_recover, a_damaged_entry_is_reported_and_the_others_saved, .init = cr_redirect_stderr)
{
	char path[PATH_MAX];
	const off_t size = leave_orphan(3, path);

	overwrite(path, HEADER_BYTES + size + 16, 42);
	cr_assert_eq(recover(), 0);

	cr_expect_str_eq(audit_sql("SELECT op, bytes FROM events"), "read|0;lost|56;read|2");
	expect_kept_as_damaged();
}

Test(audit_recover, a_truncated_spool_gives_what_is_left, .init = cr_redirect_stderr)
{
	char path[PATH_MAX];
	const off_t size = leave_orphan(3, path);

	cr_assert_eq(truncate(path, HEADER_BYTES + size), 0);
	cr_assert_eq(recover(), 0);

	cr_expect_str_eq(audit_sql("SELECT op, bytes FROM events"), "read|0;lost|112");
	expect_kept_as_damaged();
}

Test(audit_recover, entries_outlast_a_damaged_header, .init = cr_redirect_stderr)
{
	char path[PATH_MAX];

	leave_orphan(3, path);
	overwrite(path, 0, 0);
	overwrite(path, HEAD_AT, 0);
	cr_assert_eq(recover(), 0);

	cr_expect_str_eq(audit_sql("SELECT bytes FROM events"), "0;1;2");
	expect_kept_as_damaged();
}

Test(audit_recover, a_wild_head_invents_no_event, .init = cr_redirect_stderr)
{
	char path[PATH_MAX];

	leave_orphan(2, path);
	overwrite(path, HEAD_AT, UINT64_MAX);
	cr_assert_eq(recover(), 0);

	cr_expect_str_eq(audit_sql("SELECT op FROM events"), "read;read;lost");
	expect_kept_as_damaged();
}

Test(audit_recover, a_spool_of_a_newer_format_is_refused_and_stays)
{
	char path[PATH_MAX];

	leave_orphan(1, path);
	overwrite(path, VERSION_AT, 2);
	cr_expect_eq(recover(), -EPROTO);
	cr_expect_eq(audit_find_files("*.spool", path), 1);
}

Test(audit_recover, a_missing_folder_has_nothing_to_recover)
{
	cr_assert_eq(rmdir(audit_folder), 0);
	cr_expect_eq(recover(), 0);
}
