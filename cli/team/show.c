#include "cli/output.h"
#include "cli/run_selection.h"
#include "cli/team/desk.h"
#include "cli/team/sections.h"
#include "shared/text/log.h"

#define DEFAULT_MESSAGES 10
#define MAX_MESSAGES 1000

static bool count_view(cJSON *views, const struct seat *seat)
{
	char agent[sizeof(seat->agent) + 1] = "";
	cJSON *row;

	const struct shown shown = escaped(memcpy(agent, seat->agent, sizeof(seat->agent)));
	cJSON_ArrayForEach(row, views) {
		cJSON *count = cJSON_GetObjectItemCaseSensitive(row, "views");

		if (text_equal(json_string(row, "agent"), shown.text))
			return cJSON_SetNumberHelper(count, count->valueint + 1) > 0;
	}

	row = cJSON_CreateObject();
	if (!cJSON_AddItemToArray(views, row))
		return false;
	return cJSON_AddStringToObject(row, "agent", shown.text) &&
	       cJSON_AddNumberToObject(row, "views", 1);
}

static int add_workspace(const struct desk *desk, cJSON *overview, struct error *error)
{
	const struct reservation_store *reservation_store = &desk->reservation_store;
	auto_table struct table table = { 0 };

	const int r =
		reservation_store->page ? reservation_store_read(reservation_store, &table) : 0;
	if (r < 0)
		return error_wrap(error, r, "cannot read the reservations in %s",
				  desk->state_folder);

	bool is_whole = json_add_escaped(overview, "workspace", desk->config->workspace_root);
	cJSON *views = cJSON_AddArrayToObject(overview, "views");
	for (size_t i = 0; views && reservation_store->page && i < RESERVATION_STORE_SEATS; i++)
		if (reservation_store_seat_is_taken(reservation_store,
						    &reservation_store->page->seats[i]))
			is_whole =
				is_whole && count_view(views, &reservation_store->page->seats[i]);

	return is_whole && views && desk_add_reservations(overview, "reservations", &table.live)
		       ? 0
		       : error_wrap(error, -ENOMEM, "cannot list the reservations");
}

/* Takes over ROWS, which are NULL without a store. */
static bool adopt(cJSON *overview, const char *key, cJSON **rows)
{
	if (!*rows)
		return cJSON_AddArrayToObject(overview, key);
	return cJSON_AddItemToObject(overview, key, *rows) && take_ptr(rows);
}

static void keep_project(cJSON *projects, const char *wanted)
{
	for (cJSON *row = projects->child, *next; row; row = next) {
		next = row->next;
		if (!text_equal(json_string(row, "project_id"), wanted))
			cJSON_Delete(cJSON_DetachItemViaPointer(projects, row));
	}
}

static int add_team(struct team *team, const char *project, int count, cJSON *overview,
		    struct error *error)
{
	auto_json cJSON *projects = NULL;
	auto_json cJSON *members = NULL;
	auto_json cJSON *messages = NULL;

	if (team) {
		int r = team_list_projects(team, &projects, error);
		r = r ?: team_list_members(team, project, &members, error);
		r = r ?: team_list_messages(team, project, count, &messages, error);
		if (r < 0)
			return r;
		if (project)
			keep_project(projects, project);
	}
	return adopt(overview, "projects", &projects) && adopt(overview, "members", &members) &&
			       adopt(overview, "messages", &messages)
		       ? 0
		       : error_wrap(error, -ENOMEM, "cannot list the team");
}

static enum exit_code run(const struct invocation *invocation)
{
	const char *project = invocation_option(invocation, "project");
	const char *limit = invocation_option(invocation, "limit");
	const uint64_t count = limit ? parse_run_number(limit) : DEFAULT_MESSAGES;
	auto_desk struct desk desk = DESK_INIT;
	auto_json cJSON *overview = cJSON_CreateObject();
	struct error error;

	if (count > MAX_MESSAGES || (count == 0 && !text_equal(limit, "0"))) {
		log_line("--limit takes a number up to %d, not \"%.80s\"", MAX_MESSAGES, limit);
		return EXIT_USAGE;
	}

	enum exit_code code = desk_open(invocation, &desk) ?: desk_open_reservation_store(&desk);
	code = code ?: (project ? desk_require_team(&desk) : desk_open_team(&desk));
	if (code != EXIT_OK)
		return code;

	const int r = add_workspace(&desk, overview, &error)
			      ?: add_team(desk.team, project, (int)count, overview, &error);
	if (r < 0)
		return desk_fail(r, &error);
	if (invocation->json)
		return desk_print_json(overview);

	sections_print(overview);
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
	.run = run,
};
