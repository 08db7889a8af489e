#include <inttypes.h>
#include <poll.h>

#include "cli/audit_selection.h"
#include "cli/audit_table.h"
#include "cli/command.h"
#include "shared/audit/database.h"
#include "shared/audit/log.h"
#include "shared/state/state.h"

#define FOLLOW_INTERVAL_MS 200

struct reader {
	const struct invocation *invocation;
	const struct config *config;
	char folder[PATH_MAX];
	char database[PATH_MAX];
	bool has_failed_to_recover;
	bool has_printed;
	struct audit_table table;
};

static const struct command_option options[] = {
	{ "follow", 'f', NULL, "Keep printing events as they come." },
	{ "limit", 'n', "COUNT", "The latest COUNT events, or all (default: 50)." },
	{ "run", 0, "RUN", "Only this run: its number, or last." },
	{ "path", 0, "PATH", "Only this file, folder or glob." },
	{ "op", 0, "OP", "Only this operation, such as read, write or delete." },
	{ "result", 0, "RESULT", "Only ok, denied or error." },
	{ "since", 0, "TIME", "From this date, time or duration ago: 2026-03-14, 09:30, 10m." },
	{ "until", 0, "TIME", "Up to and including this one." },
	{ 0 },
};

/* What is committed is worth reading even if some is not. */
static void recover(struct reader *reader)
{
	struct error error;
	const bool has_failed = audit_recover(reader->folder, &error) < 0;

	if (has_failed && !reader->has_failed_to_recover)
		log_line("the last events of a run may be missing: %s", error.message);
	reader->has_failed_to_recover = has_failed;
}

static bool has_database(const struct reader *reader)
{
	return access(reader->database, F_OK) == 0 || errno != ENOENT;
}

static void explain_absence(const struct reader *reader)
{
	log_line("%s has no audit yet; mount it, or name another workspace with --workspace",
		 reader->config->workspace_root);
}

/* Returns false once nobody reads the output. */
static bool pause_following(struct reader *reader)
{
	struct pollfd output = { .fd = STDOUT_FILENO };

	if (fflush(stdout) != 0 || poll(&output, 1, FOLLOW_INTERVAL_MS) > 0)
		return false;
	recover(reader);
	return true;
}

static int print_json_line(const cJSON *value, struct error *error)
{
	auto_free char *line = cJSON_PrintUnformatted(value);

	if (!line)
		return error_wrap(error, -ENOMEM, "cannot print JSON");
	puts(line);
	return 0;
}

static int print_page(struct reader *reader, const cJSON *events, struct error *error)
{
	const cJSON *event;

	reader->has_printed = true;
	if (!reader->invocation->json) {
		audit_table_print(&reader->table, events);
		return 0;
	}
	cJSON_ArrayForEach(event, events) {
		const int r = print_json_line(event, error);
		if (r < 0)
			return r;
	}
	return 0;
}

static int print_pending(struct reader *reader, struct audit_query *query, struct error *error)
{
	for (;;) {
		auto_json cJSON *events = NULL;

		int r = audit_query_next_page(query, &events, error);
		if (r <= 0)
			return r;
		r = print_page(reader, events, error);
		if (r < 0)
			return r;
	}
}

static int open_query(const struct reader *reader, const struct audit_filter *filter,
		      struct store **ret_store, struct audit_query **ret_query, struct error *error)
{
	return audit_database_open(reader->folder, ret_store, error)
		       ?: audit_query_open(*ret_store, filter, ret_query, error);
}

static int list_events(struct reader *reader, const struct audit_selection *selection,
		       struct error *error)
{
	auto_store struct store *store = NULL;
	auto_audit_query struct audit_query *query = NULL;

	if (!has_database(reader)) {
		explain_absence(reader);
		return 0;
	}

	const int skipped = open_query(reader, &selection->filter, &store, &query, error)
				    ?: audit_query_keep_latest(query, selection->limit, error);
	const int r = skipped < 0 ? skipped : print_pending(reader, query, error);
	if (r < 0)
		return r;

	fflush(stdout);
	if (skipped)
		log_line("earlier events are left out, past the limit of %" PRId64
			 "; --limit all shows them",
			 selection->limit);
	else if (!reader->has_printed)
		log_line("no event matches");
	return 0;
}

static int follow_events(struct reader *reader, const struct audit_selection *selection,
			 struct error *error)
{
	auto_store struct store *store = NULL;
	auto_audit_query struct audit_query *query = NULL;
	const bool has_past = has_database(reader);

	if (!has_past)
		log_line("waiting for the first run in %s", reader->config->workspace_root);
	while (!has_database(reader))
		if (!pause_following(reader))
			return 0;

	int r = open_query(reader, &selection->filter, &store, &query, error);
	if (r == 0 && has_past)
		r = audit_query_keep_latest(query, selection->limit, error);
	if (r < 0)
		return r;

	do
		r = print_pending(reader, query, error);
	while (r == 0 && pause_following(reader));
	return r;
}

static enum exit_code show_events(struct reader *reader)
{
	auto_audit_selection struct audit_selection selection;
	struct error error;

	if (audit_selection_parse(reader->invocation, reader->config, &selection, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

	recover(reader);

	const int r = invocation_option(reader->invocation, "follow")
			      ? follow_events(reader, &selection, &error)
			      : list_events(reader, &selection, &error);
	return r < 0 ? command_fail(EXIT_EXECUTION, &error) : EXIT_OK;
}

static enum exit_code show_path(struct reader *reader)
{
	struct error error;

	for (const struct command_option *option = options; option->name; option++) {
		if (invocation_option(reader->invocation, option->name)) {
			log_line("audit path takes no --%s; to list events, use: wardfs audit --%s",
				 option->name, option->name);
			return EXIT_USAGE;
		}
	}

	recover(reader);
	if (!has_database(reader))
		explain_absence(reader);
	if (!reader->invocation->json) {
		puts(reader->database);
		return EXIT_OK;
	}

	auto_json cJSON *answer = cJSON_CreateObject();
	const bool is_whole = json_add_escaped(answer, "path", reader->database);

	if (print_json_line(is_whole ? answer : NULL, &error) < 0)
		return command_fail(EXIT_EXECUTION, &error);
	return EXIT_OK;
}

static enum exit_code run(const struct invocation *invocation)
{
	auto_config struct config *config = NULL;
	struct error error;
	const char *action = invocation->operands[0];

	if (action && !text_equal(action, "path")) {
		log_line("unknown action \"%.80s\"; use wardfs audit [path], and --workspace or "
			 "--path "
			 "for a folder",
			 action);
		return EXIT_USAGE;
	}
	if (invocation_load_config(invocation, NULL, &config, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

	struct reader reader = { .invocation = invocation, .config = config };

	if (state_find(config, reader.folder, &error) < 0 ||
	    audit_database_path(reader.folder, reader.database, &error) < 0)
		return command_fail(EXIT_USAGE, &error);
	return action ? show_path(&reader) : show_events(&reader);
}

const struct command command_audit = {
	.name = "audit",
	.operands = "[path]",
	.max_operands = 1,
	.summary = "List what agents did and were refused, or print the database's path.",
	.example = "wardfs audit --result denied --since 1h",
	.options = options,
	.run = run,
};
