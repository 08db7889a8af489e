/* wardfs team, and its subcommands send, break and delete. team/person.c does their work. */
#include <unistr.h>
#include <uniwidth.h>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/run_selection.h"
#include "journal/recorder.h"
#include "shared/text/log.h"
#include "shared/text/text.h"
#include "team/person.h"

#define DEFAULT_MESSAGES 10
#define MAX_MESSAGES 1000

enum store_needs {
	USES_RESERVATIONS = 1 << 0,
	USES_TEAM = 1 << 1,
	NEEDS_PROJECT = 1 << 2,
};

/* Prints what is wrong itself. */
static enum exit_code open_stores(const struct invocation *invocation, enum store_needs needs,
				  struct config **ret_config, struct team_stores *stores)
{
	struct error error;

	if (invocation_load_config(invocation, NULL, ret_config, &error) < 0 ||
	    team_stores_locate(stores, *ret_config, &error) < 0)
		return command_fail(EXIT_USAGE, &error);
	if ((needs & USES_RESERVATIONS) && team_stores_open_reservations(stores, &error) < 0)
		return command_fail(EXIT_EXECUTION, &error);
	if ((needs & USES_TEAM) && team_stores_open_team(stores, &error) < 0)
		return command_fail(EXIT_EXECUTION, &error);
	if ((needs & NEEDS_PROJECT) && !stores->team) {
		log_line("there is no project yet; an agent makes one with create_project");
		return EXIT_USAGE;
	}
	return EXIT_OK;
}

/* The team's store refuses with -EINVAL. */
static enum exit_code fail(int code, const struct error *error)
{
	return command_fail(code == -EINVAL ? EXIT_USAGE : EXIT_EXECUTION, error);
}

/* Printing */

/*
 * JSON lets a string hold most control and direction characters as they are, and a payload keeps
 * the line ends between its values. Returns the length of the character.
 */
static size_t print_character(const char *text)
{
	char bytes[8];
	char shown[TEXT_ESCAPED_SIZE(sizeof(bytes))];
	ucs4_t character;

	const size_t length =
		(size_t)u8_mbtouc(&character, (const uint8_t *)text, strnlen(text, 4));
	text_copy(bytes, length + 1, text);
	if (character < ' ')
		putchar(' ');
	else if (text_equal(text_escape(bytes, shown, sizeof(shown)), bytes))
		fputs(bytes, stdout);
	else
		printf("\\u%04x", character);
	return length;
}

/* One line, in which nothing that an agent wrote can drive a terminal. VALUE may be NULL. */
static enum exit_code print_json(const cJSON *value)
{
	auto_free char *line = cJSON_PrintUnformatted(value);

	if (!line) {
		log_line("cannot print JSON: %s", strerror(ENOMEM));
		return EXIT_EXECUTION;
	}
	for (const char *at = line; *at;)
		at += print_character(at);
	putchar('\n');
	return EXIT_OK;
}

#define MAX_COLUMNS 6
#define GAP 2
#define ELLIPSIS "..."

struct table_cell {
	char text[2048];
};

/* A longer message is cut. */
#define MESSAGE_BYTES 200

struct table_column {
	const char *heading;
	const char *key;
	void (*fill)(const cJSON *row, const char *key, struct table_cell *ret_cell);
};

/* For text that is in the escaped form already. */
static void fill_escaped(const cJSON *row, const char *key, struct table_cell *ret_cell)
{
	text_copy(ret_cell->text, sizeof(ret_cell->text), json_string(row, key) ?: "-");
}

static void fill_text(const cJSON *row, const char *key, struct table_cell *ret_cell)
{
	text_escape(json_string(row, key) ?: "-", ret_cell->text, sizeof(ret_cell->text));
}

static void fill_number(const cJSON *row, const char *key, struct table_cell *ret_cell)
{
	snprintf(ret_cell->text, sizeof(ret_cell->text), "%.0f",
		 cJSON_GetNumberValue(json_member(row, key)));
}

static void fill_flag(const cJSON *row, const char *key, struct table_cell *ret_cell)
{
	strcpy(ret_cell->text, cJSON_IsTrue(json_member(row, key)) ? "yes" : "no");
}

static void fill_state(const cJSON *row, const char *key, struct table_cell *ret_cell)
{
	strcpy(ret_cell->text, json_member(row, key) ? "waits" : "holds");
}

static void fill_recipient(const cJSON *row, const char *key, struct table_cell *ret_cell)
{
	const char *channel = json_string(row, "channel");

	strcpy(ret_cell->text, channel ? "#" : "");
	text_escape(channel ?: json_string(row, key) ?: "(all)", ret_cell->text + (channel != NULL),
		    sizeof(ret_cell->text) - 1);
}

static void fill_payload(const cJSON *row, const char *key, struct table_cell *ret_cell)
{
	const cJSON *payload = json_member(row, key);
	auto_free char *text = cJSON_PrintUnformatted(payload);
	char longer[MESSAGE_BYTES + 8];

	if (text)
		cJSON_Minify(text);
	text_escape(text ?: "-", ret_cell->text, MESSAGE_BYTES);
	if (!text_equal(text_escape(text ?: "-", longer, sizeof(longer)), ret_cell->text))
		strcat(ret_cell->text, ELLIPSIS);
}

static const struct overview_section {
	const char *key;
	const char *title;
	struct table_column columns[MAX_COLUMNS + 1];
} sections[] = {
	{ "views",
	  "Live in this workspace",
	  { { "AGENT", "agent", fill_escaped }, { "VIEWS", "views", fill_number } } },
	{ "reservations",
	  "Reservations",
	  {
		  { "AGENT", "agent", fill_escaped },
		  { "STATE", "waiting", fill_state },
		  { "PATTERN", "pattern", fill_escaped },
		  { "UNTIL", "expires_at", fill_escaped },
		  { "REASON", "reason", fill_escaped },
	  } },
	{ "projects",
	  "Projects",
	  {
		  { "PROJECT", "project_id", fill_text },
		  { "CREATOR", "created_by", fill_text },
		  { "ARCHIVED", "archived", fill_flag },
		  { "NAME", "name", fill_text },
	  } },
	{ "members",
	  "Members",
	  {
		  { "PROJECT", "project_id", fill_text },
		  { "AGENT", "agent_name", fill_text },
		  { "ROLE", "role", fill_text },
		  { "ONLINE", "online", fill_flag },
		  { "UNREAD", "unread_messages", fill_number },
		  { "WORKSPACE", "workspace", fill_escaped },
	  } },
	{ "messages",
	  "Recent messages",
	  {
		  { "TIME", "created_at", fill_text },
		  { "PROJECT", "project_id", fill_text },
		  { "FROM", "from_agent", fill_text },
		  { "TO", "to_agent", fill_recipient },
		  { "MESSAGE", "payload", fill_payload },
	  } },
};

/* A ROW of NULL is the heading. Returns the width. */
static int fill(const struct table_column *column, const cJSON *row, struct table_cell *ret_cell)
{
	if (row)
		column->fill(row, column->key, ret_cell);
	else
		strcpy(ret_cell->text, column->heading);
	return u8_strwidth((const uint8_t *)ret_cell->text, "UTF-8");
}

static void widen(const struct table_column *columns, const cJSON *row,
		  int widths[static MAX_COLUMNS])
{
	struct table_cell cell;

	for (size_t i = 0; columns[i].heading; i++) {
		const int width = fill(&columns[i], row, &cell);

		widths[i] = MAX(widths[i], width);
	}
}

static void print_row(const struct table_column *columns, const cJSON *row,
		      const int widths[static MAX_COLUMNS])
{
	int padding = GAP;
	struct table_cell cell;

	for (size_t i = 0; columns[i].heading; i++) {
		const int width = fill(&columns[i], row, &cell);

		printf("%*s%s", padding, "", cell.text);
		padding = widths[i] - width + GAP;
	}
	putchar('\n');
}

static void print_table(const struct table_column *columns, const cJSON *rows)
{
	int widths[MAX_COLUMNS] = { 0 };
	const cJSON *row;

	widen(columns, NULL, widths);
	cJSON_ArrayForEach(row, rows)
		widen(columns, row, widths);

	print_row(columns, NULL, widths);
	cJSON_ArrayForEach(row, rows)
		print_row(columns, row, widths);
}

/* A table for each kind of thing in OVERVIEW that there is any of. */
static void print_overview(const cJSON *overview)
{
	bool is_first = true;

	for (const struct overview_section *each = sections; each < sections + COUNT_OF(sections);
	     each++) {
		const cJSON *rows = json_member(overview, each->key);

		if (!cJSON_GetArrayItem(rows, 0))
			continue;
		printf("%s%s:\n", is_first ? "" : "\n", each->title);
		print_table(each->columns, rows);
		is_first = false;
	}
	if (is_first)
		printf("No agent is live in %s, and there is no project.\n",
		       json_string(overview, "workspace"));
}

/*
 * What the person did goes into the audit, as a run of its own in each workspace that it concerns.
 * It has been done by then, so a failure is only reported.
 */

struct person_record {
	const struct config *config;
	struct audit_event event;
	const struct reservations *broken; /* if there are any, the event is made for each */
};

static int add_events(struct audit_log *log, const struct person_record *record)
{
	struct audit_event event = record->event;
	int r = 0;

	event.pid = getpid();
	if (!record->broken)
		return audit_log_event(log, &event);

	for (size_t i = 0; r == 0 && i < record->broken->count; i++) {
		event.path = record->broken->items[i].pattern;
		event.path2 = record->broken->items[i].agent;
		r = audit_log_event(log, &event);
	}
	return r;
}

static int write_run(const char *state_folder, const char *workspace,
		     const struct person_record *record, struct error *error)
{
	const struct run_plan plan = { workspace, TEAM_PERSON, "team", 0 };
	scoped(recorder_close_scoped) struct recorder *recorder = NULL;
	struct audit_log *log;

	int r = recorder_open_with_audit(state_folder, &plan, &recorder, &log, error);
	if (r < 0)
		return r;

	const int added = add_events(log, record);
	r = audit_log_close(log, error);
	if (r < 0)
		return r;
	return added < 0 ? error_wrap(error, added, "the spool") : 0;
}

static void record_in(const char *state_folder, const char *workspace, void *context)
{
	const struct person_record *record = context;
	struct error error;

	if (record->config->enable_audit_log &&
	    write_run(state_folder, workspace, record, &error) < 0)
		log_line("this is missing from the audit: %s", error.message);
}

/* The commands */

static enum exit_code print_sent(const struct team_note *note, int recipients, bool json)
{
	if (!json) {
		printf("Sent to %d %s in %s.\n", recipients, recipients == 1 ? "agent" : "agents",
		       note->project);
		return EXIT_OK;
	}

	auto_json cJSON *answer = cJSON_CreateObject();
	const bool is_whole = cJSON_AddStringToObject(answer, "project_id", note->project) &&
			      cJSON_AddNumberToObject(answer, "recipients", recipients);
	return print_json(is_whole ? answer : NULL);
}

static enum exit_code run_send(const struct invocation *invocation)
{
	struct team_note note = { .project = invocation_option(invocation, "project"),
				  .to_agent = invocation_option(invocation, "to"),
				  .channel = invocation_option(invocation, "channel"),
				  .text = invocation->operands[0] };
	const char *problem = team_note_problem(&note);
	auto_config struct config *config = NULL;
	auto_team_stores struct team_stores stores = TEAM_STORES_INIT;
	auto_json cJSON *members = NULL;
	char only_project[TEAM_MAX_ID_BYTES + 1];
	struct error error;
	int r = 0;

	if (problem) {
		log_line("%s", problem);
		return EXIT_USAGE;
	}

	const enum exit_code code =
		open_stores(invocation, USES_TEAM | NEEDS_PROJECT, &config, &stores);
	if (code != EXIT_OK)
		return code;

	if (!note.project) {
		r = team_find_only_project(stores.team, only_project, &error);
		note.project = only_project;
	}
	if (r == 0)
		r = team_list_members(stores.team, note.project, &members, &error);
	if (r == 0)
		r = team_send_note(stores.team, &note, &error);
	if (r < 0)
		return fail(r, &error);

	struct person_record record = {
		.config = config,
		.event = { .op = "team:send_message",
			   .path = note.project,
			   .path2 = note.to_agent ?: note.channel,
			   .bytes = (int64_t)strlen(note.text) },
	};
	team_each_workspace(&stores, members, record_in, &record);
	return print_sent(&note, r, invocation->json);
}

static const struct command command_team_send = {
	.name = "team send",
	.operands = "TEXT",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Send a message, as \"" TEAM_PERSON "\", to a project's agents",
	.example = "wardfs team send --to alice 'Stop after this test.'",
	.options =
		(const struct command_option[]){
			{ "project", 0, "ID", "Which project, if there are several." },
			{ "to", 0, "NAME", "To that agent alone." },
			{ "channel", 0, "NAME", "To that channel's members." },
			{ 0 },
		},
	.run = run_send,
};

static enum exit_code print_broken(const struct reservations *broken, bool json)
{
	if (json) {
		auto_json cJSON *answer = cJSON_CreateObject();

		return print_json(reservations_to_json(answer, "broken", broken) ? answer : NULL);
	}
	if (broken->count == 0)
		puts("Nothing is reserved.");
	for (size_t i = 0; i < broken->count; i++)
		printf("Broke the reservation of %s by %s.\n",
		       escaped(broken->items[i].pattern).text,
		       escaped(broken->items[i].agent).text);
	return EXIT_OK;
}

static enum exit_code run_break(const struct invocation *invocation)
{
	const char *holder = invocation_option(invocation, "holder");
	const bool is_selective = holder || invocation->operand_count;
	auto_config struct config *config = NULL;
	auto_team_stores struct team_stores stores = TEAM_STORES_INIT;
	auto_reservations struct reservations broken = { 0 };

	if (is_selective == (invocation_option(invocation, "all") != NULL)) {
		log_line("say what to break: patterns, paths or --holder NAME, or else --all");
		return EXIT_USAGE;
	}

	const enum exit_code code = open_stores(invocation, USES_RESERVATIONS, &config, &stores);
	if (code != EXIT_OK)
		return code;

	const int r = team_break_reservations(&stores, invocation->operands, holder, &broken);
	if (r == -ETIMEDOUT) {
		log_line(
			"a stopped wardfs process keeps the reservations locked; resume or end it");
		return EXIT_TIMEOUT;
	}
	if (r < 0) {
		log_line("cannot change the reservations: %s", strerror(-r));
		return EXIT_EXECUTION;
	}
	if (broken.count == 0 && is_selective) {
		log_line("no such reservation is held in %s; wardfs team lists those that are",
			 config->workspace_root);
		return EXIT_USAGE;
	}

	struct person_record record = { config, { .op = "unreserve", .bytes = -1 }, &broken };
	if (broken.count)
		record_in(stores.state_folder, config->workspace_root, &record);
	return print_broken(&broken, invocation->json);
}

static const struct command command_team_break = {
	.name = "team break",
	.operands = "[PATH]...",
	.max_operands = INT_MAX,
	.summary = "End the reservations that have these patterns, or cover these paths",
	.example = "wardfs team break src/parser.c",
	.options =
		(const struct command_option[]){
			{ "holder", 0, "NAME", "Only that agent's; without a path, all of them." },
			{ "all", 0, NULL, "Every reservation of the workspace." },
			{ 0 },
		},
	.run = run_break,
};

static enum exit_code run_delete(const struct invocation *invocation)
{
	const char *project = invocation->operands[0];
	auto_config struct config *config = NULL;
	auto_team_stores struct team_stores stores = TEAM_STORES_INIT;
	auto_json cJSON *members = NULL;
	struct error error;

	const enum exit_code code =
		open_stores(invocation, USES_TEAM | NEEDS_PROJECT, &config, &stores);
	if (code != EXIT_OK)
		return code;

	int r = team_list_members(stores.team, project, &members, &error);
	if (r == 0)
		r = team_remove_project(stores.team, project, &error);
	if (r < 0)
		return fail(r, &error);

	struct person_record record = {
		.config = config,
		.event = { .op = "team:delete_project", .path = project, .bytes = -1 },
	};
	team_each_workspace(&stores, members, record_in, &record);
	if (!invocation->json) {
		printf("Deleted the project %s.\n", project);
		return EXIT_OK;
	}

	auto_json cJSON *answer = cJSON_CreateObject();
	return print_json(cJSON_AddStringToObject(answer, "deleted", project) ? answer : NULL);
}

static const struct command command_team_delete = {
	.name = "team delete",
	.operands = "PROJECT",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Delete a project for good, with its messages and resources",
	.example = "wardfs team delete parser",
	.run = run_delete,
};

static enum exit_code run_overview(const struct invocation *invocation)
{
	const char *project = invocation_option(invocation, "project");
	const char *limit = invocation_option(invocation, "limit");
	const uint64_t count = limit ? parse_run_number(limit) : DEFAULT_MESSAGES;
	const enum store_needs needs =
		USES_RESERVATIONS | USES_TEAM | (project ? NEEDS_PROJECT : 0);
	auto_config struct config *config = NULL;
	auto_team_stores struct team_stores stores = TEAM_STORES_INIT;
	auto_json cJSON *overview = cJSON_CreateObject();
	struct error error;

	if (count > MAX_MESSAGES || (count == 0 && !text_equal(limit, "0"))) {
		log_line("--limit takes a number up to %d, not \"%.80s\"", MAX_MESSAGES, limit);
		return EXIT_USAGE;
	}

	const enum exit_code code = open_stores(invocation, needs, &config, &stores);
	if (code != EXIT_OK)
		return code;

	const int r = team_overview(&stores, project, (int)count, overview, &error);
	if (r < 0)
		return fail(r, &error);
	if (invocation->json)
		return print_json(overview);

	print_overview(overview);
	return EXIT_OK;
}

const struct command command_team = {
	.name = "team",
	.summary = "Show who is online, who holds which files, and recent messages",
	.example = "wardfs team --workspace ~/project",
	.options =
		(const struct command_option[]){
			{ "project", 0, "ID", "Only that project's members and messages." },
			{ "limit", 'n', "COUNT", "The latest COUNT messages (default: 10)." },
			{ 0 },
		},
	.subcommands =
		(const struct command *const[]){
			&command_team_send,
			&command_team_break,
			&command_team_delete,
			NULL,
		},
	.run = run_overview,
};
