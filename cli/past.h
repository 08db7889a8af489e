/* What runs, diff, undo and checkpoint share: the journal, and the run and paths that are meant. */
#pragma once

#include "cli/command.h"
#include "journal/changes.h"
#include "shared/json/json.h"
#include "shared/text/text.h"

struct past {
	struct config *config;
	struct journal journal;
	bool is_empty; /* no run was ever recorded */
	struct history_query query;
	struct choice choice;
};

#define PAST_INIT                       \
	{                               \
		.journal = JOURNAL_INIT \
	}

/* These two print what is wrong themselves. */
enum exit_code past_open(const struct invocation *invocation, struct past *past);

/*
 * Reads [RUN] [PATH...] and --to. Without a run it takes the latest that has the checkpoint, or
 * that changed something and was no undo; the query's run stays 0 if there is none.
 */
enum exit_code past_select(const struct invocation *invocation, struct past *past);

void past_release(struct past *past);
#define auto_past scoped(past_release)

/* Prints the error of reading a run, and tells a wrong number or name from a failure. */
enum exit_code past_fail(int code, const struct error *error);

/* 0 unless TEXT is all digits. */
uint64_t past_parse_number(const char *text);

/* One line of JSON. VALUE is NULL if memory ran out. */
int past_print_json(const cJSON *value);

/* A name as it may be printed. */
struct shown {
	char text[TEXT_ESCAPED_SIZE(PATH_MAX)];
};
struct shown past_show(const char *bytes);
