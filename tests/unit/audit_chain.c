#include <criterion/criterion.h>
#include <signal.h>
#include <sys/wait.h>

#include "audit/chain.h"
#include "audit/database.h"
#include "audit/prune.h"
#include "tests/unit/audit_fixture.h"

TestSuite(audit_chain, .init = audit_set_up, .fini = audit_tear_down);

static struct error error;

static void record_run(int events)
{
	struct audit_log *log = audit_start("ann");

	for (int i = 0; i < events; i++)
		cr_assert_eq(audit_add_read(log, "a/b", i), 0);
	audit_stop(log);
}

static struct store *open_audit(void)
{
	struct store *store = NULL;

	cr_assert_eq(audit_database_open(audit_folder, &store, &error), 0, "%s", error.message);
	return store;
}

/* Fails in any case, so that the change is rolled back. */
static int expect_row_3_blamed(struct store *store, void *sql, struct error *failure)
{
	struct verification found = { 0 };

	cr_assert_eq(store_run(store, sql, STORE_NO_VALUES, failure), 0, "%s", failure->message);
	cr_expect_eq(audit_verify_start(store, 5, &found, failure), -EBADMSG, "%s", (char *)sql);
	cr_expect(found.flaw == FLAW_ALTERED && found.bad_id == 3, "%s", (char *)sql);
	return -ECANCELED;
}

Test(audit_chain, a_value_of_any_type_in_any_column_is_noticed)
{
	static const char *const values[] = {
		"-1",
		"0.5",
		"''",
		"x''",
		"'a/b' || char(0)",
		"hex(zeroblob(100000))",
		"zeroblob(32)",
		"CAST('event' AS BLOB)",
	};
	char sql[256];

	record_run(3);

	auto_store struct store *store = open_audit();

	for (enum record_column column = RECORD_HASH; column < RECORD_COLUMNS; column++) {
		snprintf(sql, sizeof(sql),
			 "SELECT name FROM pragma_table_info('records') WHERE cid = %d", column);

		const char *name = audit_sql(sql);

		for (size_t i = 0; column != RECORD_ID && i < COUNT_OF(values); i++) {
			snprintf(sql, sizeof(sql), "UPDATE records SET %s = %s WHERE id = 3", name,
				 values[i]);
			cr_assert_eq(store_transact(store, expect_row_3_blamed, sql, &error),
				     -ECANCELED);
		}
	}
	cr_expect_eq(audit_verify(store, &(struct verification){ 0 }, &error), 0);
}

/* Writes a byte to READY_FD after each step. */
static _Noreturn void prune_everything(int ready_fd)
{
	struct prune_state pruning = { .rule.before_us = PRUNE_ANY_AGE };
	struct store *store;

	if (audit_database_open(audit_folder, &store, &error) == 0)
		while (prune_step(store, &pruning, &error) > 0 && write(ready_fd, "", 1) == 1)
			continue;
	_exit(0);
}

Test(audit_chain, a_prune_that_is_killed_leaves_a_sound_chain)
{
	unsigned seed = 6;
	int64_t cut_id = 0;

	record_run(50000);
	for (int round = 0; round < 4; round++) {
		struct verification found = { 0 };
		int ready[2];

		cr_assert_eq(pipe(ready), 0);

		const pid_t pruner = fork();
		if (pruner == 0)
			prune_everything(ready[1]);

		close(ready[1]);
		cr_assert_eq(read(ready[0], &(char){ 0 }, 1), 1);
		usleep((unsigned)rand_r(&seed) % 10000);
		kill(pruner, SIGKILL);
		waitpid(pruner, NULL, 0);
		close(ready[0]);

		auto_store struct store *store = open_audit();

		cr_assert_eq(audit_verify(store, &found, &error), 0, "%s", error.message);
		cr_expect_gt(found.cut.id, cut_id);
		cut_id = found.cut.id;
	}
}

Test(audit_chain, a_locked_database_is_not_pruned)
{
	struct prune_state pruning = { .rule.before_us = PRUNE_ANY_AGE };
	sqlite3 *holder;

	record_run(3);

	auto_store struct store *store = open_audit();

	sqlite3_open(audit_database, &holder);
	cr_assert_eq(sqlite3_exec(holder, "BEGIN IMMEDIATE", NULL, NULL, NULL), SQLITE_OK);
	store_set_wait(store, 0);
	cr_expect_eq(prune_step(store, &pruning, &error), -EBUSY);
	cr_expect_eq(audit_verify(store, &(struct verification){ 0 }, &error), 0);
	sqlite3_close(holder);
	cr_expect_str_eq(audit_sql("SELECT count(*) FROM events"), "3");
}

Test(audit_chain, unlimited_days_keep_everything)
{
	const int64_t now_us = INT64_C(1800000000000000);

	cr_expect_leq(prune_rule_of_settings(0, CONFIG_UNLIMITED, now_us).before_us, 0);
	cr_expect_eq(prune_rule_of_settings(0, 1, now_us + 1).before_us,
		     now_us - INT64_C(86400000000));
}
