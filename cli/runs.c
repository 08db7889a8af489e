/* `wardfs runs`: lists the runs in the journal. */
#include <inttypes.h>

#include "cli/output.h"
#include "cli/run_selection.h"
#include "journal/changes.h"
#include "shared/text/log.h"

#define DEFAULT_LIMIT 20
#define ROW "%4s  %-20s  %-7s  %-7s  %-12s  "

struct time_text {
	char text[32];
};

static struct time_text format_time(int64_t time_ns)
{
	const time_t seconds = time_ns / NS_PER_SECOND;
	struct time_text time;
	struct tm parts;

	strftime(time.text, sizeof(time.text), "%FT%TZ", gmtime_r(&seconds, &parts));
	return time;
}

static const char *status_of(const struct run_log *run)
{
	if (run->is_live)
		return "running";
	return run->header->ended_ns ? "ended" : "killed";
}

static void print_row(const struct run_log *run, const struct run_tally *tally)
{
	const struct run_header *header = run->header;
	const char *separator = "";
	char number[24];

	snprintf(number, sizeof(number), "%" PRIu64, header->number);
	printf(ROW, number, format_time(header->started_ns).text, status_of(run),
	       escaped(header->command).text, escaped(header->agent).text);
	for (enum tally_kind kind = 0; kind < TALLY_KINDS; kind++) {
		if (tally->rows[kind].count) {
			printf("%s%zu %s", separator, tally->rows[kind].count, tally_names[kind]);
			separator = ", ";
		}
	}
	if (tally->in_git)
		printf("%s%zu in .git", separator, tally->in_git);
	else if (!*separator)
		fputs("none", stdout);
	if (header->undoes)
		printf(" (undoes run %" PRIu64 ")", header->undoes);
	putchar('\n');

	for (const struct journal_step *step = NULL; (step = run_log_next(run, step));)
		if (step_is_named_checkpoint(step))
			printf("%4s  %s  checkpoint %s\n", "", format_time(step->time_ns).text,
			       escaped(step->text).text);
}

static bool add_checkpoints(cJSON *row, const struct run_log *run)
{
	cJSON *checkpoints = cJSON_AddArrayToObject(row, "checkpoints");
	bool is_whole = checkpoints;

	for (const struct journal_step *step = NULL; is_whole && (step = run_log_next(run, step));)
		if (step_is_named_checkpoint(step))
			is_whole = cJSON_AddItemToArray(
				checkpoints, cJSON_CreateString(escaped(step->text).text));
	return is_whole;
}

static int print_json(const struct run_log *run, const struct run_tally *tally)
{
	const struct run_header *header = run->header;
	auto_json cJSON *row = cJSON_CreateObject();

	bool is_whole =
		cJSON_AddNumberToObject(row, "run", (double)header->number) &&
		json_add_escaped(row, "started", format_time(header->started_ns).text) &&
		json_add_escaped(row, "ended",
				 header->ended_ns ? format_time(header->ended_ns).text : NULL) &&
		json_add_escaped(row, "status", status_of(run)) &&
		json_add_escaped(row, "command", header->command) &&
		json_add_escaped(row, "agent", header->agent) &&
		(header->undoes ? cJSON_AddNumberToObject(row, "undoes", (double)header->undoes)
				: cJSON_AddNullToObject(row, "undoes"));
	for (enum tally_kind kind = 0; is_whole && kind < TALLY_KINDS; kind++)
		is_whole = cJSON_AddNumberToObject(row, tally_names[kind],
						   (double)tally->rows[kind].count);
	is_whole = is_whole && cJSON_AddNumberToObject(row, "inGit", (double)tally->in_git) &&
		   cJSON_AddNumberToObject(row, "keptBytes",
					   (double)(header->kept_bytes + header->spare_bytes)) &&
		   add_checkpoints(row, run);
	return print_json_line(is_whole ? row : NULL);
}

static int show_run(const struct journal *journal, uint64_t number, bool json)
{
	auto_run_log struct run_log *run = NULL;
	struct run_tally tally = { 0 };
	struct error error;

	int r = run_log_open(journal->fd, number, &run, &error);
	if (r == 0)
		r = tally_run(journal, number, &tally, &error);
	if (r < 0) {
		log_line("%s", error.message);
		return r;
	}
	if (json)
		return print_json(run, &tally);
	print_row(run, &tally);
	return 0;
}

static enum exit_code run(const struct invocation *invocation)
{
	const char *typed = invocation_option(invocation, "limit");
	const uint64_t limit = typed ? parse_run_number(typed) : DEFAULT_LIMIT;
	auto_run_selection struct run_selection selected = RUN_SELECTION_INIT;

	if (limit == 0) {
		log_line("--limit takes a number of runs above 0, not \"%.80s\"", typed);
		return EXIT_USAGE;
	}

	enum exit_code code = run_selection_open(invocation, &selected);
	const struct run_numbers *runs = &selected.journal.runs;
	if (runs->count > limit)
		log_line("showing the latest %" PRIu64 " of %zu runs; see more with --limit", limit,
			 runs->count);
	if (runs->count && !invocation->json)
		printf(ROW "CHANGES\n", "RUN", "STARTED", "STATUS", "COMMAND", "AGENT");

	for (size_t i = runs->count - MIN(limit, runs->count); i < runs->count; i++)
		if (show_run(&selected.journal, runs->items[i], invocation->json) < 0)
			code = EXIT_EXECUTION;
	return code;
}

const struct command command_runs = {
	.name = "runs",
	.operands = "",
	.summary = "List the workspace's runs, with what each changed",
	.example = "wardfs runs --limit 5",
	.options =
		(const struct command_option[]){
			{ "limit", 0, "N", "Only the latest N runs; 20 by default." },
			{ 0 },
		},
	.run = run,
};
