#include "tests/unit/audit_fixture.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <glob.h>
#include <sqlite3.h>
#include <stdio.h>

#include "shared/fs/path.h"
#include "shared/text/text.h"

char audit_folder[PATH_MAX];
char audit_database[PATH_MAX];

void audit_set_up(void)
{
	strcpy(audit_folder, "/tmp/wardfs-audit-XXXXXX");
	cr_assert(mkdtemp(audit_folder));
	cr_assert_eq(path_join(audit_database, audit_folder, "audit.db"), 0);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *walk)
{
	return remove(path);
}

void audit_tear_down(void)
{
	nftw(audit_folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

struct audit_log *audit_start(const char *agent)
{
	const struct audit_run run = { audit_folder, "/project", agent, "mount", 0, NULL };
	struct audit_log *log;
	struct error error = { "" };
	const int r = audit_log_open(&run, &log, &error);

	cr_assert_eq(r, 0, "%s", error.message);
	return log;
}

void audit_stop(struct audit_log *log)
{
	struct error error = { "" };
	const int r = audit_log_close(log, &error);

	cr_assert_eq(r, 0, "%s", error.message);
}

int audit_add_read(struct audit_log *log, const char *path, int64_t number)
{
	return audit_log_event(
		log, &(struct audit_event){ .op = "read", .path = path, .bytes = number });
}

static int print_row(void *stream, int count, char **values, UNUSED char **names)
{
	if (ftell(stream) > 0)
		fputc(';', stream);
	for (int i = 0; i < count; i++)
		fprintf(stream, "%s%s", i ? "|" : "", values[i] ?: "");
	return 0;
}

const char *audit_sql(const char *sql)
{
	static char rows[4 * KIB];
	sqlite3 *db;

	rows[0] = '\0';
	FILE *stream = fmemopen(rows, sizeof(rows), "w");

	cr_assert_eq(sqlite3_open(audit_database, &db), SQLITE_OK);
	sqlite3_busy_timeout(db, 10000);
	const int status = sqlite3_exec(db, sql, print_row, stream, NULL);
	cr_assert_eq(status, SQLITE_OK, "%s: %s", sql, sqlite3_errmsg(db));
	sqlite3_close(db);
	fclose(stream);
	return rows;
}

size_t audit_find_files(const char *name, char ret_path[static PATH_MAX])
{
	glob_t found;

	path_join(ret_path, audit_folder, name);
	if (glob(ret_path, 0, NULL, &found) != 0)
		return 0;

	const size_t count = found.gl_pathc;
	text_copy(ret_path, PATH_MAX, found.gl_pathv[0]);
	globfree(&found);
	return count;
}
