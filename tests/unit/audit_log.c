#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <signal.h>
#include <sqlite3.h>
#include <sys/resource.h>

#include "shared/base/scope.h"
#include "shared/text/text.h"
#include "tests/unit/audit_fixture.h"

#define THREADS 4
#define EVENTS_PER_THREAD 10000

TestSuite(audit_log, .init = audit_set_up, .fini = audit_tear_down);

static void expect_rows(const char *sql, const char *expected)
{
	const char *rows = audit_sql(sql);

	cr_expect_str_eq(rows, expected, "%s gave %s", sql, rows);
}

static void add(struct audit_log *log, struct audit_event event)
{
	cr_assert_eq(audit_log_event(log, &event), 0);
}

static void wait_for_room(struct audit_log *log)
{
	while (audit_log_check_room(log) < 0)
		usleep(10000);
}

static const char *longest_text(char byte)
{
	static char text[PATH_MAX];

	return memset(text, byte, sizeof(text) - 1);
}

Test(audit_log, views_sort_events_by_result_and_operation)
{
	struct audit_log *log = audit_start("ann");

	add(log, (struct audit_event){
			 .op = "read", .path = "", .bytes = -1, .pid = 7, .program = "ls" });
	add(log, (struct audit_event){ .op = "close", .path = "a", .bytes = 0 });
	add(log,
	    (struct audit_event){ "rename", "a", "b", AUDIT_DENIED, EACCES, "why", .bytes = -1 });
	add(log, (struct audit_event){ "mkdir", "c", NULL, AUDIT_ERROR, EEXIST, .bytes = -1 });
	add(log, (struct audit_event){ .op = "connect", .path = "host", .bytes = -1 });
	audit_stop(log);

	expect_rows("SELECT run, agent, pid, program, call, op, path, path2, result, errno, rule, "
		    "bytes FROM events",
		    "1|ann|7|ls||read|.||ok|||;1|ann||||close|a||ok|||0;"
		    "1|ann||||rename|a|b|denied|13|why|;1|ann||||mkdir|c||error|17||;"
		    "1|ann||||connect|host||ok|||");
	expect_rows("SELECT op FROM denials", "rename");
	expect_rows("SELECT op FROM changes", "close");
	expect_rows("SELECT id, agent, command, workspace, status, started <= ended FROM runs",
		    "1|ann|mount|/project|ended|1");
	cr_expect_eq(audit_find_files("*spool*", (char[PATH_MAX]){ 0 }), 0);
}

Test(audit_log, events_join_the_calls_of_their_own_run)
{
	struct audit_log *first = audit_start("ann");
	struct audit_log *second = audit_start("bob");

	audit_log_call(first, &(struct audit_call){ 1, "write_file", "a", 9 });
	audit_log_call(second, &(struct audit_call){ 1, "never_ends", NULL, 8 });
	add(second, (struct audit_event){ .op = "read", .path = "b", .call = 1 });
	add(first, (struct audit_event){ .op = "write", .path = "a", .call = 1 });
	add(first, (struct audit_event){ .op = "read", .path = "no call" });
	audit_log_call_end(first,
			   &(struct audit_call_end){ 1, AUDIT_DENIED, "BLOCKED_PATH", "why" });
	audit_stop(first);
	audit_stop(second);

	expect_rows(
		"SELECT e.agent, e.path, c.tool FROM events e JOIN tool_calls c ON e.call = c.id "
		"ORDER BY 1",
		"ann|a|write_file;bob|b|never_ends");
	expect_rows("SELECT pid, path, result, code, rule, duration_ms >= 0 FROM tool_calls "
		    "ORDER BY agent",
		    "9|a|denied|BLOCKED_PATH|why|1;8|||||");
}

Test(audit_log, all_text_is_stored_escaped)
{
	struct audit_log *log = audit_start("a\n");

	add(log,
	    (struct audit_event){ "link", "\033[2J", "\xff'é", .rule = "\\x41", .program = "\r" });
	audit_log_call(log, &(struct audit_call){ .number = 1, .tool = "\t" });
	audit_stop(log);

	expect_rows("SELECT agent, path, path2, rule, program FROM events",
		    "a\\x0a|\\x1b[2J|\\xff'é|\\x5cx41|\\x0d");
	expect_rows("SELECT tool FROM tool_calls", "\\x09");
}

Test(audit_log, the_largest_event_is_stored_whole)
{
	const char *text = longest_text('\1');
	struct audit_log *log = audit_start(text);

	add(log, (struct audit_event){ text, text, text, AUDIT_ERROR, EIO, text, 1, 1, text, 1 });
	audit_stop(log);
	expect_rows("SELECT length(agent || op || path || path2 || rule || program) / 6 / 4 FROM "
		    "events",
		    "4095");
}

Test(audit_log, an_event_after_a_quiet_time_is_committed_unasked)
{
	struct audit_log *log = audit_start("ann");

	for (int round = 1; round <= 2; round++) {
		audit_add_read(log, "a", round);
		while (strtol(audit_sql("SELECT count(*) FROM events"), NULL, 10) != round)
			usleep(10000);
	}
	expect_rows("SELECT status, ended FROM runs", "running|");
	audit_stop(log);
}

static void *add_many(void *log)
{
	char name[32];

	snprintf(name, sizeof(name), "%d", gettid());
	for (int i = 0; i < EVENTS_PER_THREAD; i++)
		audit_add_read(log, name, i);
	return NULL;
}

Test(audit_log, threads_lose_nothing_and_keep_their_order)
{
	struct audit_log *log = audit_start("ann");
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		cr_assert_eq(pthread_create(&threads[i], NULL, add_many, log), 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	audit_stop(log);

	expect_rows(
		"SELECT count(*), sum(bytes <> place - 1) FROM (SELECT bytes, row_number() OVER "
		"(PARTITION BY path ORDER BY id) AS place FROM events)",
		"40000|0");
}

Test(audit_log, a_locked_database_fills_the_spool_and_loses_nothing)
{
	const char *text = longest_text('x');
	const struct audit_event large = { "read", text, text, .rule = text, .program = text };
	sqlite3 *holder;
	int count = 0;
	int reserve = 0;

	audit_stop(audit_start("creates"));
	sqlite3_open(audit_database, &holder);
	cr_assert_eq(sqlite3_exec(holder, "BEGIN IMMEDIATE", NULL, NULL, NULL), SQLITE_OK);

	struct audit_log *log = audit_start("ann");
	for (; audit_log_check_room(log) == 0; count++)
		add(log, large);
	while (audit_log_event(log, &large) == 0)
		reserve++;
	cr_expect_geq(reserve, 256);
	sqlite3_close(holder);

	/* These go round the end of the ring. */
	wait_for_room(log);
	for (int i = 0; i < 10; i++)
		add(log, large);
	audit_stop(log);

	cr_expect_eq(strtol(audit_sql("SELECT count(*) FROM events"), NULL, 10),
		     count + reserve + 10);
	expect_rows("SELECT DISTINCT length(path), ltrim(path, 'x') FROM events", "4095|");
}

Test(audit_log, a_close_that_cannot_commit_leaves_the_spool_for_the_next_start)
{
	struct error error;

	audit_stop(audit_start("creates"));
	audit_sql("CREATE TRIGGER fault BEFORE INSERT ON records WHEN new.kind = 'run_end' "
		  "BEGIN SELECT raise(ABORT, 'injected'); END");

	struct audit_log *log = audit_start("ann");
	audit_add_read(log, "a", 1);
	cr_expect_lt(audit_log_close(log, &error), 0);
	cr_expect(strstr(error.message, "injected"), "%s", error.message);

	audit_sql("DROP TRIGGER fault");
	audit_stop(audit_start("bob"));
	expect_rows("SELECT agent, path FROM events", "ann|a");
	expect_rows("SELECT status FROM runs WHERE agent = 'ann'", "ended");
}

Test(audit_log, a_run_whose_database_is_removed_moves_into_the_next_one, .init = cr_redirect_stderr)
{
	struct audit_log *log = audit_start("ann");

	cr_assert_eq(unlink(audit_database), 0);
	audit_add_read(log, "a", 1);
	cr_expect_eq(audit_log_close(log, &(struct error){ "" }), -ESTALE);

	audit_stop(audit_start("bob"));
	expect_rows("SELECT agent, path FROM events", "ann|a");
}

Test(audit_log, removed_rows_free_no_id)
{
	audit_stop(audit_start("ann"));
	audit_sql("DELETE FROM records");
	audit_stop(audit_start("bob"));
	expect_rows("SELECT id, run FROM records", "3|2;4|2");
}

Test(audit_log, no_room_for_the_spool_refuses_the_run)
{
	const struct audit_run run = { audit_folder, "/project", "ann", "mount", 0, NULL };
	struct audit_log *log;
	struct error error;

	signal(SIGXFSZ, SIG_IGN);
	cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MIB, MIB }), 0);
	cr_assert_eq(audit_log_open(&run, &log, &error), -EFBIG);
	cr_expect(strstr(error.message, audit_folder), "%s", error.message);
	cr_expect_eq(audit_find_files("*spool*", (char[PATH_MAX]){ 0 }), 0);
}
