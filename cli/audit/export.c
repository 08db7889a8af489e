/* `wardfs audit export`: writes events for other programs. */
#include <inttypes.h>
#include <strings.h>
#include <sys/utsname.h>

#include "audit/export.h"
#include "cli/audit/audit.h"
#include "cli/audit/selection.h"
#include "shared/text/log.h"
#include "shared/text/terminal.h"

struct exporter {
	struct audit_export export;
	bool follows;
	uint64_t exported;
	bool has_gap;
};

static int choose_format(const struct invocation *invocation, struct exporter *exporter,
			 struct error *error)
{
	const char *name = invocation_option(invocation, "format") ?: "jsonl";
	const bool is_csv = strcasecmp(name, "csv") == 0;

	exporter->export.format = is_csv ? EXPORT_CSV : EXPORT_JSON_LINES;
	if (!is_csv && strcasecmp(name, "jsonl") != 0)
		return error_set(error, -EINVAL,
				 "--format: \"%.80s\" is not a format; use jsonl or csv", name);
	if (invocation->json && is_csv)
		return error_set(error, -EINVAL, "--json contradicts --format csv; keep one");
	return 0;
}

static int name_machine(const struct invocation *invocation, struct exporter *exporter,
			struct error *error)
{
	const char *name = invocation_option(invocation, "machine");
	struct utsname system = { 0 };

	if (name && (!*name || strlen(name) > NAME_MAX))
		return error_set(error, -EINVAL, "--machine needs a name of 1 to %d bytes",
				 NAME_MAX);

	uname(&system);
	text_escape(name ?: system.nodename, exporter->export.machine,
		    sizeof(exporter->export.machine));
	return 0;
}

static int export_pending(struct exporter *exporter, struct audit_query *query, struct error *error)
{
	const bool shows_progress = !exporter->follows && !isatty(STDOUT_FILENO);
	auto_progress struct progress progress = { 0 };
	struct audit_gap gap;
	int r;

	do {
		if (shows_progress && !progress.is_running)
			progress_start(&progress, "exporting events");

		r = audit_export_page(&exporter->export, query, stdout, error);
		exporter->exported += (uint64_t)MAX(r, 0);
		progress_set(&progress, exporter->exported, 0);
		if (audit_query_take_gap(query, &gap)) {
			progress_stop(&progress);
			log_line("events with ids from %" PRId64 " to %" PRId64
				 " were pruned before they were "
				 "exported; export more often, or raise minAuditDays",
				 gap.first_id, gap.last_id);
			exporter->has_gap = true;
		}
	} while (r > 0);
	return MIN(r, 0);
}

static enum exit_code export_selection(struct audit *audit, const struct audit_selection *selection,
				       struct exporter *exporter)
{
	auto_audit_query struct audit_query *query = NULL;
	struct error error;

	int r = audit_export_find_workspace(&exporter->export, audit->store,
					    audit->config->workspace_root, &error);
	if (r == 0)
		r = audit_query_open(audit->store, &selection->filter, &query, &error);
	if (r == 0 && selection->after_id != AUDIT_FROM_START)
		r = audit_query_resume(query, selection->after_id, &error);
	if (r < 0)
		return audit_fail(r, &error);

	audit_export_heading(&exporter->export, stdout);
	do
		r = export_pending(exporter, query, &error);
	while (r == 0 && exporter->follows && audit_pause(audit));
	if (r < 0)
		return audit_fail(r, &error);
	return exporter->has_gap ? EXIT_VALIDATION : EXIT_OK;
}

static enum exit_code select_and_export(const struct invocation *invocation, struct audit *audit)
{
	struct exporter exporter = { .follows = invocation_option(invocation, "follow") };
	auto_audit_selection struct audit_selection selection;
	struct error error;

	if (audit_selection_parse(invocation, audit->config, &selection, &error) < 0 ||
	    choose_format(invocation, &exporter, &error) < 0 ||
	    name_machine(invocation, &exporter, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

	if (exporter.follows && !audit_await_first_run(audit))
		return EXIT_OK;
	const enum exit_code code = audit_open(audit);
	if (code != EXIT_OK)
		return code;
	return export_selection(audit, &selection, &exporter);
}

static enum exit_code run(const struct invocation *invocation)
{
	auto_audit struct audit audit = { 0 };

	const enum exit_code code = audit_locate(invocation, &audit);
	if (code != EXIT_OK)
		return code;
	return select_and_export(invocation, &audit);
}

const struct command command_audit_export = {
	.name = "audit export",
	.summary = "Write all events as JSON Lines or CSV, for a log shipper or a spreadsheet",
	.example = "wardfs audit export --after 18250 >> events.jsonl",
	.options =
		(const struct command_option[]){
			{ "format", 0, "jsonl|csv", "The format (default: jsonl)." },
			{ "after", 0, "ID", "Resume after the last id of an earlier export." },
			{ "machine", 0, "NAME", "This machine's name (default: its host name)." },
			AUDIT_SELECTION_OPTIONS,
			AUDIT_OPTION_LAUNCHER,
			{ 0 },
		},
	.run = run,
};
