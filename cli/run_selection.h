/* What runs, diff, undo and checkpoint share: the journal, and the run and paths that are meant. */
#pragma once

#include "cli/command.h"
#include "journal/changes.h"
#include "shared/json/json.h"
#include "shared/text/text.h"

struct run_selection {
	struct config *config;
	struct journal journal;
	bool is_empty; /* no run was ever recorded */
	struct history_query query;
	struct path_filter filter;
};

#define RUN_SELECTION_INIT              \
	{                               \
		.journal = JOURNAL_INIT \
	}

/* These two print what is wrong themselves. */
enum exit_code run_selection_open(const struct invocation *invocation,
				  struct run_selection *selected);

/*
 * Reads [RUN] [PATH...] and --to. Without a run it takes the latest that has the checkpoint, or
 * that changed something and was no undo; the query's run stays 0 if there is none.
 */
enum exit_code run_selection_select(const struct invocation *invocation,
				    struct run_selection *selected);

void run_selection_release(struct run_selection *selected);
#define auto_run_selection scoped(run_selection_release)

/* Prints the error of reading a run, and tells a wrong number or name from a failure. */
enum exit_code run_selection_fail(int code, const struct error *error);

/* 0 unless TEXT is all digits. */
uint64_t parse_run_number(const char *text);
