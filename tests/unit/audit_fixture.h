/* A scratch state folder for each test of the audit and the store. */
#pragma once

#include <limits.h>

#include "audit/log.h"

extern char audit_folder[PATH_MAX];
extern char audit_database[PATH_MAX];

void audit_set_up(void);
void audit_tear_down(void);

struct audit_log *audit_start(const char *agent);
void audit_stop(struct audit_log *log);

/* Records a read that carries NUMBER as its bytes. */
int audit_add_read(struct audit_log *log, const char *path, int64_t number);

/* The rows as the sqlite3 shell prints them, but joined by ";". Valid until the next call. */
const char *audit_sql(const char *sql);

/* The files in the folder that match the glob NAME. Returns their number, and the path of the
 * first. */
size_t audit_find_files(const char *name, char ret_path[static PATH_MAX]);
