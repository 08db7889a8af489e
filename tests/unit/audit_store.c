#include <criterion/criterion.h>
#include <fcntl.h>

#include "shared/fs/file.h"
#include "shared/sqlite/store.h"
#include "tests/unit/audit_fixture.h"

#define FIRST                                                                        \
	{                                                                            \
		.name = "001",                                                       \
		.bytes = "CREATE TABLE notes (text); INSERT INTO notes VALUES ('a')" \
	}
#define FORMAT(id, ...) \
	(&(struct store_format){ id, (struct embedded_file[]){ __VA_ARGS__, { 0 } }, false })

static const struct store_format *const older = FORMAT(7, FIRST);
static const struct store_format *const newer =
	FORMAT(7, FIRST, { .name = "002", .bytes = "ALTER TABLE notes ADD size DEFAULT 1" });
static const struct store_format *const faulty =
	FORMAT(7, FIRST, { .name = "002", .bytes = "DROP TABLE notes; nonsense" });
static const struct store_format *const foreign = FORMAT(8, FIRST);

static struct error error;

TestSuite(store, .init = audit_set_up, .fini = audit_tear_down);

static int open_and_close(const struct store_format *format)
{
	auto_store struct store *store = NULL;

	return store_open(audit_database, format, &store, &error);
}

static ssize_t read_database(char **ret_bytes)
{
	auto_close const int fd = open(audit_database, O_RDONLY);

	return file_read_all(fd, MIB, ret_bytes);
}

static void expect_refused_untouched(int code, const char *words)
{
	auto_free char *before = NULL;
	auto_free char *after = NULL;
	const ssize_t size = read_database(&before);

	cr_assert_eq(open_and_close(older), code);
	cr_expect(strstr(error.message, audit_database) && strstr(error.message, words), "%s",
		  error.message);
	cr_assert_eq(read_database(&after), size);
	cr_expect_arr_eq(before, after, size);
}

static int add_note(struct store *store, void *result, struct error *failure)
{
	return store_run(store, "INSERT INTO notes (text) VALUES (?)",
			 STORE_VALUES(store_text("'; b")), failure)
		       ?: *(int *)result;
}

Test(store, only_the_missing_migrations_run)
{
	cr_assert_eq(open_and_close(older), 0);
	cr_assert_eq(open_and_close(newer), 0);
	cr_assert_eq(open_and_close(newer), 0);
	cr_expect_str_eq(audit_sql("SELECT * FROM notes; PRAGMA user_version; PRAGMA journal_mode"),
			 "a|1;2;wal");
}

Test(store, a_failed_migration_changes_nothing)
{
	cr_assert_eq(open_and_close(older), 0);
	cr_assert_lt(open_and_close(faulty), 0);
	cr_expect_str_eq(audit_sql("SELECT * FROM notes; PRAGMA user_version"), "a;1");
}

Test(store, a_newer_format_is_refused_untouched)
{
	cr_assert_eq(open_and_close(newer), 0);
	expect_refused_untouched(-EPROTO, "upgrade");
}

Test(store, another_kind_of_database_is_refused_untouched)
{
	cr_assert_eq(open_and_close(foreign), 0);
	expect_refused_untouched(-EBADMSG, "move it");
}

Test(store, a_database_without_a_version_is_refused_untouched)
{
	audit_sql("CREATE TABLE mine (a)");
	expect_refused_untouched(-EBADMSG, "move it");
}

Test(store, a_truncated_database_is_refused_untouched)
{
	cr_assert_eq(open_and_close(older), 0);
	cr_assert_eq(truncate(audit_database, 4096), 0);
	expect_refused_untouched(-EBADMSG, "damaged");
}

Test(store, a_file_that_is_no_database_is_refused_untouched)
{
	FILE *file = fopen(audit_database, "w");

	fputs("some notes, saved under the wrong name\n", file);
	fclose(file);
	expect_refused_untouched(-EBADMSG, "damaged");
}

Test(store, failed_work_is_rolled_back)
{
	auto_store struct store *store = NULL;

	cr_assert_eq(store_open(audit_database, older, &store, &error), 0);
	cr_expect_eq(store_transact(store, add_note, &(int){ -EINVAL }, &error), -EINVAL);
	cr_expect_eq(store_transact(store, add_note, &(int){ 5 }, &error), 5);
	cr_expect_str_eq(audit_sql("SELECT * FROM notes"), "a;'; b");
}

Test(store, a_database_migrated_or_removed_meanwhile_takes_no_write)
{
	auto_store struct store *store = NULL;

	cr_assert_eq(store_open(audit_database, older, &store, &error), 0);
	cr_assert_eq(open_and_close(newer), 0);
	cr_expect_eq(store_transact(store, add_note, &(int){ 0 }, &error), -EPROTO);
	cr_assert_eq(unlink(audit_database), 0);
	cr_expect_eq(store_transact(store, add_note, &(int){ 0 }, &error), -ESTALE);
}
