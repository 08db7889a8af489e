/* The files that one `wardfs check` covers, checking them, and what became of each. */
#pragma once

#include "checks/checks.h"
#include "checks/result.h"
#include "checks/workspace/access.h"
#include "shared/fs/path_map.h"
#include "shared/text/terminal.h"

enum file_state {
	FILE_WAITING,
	FILE_CHECKED,
	FILE_BINARY,
	FILE_BLOCKED,
	FILE_IGNORED,	 /* though the run changed it, or something in it */
	FILE_UNREADABLE, /* or a folder that is */
};

struct checked_file {
	char *path; /* in the workspace */
	enum file_state state;
	bool is_named; /* on the command line, so that leaving it out is a failure */
	int failure;   /* of FILE_UNREADABLE */
	struct check_result result;
	size_t fixed_count;
	char *fix_failure; /* NULL if there was none */
};

/* The files under check, in order of path. */
struct checked_files {
	struct checked_file *items;
	size_t count;
};

/* Adds FILE under a copy of PATH. */
int checked_files_add(struct checked_files *files, const char *path, struct checked_file file);
void checked_files_release(struct checked_files *files);
#define auto_checked_files scoped(checked_files_release)

/* Something that was asked for and did not happen. */
struct check_omission {
	const struct checked_file *file;
	const char *checker; /* NULL if it is about the whole file */
	const char *program; /* may be NULL */
	const char *reason;  /* valid UTF-8 on one line */
};

/* Visits each omission, until VISIT fails. */
int checked_files_each_omission(const struct checked_files *files,
				int (*visit)(const struct check_omission *omission, void *context),
				void *context);

struct check_totals {
	size_t checked;
	size_t blocked;
	size_t ignored;
	size_t omissions;
	size_t of_severity[SEVERITY_COUNT];
	size_t fixable;
	size_t fixed;
};

struct check_totals checked_files_total(const struct checked_files *files);

struct check_work {
	struct check_access *access;
	struct checks *checks;
	struct checked_files *files;
	struct progress *progress;
};

/* Checks each file that is waiting, on every core. With a HOST, the others too. */
void check_files(const struct check_work *work, struct check_host *host);
