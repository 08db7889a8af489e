/* What `wardfs audit` and its subcommands share: finding a workspace's audit, and opening it. */
#pragma once

#include <limits.h>

#include "cli/command.h"
#include "shared/sqlite/store.h"

/* A row for a command's table of options. */
#define AUDIT_OPTION_LAUNCHER                                                       \
	{                                                                           \
		"launcher", 0, NULL, "The audit of launches that had no workspace." \
	}

/* Starts zeroed. */
struct audit {
	struct config *config;
	char folder[PATH_MAX];
	char database[PATH_MAX];
	struct store *store;
	bool has_failed_to_recover;
};

/* Also commits what killed runs left. Prints what is wrong itself. */
enum exit_code audit_locate(const struct invocation *invocation, struct audit *audit);

bool audit_exists(const struct audit *audit);
void audit_explain_absence(const struct audit *audit);

/* Opens the store, and makes none: without an audit it says so, as it does any other failure. */
enum exit_code audit_open(struct audit *audit);

/* Prints the error, and tells a damaged audit from other failures. */
enum exit_code audit_fail(int code, const struct error *error);

/* For --follow. Both return false once nobody reads the output. */
bool audit_await_first_run(struct audit *audit);
bool audit_pause(struct audit *audit);

void audit_release(struct audit *audit);
#define auto_audit scoped(audit_release)

extern const struct command command_audit_export;
extern const struct command command_audit_path;
extern const struct command command_audit_prune;
extern const struct command command_audit_report;
extern const struct command command_audit_verify;
