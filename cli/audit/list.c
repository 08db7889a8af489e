/* `wardfs audit`: lists events, as a table or as JSON. */
#include <inttypes.h>
#include <uniwidth.h>

#include "cli/audit/audit.h"
#include "cli/audit/selection.h"
#include "cli/output.h"
#include "shared/json/json.h"
#include "shared/text/log.h"

#define AUDIT_TABLE_COLUMNS 7 /* before the path, which comes last and is not padded */

#define GAP 2
#define NUMBER_SIZE 32

/* Events as an aligned table on stdout. */

/* Starts zeroed. Its columns widen as later pages need it. */
struct audit_table {
	int widths[AUDIT_TABLE_COLUMNS];
	bool has_heading;
};

/* Cells point into the event, whose text is escaped already, or into the buffers here. */
struct event_row {
	const char *cells[AUDIT_TABLE_COLUMNS];
	const char *path;
	const char *path2;
	char run[NUMBER_SIZE];
	char bytes[NUMBER_SIZE];
};

static const struct event_row heading = {
	.cells = { "TIME", "RUN", "AGENT", "PROGRAM", "OP", "RESULT", "DETAIL" },
	.path = "PATH",
};

static const char *format_number(const cJSON *event, const char *key, const char *unit,
				 char buffer[static NUMBER_SIZE])
{
	const cJSON *number = json_member(event, key);

	if (!cJSON_IsNumber(number))
		return NULL;
	snprintf(buffer, NUMBER_SIZE, "%.0f%s", number->valuedouble, unit);
	return buffer;
}

static const char *errno_name(const cJSON *event)
{
	const cJSON *number = json_member(event, "errno");

	return cJSON_IsNumber(number) ? strerrorname_np(number->valueint) : NULL;
}

/* The rule that refused the event, or else its error, or else its size. */
static const char *detail_of(const cJSON *event, char buffer[static NUMBER_SIZE])
{
	const char *detail = json_string(event, "rule") ?: errno_name(event);

	return detail ? detail : format_number(event, "bytes", " B", buffer);
}

static void fill_row(const cJSON *event, struct event_row *row)
{
	const char *const cells[AUDIT_TABLE_COLUMNS] = {
		json_string(event, "time"),   format_number(event, "run", "", row->run),
		json_string(event, "agent"),  json_string(event, "program"),
		json_string(event, "op"),     json_string(event, "result"),
		detail_of(event, row->bytes),
	};

	for (size_t i = 0; i < AUDIT_TABLE_COLUMNS; i++)
		row->cells[i] = cells[i] ?: "-";
	row->path = json_string(event, "path") ?: "-";
	row->path2 = json_string(event, "path2");
}

static int width_of(const char *text)
{
	return u8_strwidth((const uint8_t *)text, "UTF-8");
}

static void widen(struct audit_table *table, const struct event_row *row)
{
	for (size_t i = 0; i < AUDIT_TABLE_COLUMNS; i++) {
		const int width = width_of(row->cells[i]);

		table->widths[i] = MAX(table->widths[i], width);
	}
}

static void print_row(const struct audit_table *table, const struct event_row *row)
{
	for (size_t i = 0; i < AUDIT_TABLE_COLUMNS; i++)
		printf("%s%*s", row->cells[i], table->widths[i] - width_of(row->cells[i]) + GAP,
		       "");
	if (row->path2)
		printf("%s -> %s\n", row->path, row->path2);
	else
		puts(row->path);
}

static void audit_table_print(struct audit_table *table, const cJSON *events)
{
	const cJSON *event;
	struct event_row row;

	widen(table, &heading);
	cJSON_ArrayForEach(event, events) {
		fill_row(event, &row);
		widen(table, &row);
	}

	if (!table->has_heading)
		print_row(table, &heading);
	table->has_heading = true;

	cJSON_ArrayForEach(event, events) {
		fill_row(event, &row);
		print_row(table, &row);
	}
}

struct event_printer {
	bool json;
	bool has_printed;
	struct audit_table table;
};

static int print_page(struct event_printer *printer, const cJSON *events, struct error *error)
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

static int print_pending(struct event_printer *printer, struct audit_query *query,
			 struct error *error)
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
		       struct event_printer *printer, struct error *error)
{
	auto_audit_query struct audit_query *query = NULL;

	int r = audit_query_open(audit->store, &selection->filter, &query, error);
	if (r < 0)
		return r;

	const int skipped = audit_query_keep_latest(query, selection->limit, error);
	if (skipped < 0)
		return skipped;

	r = print_pending(printer, query, error);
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
			 struct event_printer *printer, struct error *error)
{
	auto_audit_query struct audit_query *query = NULL;

	int r = audit_query_open(audit->store, &selection->filter, &query, error);
	if (r < 0)
		return r;

	r = audit_query_keep_latest(query, selection->limit, error);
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
	struct event_printer printer = { .json = invocation->json };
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

	const enum exit_code code = audit_locate(invocation, &audit);
	if (code != EXIT_OK)
		return code;
	return show_events(invocation, &audit);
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
