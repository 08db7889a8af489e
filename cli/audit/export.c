#include <inttypes.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "cli/audit/audit.h"
#include "cli/audit/formats.h"
#include "cli/audit/selection.h"
#include "shared/fs/file.h"
#include "shared/text/log.h"
#include "shared/text/terminal.h"

/* The first two say where a row is from. The others are those of audit_query_visit_page. */
static const char *const column_names[] = {
	"machine", "workspace", "id",	 "time",   "run",   "agent", "pid",   "program", "call",
	"op",	   "path",	"path2", "result", "errno", "rule",  "bytes", "tool",	 "hash",
};
#define ORIGIN_COLUMNS 2

struct exporter {
	const struct export_format *format;
	bool follows;
	char machine[TEXT_ESCAPED_SIZE(NAME_MAX)];
	char workspace[TEXT_ESCAPED_SIZE(PATH_MAX)];
	struct cell cells[COUNT_OF(column_names)];
	FILE *page;
	uint64_t exported;
	bool has_gap;
};

static int choose_format(const struct invocation *invocation, struct exporter *exporter,
			 struct error *error)
{
	const char *name = invocation_option(invocation, "format") ?: export_json_lines.name;

	exporter->format =
		strcasecmp(name, export_csv.name) == 0 ? &export_csv : &export_json_lines;
	if (strcasecmp(name, exporter->format->name) != 0)
		return error_set(error, -EINVAL,
				 "--format: \"%.80s\" is not a format; use jsonl or csv", name);
	if (invocation->json && exporter->format == &export_csv)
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
	text_escape(name ?: system.nodename, exporter->machine, sizeof(exporter->machine));
	return 0;
}

/* Inside a view, the settings give the mountpoint; the audit knows the real folder. */
static int name_workspace(const struct audit *audit, struct exporter *exporter, struct error *error)
{
	auto_statement sqlite3_stmt *run = NULL;
	const int r = store_query(audit->store, "SELECT workspace FROM runs LIMIT 1",
				  STORE_NO_VALUES, &run, error);

	if (r > 0)
		text_copy(exporter->workspace, sizeof(exporter->workspace),
			  store_column_text(run, 0));
	else
		text_escape(audit->config->workspace_root, exporter->workspace,
			    sizeof(exporter->workspace));
	return MIN(r, 0);
}

static bool is_appending(void)
{
	struct stat status;

	return fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

static void begin(struct exporter *exporter)
{
	for (size_t i = 0; i < COUNT_OF(column_names); i++)
		exporter->cells[i].name = column_names[i];
	exporter->cells[0].value = store_text(exporter->machine);
	exporter->cells[1].value = store_text(exporter->workspace);
	if (exporter->format->put_heading && !is_appending())
		exporter->format->put_heading(stdout, exporter->cells, COUNT_OF(column_names));
}

static int put_event(sqlite3_stmt *row, void *context)
{
	struct exporter *exporter = context;

	for (size_t i = ORIGIN_COLUMNS; i < COUNT_OF(column_names); i++)
		exporter->cells[i].value = store_column(row, (int)i - ORIGIN_COLUMNS);
	exporter->format->put_row(exporter->page, exporter->cells, COUNT_OF(column_names));
	exporter->exported++;
	return 0;
}

/* A page gathers in memory, so that a slow receiver keeps no transaction open. */
static int export_page(struct exporter *exporter, struct audit_query *query, struct error *error)
{
	auto_free char *text = NULL;
	size_t size;

	exporter->page = open_memstream(&text, &size);
	if (!exporter->page)
		return error_wrap(error, -ENOMEM, "cannot export the audit");

	const int count = audit_query_visit_page(query, put_event, exporter, error);
	if (ferror(exporter->page) | fclose(exporter->page))
		return error_wrap(error, -ENOMEM, "cannot export the audit");
	if (count <= 0)
		return count;

	/* Stdio would hold back the page's end, and a stopped export would end within a row. */
	const int r = checked(fflush(stdout)) ?: file_write_all(STDOUT_FILENO, text, size);
	return r < 0 ? error_wrap(error, r, "cannot write the output") : count;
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

		r = export_page(exporter, query, error);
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

	int r = name_workspace(audit, exporter, &error)
			?: audit_query_open(audit->store, &selection->filter, &query, &error);
	if (r == 0 && selection->after_id != AUDIT_FROM_START)
		r = audit_query_resume(query, selection->after_id, &error);
	if (r < 0)
		return audit_fail(r, &error);

	begin(exporter);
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
	return audit_open(audit) ?: export_selection(audit, &selection, &exporter);
}

static enum exit_code run(const struct invocation *invocation)
{
	auto_audit struct audit audit = { 0 };

	return audit_locate(invocation, &audit) ?: select_and_export(invocation, &audit);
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
