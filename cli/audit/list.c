#include <inttypes.h>

#include "cli/audit/audit.h"
#include "cli/audit/selection.h"
#include "cli/audit/table.h"
#include "cli/run_selection.h"
#include "shared/text/log.h"

struct printer {
	bool json;
	bool has_printed;
	struct audit_table table;
};

static int print_page(struct printer *printer, const cJSON *events, struct error *error)
{
	const cJSON *event;

	printer->has_printed = true;
	if (!printer->json) {
		audit_table_print(&printer->table, events);
		return 0;
	}
	cJSON_ArrayForEach(event, events) {
		if (print_json_line(event) < 0)
			return error_wrap(error, -ENOMEM, "cannot list the events");
	}
	return 0;
}

static int print_pending(struct printer *printer, struct audit_query *query, struct error *error)
{
	for (;;) {
		auto_json cJSON *events = NULL;

		int r = audit_query_next_page(query, &events, error);
		if (r <= 0)
			return r;
		r = print_page(printer, events, error);
		if (r < 0)
			return r;
	}
}

static int list_events(struct audit *audit, const struct audit_selection *selection,
		       struct printer *printer, struct error *error)
{
	auto_audit_query struct audit_query *query = NULL;

	const int skipped = audit_query_open(audit->store, &selection->filter, &query, error)
				    ?: audit_query_keep_latest(query, selection->limit, error);
	const int r = skipped < 0 ? skipped : print_pending(printer, query, error);
	if (r < 0)
		return r;

	fflush(stdout);
	if (skipped)
		log_line("earlier events are left out, past the limit of %" PRId64
			 "; --limit all shows them",
			 selection->limit);
	else if (!printer->has_printed)
		log_line("no event matches");
	return 0;
}

static int follow_events(struct audit *audit, const struct audit_selection *selection,
			 struct printer *printer, struct error *error)
{
	auto_audit_query struct audit_query *query = NULL;

	int r = audit_query_open(audit->store, &selection->filter, &query, error)
			?: audit_query_keep_latest(query, selection->limit, error);
	if (r < 0)
		return r;

	do
		r = print_pending(printer, query, error);
	while (r == 0 && audit_pause(audit));
	return r;
}

static enum exit_code show_events(const struct invocation *invocation, struct audit *audit)
{
	const bool follows = invocation_option(invocation, "follow");
	struct printer printer = { .json = invocation->json };
	auto_audit_selection struct audit_selection selection;
	struct error error;

	if (audit_selection_parse(invocation, audit->config, &selection, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

	if (!audit_exists(audit)) {
		if (!follows)
			audit_explain_absence(audit);
		if (!follows || !audit_await_first_run(audit))
			return EXIT_OK;
		selection.limit = AUDIT_NO_LIMIT;
	}

	const enum exit_code code = audit_open(audit);
	if (code != EXIT_OK)
		return code;

	const int r = follows ? follow_events(audit, &selection, &printer, &error)
			      : list_events(audit, &selection, &printer, &error);
	return r < 0 ? audit_fail(r, &error) : EXIT_OK;
}

static enum exit_code run(const struct invocation *invocation)
{
	auto_audit struct audit audit = { 0 };

	return audit_locate(invocation, &audit) ?: show_events(invocation, &audit);
}

const struct command command_audit = {
	.name = "audit",
	.summary = "List what agents did and were refused",
	.example = "wardfs audit --result denied --since 1h",
	.options =
		(const struct command_option[]){
			{ "limit", 'n', "COUNT", "The latest COUNT events, or all (default: 50)." },
			AUDIT_SELECTION_OPTIONS,
			AUDIT_OPTION_LAUNCHER,
			{ 0 },
		},
	.subcommands =
		(const struct command *const[]){
			&command_audit_report,
			&command_audit_verify,
			&command_audit_export,
			&command_audit_prune,
			&command_audit_path,
			NULL,
		},
	.run = run,
};
