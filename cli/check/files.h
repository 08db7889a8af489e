/* The files that are meant, and what became of each. */
#pragma once

#include "checks/result.h"
#include "shared/fs/path_map.h"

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

/* In order of path. */
struct checked_files {
	struct checked_file *items;
	size_t count;
};

int files_add(struct checked_files *files, const char *path, struct checked_file file);
void files_release(struct checked_files *files);
#define auto_files scoped(files_release)

/* Something that was asked for and did not happen. */
struct omission {
	const struct checked_file *file;
	const char *checker; /* NULL if it is about the whole file */
	const char *program; /* may be NULL */
	const char *reason;  /* valid UTF-8 on one line */
};

/* Visits them until VISIT fails. */
int files_each_omission(const struct checked_files *files,
			int (*visit)(const struct omission *omission, void *context),
			void *context);

struct totals {
	size_t checked;
	size_t blocked;
	size_t ignored;
	size_t omissions;
	size_t of_severity[SEVERITY_COUNT];
	size_t fixable;
	size_t fixed;
};

struct totals files_total(const struct checked_files *files);
