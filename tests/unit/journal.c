#include <criterion/criterion.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <sys/resource.h>

#include "journal/budget.h"
#include "journal/changes.h"
#include "journal/recorder.h"
#include "journal/undo.h"
#include "tests/unit/audit_fixture.h"

/* The scratch folder serves as both state and workspace. */
TestSuite(journal, .init = audit_set_up, .fini = audit_tear_down);

static struct recorder *start(void)
{
	const struct run_plan plan = { .workspace = audit_folder,
				       .agent = "ann",
				       .command = "mount" };
	struct recorder *recorder;
	struct error error = { "" };

	cr_assert_eq(recorder_open(audit_folder, &plan, INT64_MAX, &recorder, &error), 0);
	cr_assert_eq(chdir(audit_folder), 0);
	return recorder;
}

static struct journal_name name_at(const char *name)
{
	const int fd = open(".", O_PATH | O_CLOEXEC);
	struct stat status;

	cr_assert_eq(fstat(fd, &status), 0);
	return (struct journal_name){ .folder_fd = fd,
				      .folder = file_id_of(&status),
				      .path = name };
}

static void add_folder(struct recorder *recorder, const char *name)
{
	const struct journal_name entry = name_at(name);
	struct stat status;

	cr_assert_eq(recorder_creating(recorder, &entry), 0);
	cr_assert_eq(mkdir(name, 0700) ?: stat(name, &status), 0);
	recorder_created(recorder, &status);
	close(entry.folder_fd);
}

static size_t count_added(uint64_t run)
{
	struct run_tally tally;
	struct error error = { "" };
	const int r = tally_load(audit_folder, run, &tally, &error);

	cr_assert_eq(r, 0, "%s", error.message);
	return tally.rows[TALLY_ADDED].count;
}

static void overwrite(const char *path, off_t offset, const void *bytes, size_t size)
{
	auto_close const int fd = open(path, O_WRONLY | O_CLOEXEC);

	cr_assert_eq(pwrite(fd, bytes, size, offset), (ssize_t)size);
}

Test(journal, only_what_lies_in_a_build_folder_is_spare)
{
	cr_expect(budget_is_spare("web/node_modules/x/index.js"));
	cr_expect_not(budget_is_spare("scripts/build"));
	cr_expect_not(budget_is_spare("builder/main.c"));
	cr_expect_not(budget_is_spare(".git/refs/heads/build/fix"));
}

Test(journal, a_step_that_a_kill_cut_short_is_settled_by_the_disk)
{
	for (uint64_t run = 1; run <= 2; run++) {
		struct recorder *recorder = start();
		const struct journal_name entry = name_at(run == 1 ? "never" : "made");

		cr_assert_eq(recorder_creating(recorder, &entry), 0);
		cr_assert_eq(run == 1 ? 0 : mkdir("made", 0700), 0);
		recorder_close(recorder);
		close(entry.folder_fd);
		overwrite(run == 1 ? "journal/1.log" : "journal/2.log",
			  offsetof(struct run_header, ended_ns), &(int64_t){ 0 }, sizeof(int64_t));
		cr_expect_eq(count_added(run), run - 1);
	}
}

Test(journal, a_torn_log_is_read_as_far_as_it_is_whole)
{
	struct recorder *recorder = start();
	struct stat status;

	add_folder(recorder, "a");
	add_folder(recorder, "b");
	recorder_close(recorder);
	cr_expect_eq(count_added(1), 2);

	cr_assert_eq(stat("journal/1.log", &status), 0);
	cr_assert_eq(truncate("journal/1.log", status.st_size - 1), 0);
	cr_expect_eq(count_added(1), 1);
}

Test(journal, a_counter_that_fell_behind_overwrites_no_run)
{
	recorder_close(start());
	overwrite("last-run", 0, "0", 1);

	struct recorder *recorder = start();
	cr_expect_eq(recorder_run(recorder), 2);
	recorder_close(recorder);
}

Test(journal, only_runs_that_changed_nothing_are_forgotten)
{
	struct recorder *recorder = start();

	add_folder(recorder, "a");
	recorder_close(recorder);
	for (int i = 0; i <= IDLE_RUNS_KEPT; i++)
		recorder_close(start());

	cr_expect_eq(access("journal/1.log", F_OK), 0);
	cr_expect_neq(access("journal/2.log", F_OK), 0);
	cr_expect_eq(access("journal/3.log", F_OK), 0);
}

/* Lets no further descriptor be opened. Returns the limit as it was. */
static struct rlimit use_up_descriptors(void)
{
	struct rlimit limit;

	cr_assert_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
	cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1, limit.rlim_max }), 0);
	return limit;
}

Test(journal, a_folder_that_cannot_be_listed_does_not_pass_for_empty)
{
	auto_close const int root_fd = open(audit_folder, O_PATH | O_CLOEXEC);
	const struct link_scope scope = { root_fd, audit_folder, "/nowhere" };
	struct link_index index = { 0 };

	const struct rlimit limit = use_up_descriptors();
	const int r = link_index_build(&scope, &index);
	setrlimit(RLIMIT_NOFILE, &limit);

	cr_expect_eq(r, -EMFILE);
	link_index_release(&index);
}

/* Undoes run 1, and returns how many paths failed. */
static size_t undo_first_run(struct audit_log *audit, bool audit_is_stuck)
{
	scoped(recorder_close_scoped) struct recorder *recorder = start();
	auto_journal struct journal journal = JOURNAL_INIT;
	auto_plan struct undo_plan plan = { 0 };
	struct error error = { "" };

	cr_assert_eq(journal_load(&journal, audit_folder, &error), 0);
	cr_assert_eq(plan_make(&journal, &(struct history_query){ .run = 1 },
			       &(struct path_filter){ 0 }, &plan, &error),
		     0);

	struct undo_context undo = { .history = plan.history,
				     .recorder = recorder,
				     .audit = audit,
				     .audit_is_stuck = audit_is_stuck };
	cr_assert_eq(undo_carry_out(&plan, &undo), 0);
	return plan.counts[ACTION_FAILED];
}

Test(journal, an_undo_changes_nothing_that_the_audit_has_no_room_for)
{
	static char long_path[PATH_MAX];
	struct recorder *recorder = start();
	sqlite3 *holder;

	add_folder(recorder, "a");
	recorder_close(recorder);

	audit_stop(audit_start("creates"));
	sqlite3_open(audit_database, &holder);
	cr_assert_eq(sqlite3_exec(holder, "BEGIN IMMEDIATE", NULL, NULL, NULL), SQLITE_OK);
	struct audit_log *audit = audit_start("ann");
	memset(long_path, 'x', sizeof(long_path) - 1);
	while (audit_log_check_room(audit) == 0)
		cr_assert_eq(audit_add_read(audit, long_path, 0), 0);

	cr_expect_gt(undo_first_run(audit, true), 0);
	cr_expect_eq(access("a", F_OK), 0);

	sqlite3_close(holder);
	cr_expect_eq(undo_first_run(audit, false), 0);
	cr_expect_neq(access("a", F_OK), 0);
	audit_stop(audit);
	cr_expect_str_eq(audit_sql("SELECT path FROM events WHERE op = 'rmdir'"), "a");
}
