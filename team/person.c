/* The work of wardfs team and its subcommands. */
#include "team/person.h"

#include <unistr.h>

#include "shared/fs/path.h"
#include "shared/fs/path_map.h"
#include "shared/state/state.h"
#include "shared/text/text.h"
#include "team/actions.h"
#include "team/reserve/grant.h"

int team_stores_locate(struct team_stores *stores, const struct config *config, struct error *error)
{
	stores->config = config;

	const int r = state_find(config, stores->state_folder, error);
	if (r < 0)
		return r;

	strcpy(stores->state_dir, stores->state_folder);
	path_pop(stores->state_dir);
	return 0;
}

int team_stores_open_reservations(struct team_stores *stores, struct error *error)
{
	if (!reservation_store_exists(stores->state_folder))
		return 0;
	return reservation_store_open(&stores->reservations, stores->state_folder, error);
}

int team_stores_open_team(struct team_stores *stores, struct error *error)
{
	if (!team_exists(stores->state_dir))
		return 0;
	return team_open(stores->state_dir, &stores->team, error);
}

void team_stores_close(struct team_stores *stores)
{
	team_close_scoped(&stores->team);
	reservation_store_close(&stores->reservations);
}

/* Projects and messages */

struct person_request {
	const char *project; /* may be NULL */
	cJSON *arguments;    /* likewise */
	const char *body;
	cJSON *result;
	const struct team_sql *listing; /* or else */
	const struct team_action *action;
};

static int work(struct team_transaction *transaction, void *context)
{
	const struct person_request *job = context;

	int r = transaction_ask(transaction, SQL("recover_messages"));
	if (r == 0 && job->project)
		r = transaction_ask(transaction, SQL("refuse_missing_project"));
	if (r < 0)
		return r;
	return job->listing ? transaction_append_rows(transaction, job->result, job->listing)
			    : action_run(job->action, transaction);
}

static bool add_if_given(cJSON *arguments, const char *name, const char *text)
{
	return !text || cJSON_AddStringToObject(arguments, name, text);
}

/* A refusal's remedy is left out, since it speaks of tools. */
static int perform(struct team *team, struct person_request *job, struct error *error)
{
	auto_json cJSON *no_arguments = cJSON_CreateObject();
	cJSON *arguments = job->arguments ?: no_arguments;
	const struct team_request request = { .arguments = arguments, .body = job->body };
	struct team_answer answer = TEAM_NO_ANSWER;
	struct team_transaction transaction = {
		.team = team,
		.request = &request,
		.me = TEAM_PERSON,
		.answer = &answer,
		.error = error,
		.result = job->result,
	};

	if (!arguments || !job->result || !add_if_given(arguments, "project_id", job->project))
		return error_wrap(error, -ENOMEM, "cannot use the team's store");

	int r = team_check_request(&request, &answer.failure);
	if (r == 0)
		r = action_expire_old(&transaction);
	if (r == 0)
		r = transaction_run(&transaction, work, job);
	return *answer.failure.code ? error_set(error, r, "%s", answer.failure.reason) : r;
}

static int list(struct team *team, const char *project, const struct team_sql *listing,
		cJSON **ret_rows, struct error *error)
{
	auto_json cJSON *rows = cJSON_CreateArray();

	const int r = perform(
		team,
		&(struct person_request){ .project = project, .result = rows, .listing = listing },
		error);
	if (r == 0)
		*ret_rows = take_ptr(&rows);
	return r;
}

int team_list_members(struct team *team, const char *project, cJSON **ret_members,
		      struct error *error)
{
	return list(team, project, SQL("all_members"), ret_members, error);
}

static int team_list_projects(struct team *team, cJSON **ret_projects, struct error *error)
{
	return list(team, NULL, SQL("projects"), ret_projects, error);
}

static int team_list_messages(struct team *team, const char *project, int count,
			      cJSON **ret_messages, struct error *error)
{
	return list(team, project, SQL("latest_messages", store_integer(count)), ret_messages,
		    error);
}

int team_send_note(struct team *team, const struct team_note *note, struct error *error)
{
	auto_json cJSON *arguments = cJSON_CreateObject();
	auto_json cJSON *result = cJSON_CreateObject();
	auto_json cJSON *text = cJSON_CreateString(note->text);
	auto_free char *payload = cJSON_PrintUnformatted(text);
	struct person_request job = { note->project, arguments, payload, result,
				      .action = action_find("send_message") };

	if (!payload || !add_if_given(arguments, "to_agent", note->to_agent) ||
	    !add_if_given(arguments, "channel", note->channel) ||
	    !cJSON_AddBoolToObject(arguments, "broadcast", !note->to_agent && !note->channel) ||
	    !cJSON_AddFalseToObject(arguments, "reply_expected"))
		return error_wrap(error, -ENOMEM, "cannot send the message");

	const int r = perform(team, &job, error);
	if (r < 0)
		return r;
	return json_member(result, "recipients")->valueint;
}

int team_remove_project(struct team *team, const char *project, struct error *error)
{
	auto_json cJSON *result = cJSON_CreateObject();
	struct person_request job = { project, .result = result, .action = &action_remove_project };

	return perform(team, &job, error);
}

int team_find_only_project(struct team *team, char ret_id[static TEAM_MAX_ID_BYTES + 1],
			   struct error *error)
{
	auto_json cJSON *projects = NULL;
	const cJSON *project;
	int count = 0;

	const int r = team_list_projects(team, &projects, error);
	if (r < 0)
		return r;

	cJSON_ArrayForEach(project, projects) {
		if (!cJSON_IsTrue(json_member(project, "archived"))) {
			text_copy(ret_id, TEAM_MAX_ID_BYTES + 1,
				  json_string(project, "project_id"));
			count++;
		}
	}
	if (count != 1)
		return error_set(error, -EINVAL,
				 "there are %d open projects; name one with --project, as wardfs "
				 "team lists them",
				 count);
	return 0;
}

const char *team_note_problem(const struct team_note *note)
{
	if (note->to_agent && note->channel)
		return "give --to or --channel, not both";
	if (!*note->text)
		return "the message is empty";
	if (u8_check((const uint8_t *)note->text, strlen(note->text)))
		return "the message is not UTF-8; convert it with iconv";
	return NULL;
}

/* True the first time that FOLDER is given, if its workspace ever had a view. */
static bool is_new_workspace(const char *folder, struct path_map *seen)
{
	if (!reservation_store_exists(folder) || path_map_get(seen, folder))
		return false;

	path_map_put(seen, folder, sizeof(struct path_key));
	return true;
}

void team_each_workspace(const struct team_stores *stores, const cJSON *members,
			 team_workspace_visitor *visit, void *context)
{
	auto_path_map struct path_map seen = { 0 };
	struct config theirs = *stores->config;
	char state_dir[PATH_MAX];
	char workspace[TEXT_ESCAPED_SIZE(PATH_MAX)];
	char folder[PATH_MAX];
	struct error ignored;
	const cJSON *member;

	theirs.state_dir = strcpy(state_dir, stores->state_dir);
	theirs.workspace_root = workspace;
	cJSON_ArrayForEach(member, members) {
		text_copy(workspace, sizeof(workspace), json_string(member, "workspace") ?: "");
		text_unescape(workspace);
		if (state_locate(&theirs, folder, &ignored) == 0 && is_new_workspace(folder, &seen))
			visit(folder, workspace, context);
	}
	if (is_new_workspace(stores->state_folder, &seen))
		visit(stores->state_folder, stores->config->workspace_root, context);
}

/* The overview */

static bool count_view(cJSON *views, const struct guard_slot *slot)
{
	char agent[sizeof(slot->agent) + 1] = "";
	char shown[TEXT_ESCAPED_SIZE(sizeof(agent))];
	cJSON *row;

	/* The slot is another process's to write, so its name may lack an end. */
	memcpy(agent, slot->agent, sizeof(slot->agent));
	text_escape(agent, shown, sizeof(shown));
	cJSON_ArrayForEach(row, views) {
		cJSON *count = cJSON_GetObjectItemCaseSensitive(row, "views");

		if (text_equal(json_string(row, "agent"), shown))
			return cJSON_SetNumberHelper(count, count->valueint + 1) > 0;
	}

	row = cJSON_CreateObject();
	if (!cJSON_AddItemToArray(views, row))
		return false;
	return cJSON_AddStringToObject(row, "agent", shown) &&
	       cJSON_AddNumberToObject(row, "views", 1);
}

static bool add_views(const struct reservation_store *store, cJSON *overview)
{
	cJSON *views = cJSON_AddArrayToObject(overview, "views");

	for (size_t i = 0; views && store->page && i < RESERVATION_STORE_SLOTS; i++) {
		const struct guard_slot *slot = &store->page->slots[i];

		if (reservation_store_slot_is_taken(store, slot) && !count_view(views, slot))
			return false;
	}
	return views;
}

static int add_workspace(const struct team_stores *stores, cJSON *overview, struct error *error)
{
	const struct reservation_store *store = &stores->reservations;
	auto_reservation_table struct reservation_table table = { 0 };

	const int r = store->page ? reservation_store_read(store, &table) : 0;
	if (r < 0)
		return error_wrap(error, r, "cannot read the reservations in %s",
				  stores->state_folder);

	if (!json_add_escaped(overview, "workspace", stores->config->workspace_root) ||
	    !add_views(store, overview) ||
	    !reservations_to_json(overview, "reservations", &table.live))
		return error_wrap(error, -ENOMEM, "cannot list the reservations");
	return 0;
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

int team_overview(const struct team_stores *stores, const char *project, int message_count,
		  cJSON *overview, struct error *error)
{
	struct team *team = stores->team;
	auto_json cJSON *projects = NULL;
	auto_json cJSON *members = NULL;
	auto_json cJSON *messages = NULL;

	int r = add_workspace(stores, overview, error);
	if (r < 0)
		return r;

	if (team) {
		r = team_list_projects(team, &projects, error);
		if (r == 0)
			r = team_list_members(team, project, &members, error);
		if (r == 0)
			r = team_list_messages(team, project, message_count, &messages, error);
		if (r != 0)
			return r;
		if (project)
			keep_project(projects, project);
	}
	if (!adopt(overview, "projects", &projects) || !adopt(overview, "members", &members) ||
	    !adopt(overview, "messages", &messages))
		return error_wrap(error, -ENOMEM, "cannot list the team");
	return 0;
}

/* Reservations */

struct break_filter {
	const char *workspace;
	char *const *operands; /* ends with NULL */
	const char *holder;    /* may be NULL */
};

/* TYPED is a pattern as wardfs team shows it, or a path: from the root, or absolute. */
static bool is_meant(const struct reservation *item, const char *workspace, const char *typed)
{
	char bytes[PATH_MAX];
	char name[NAME_MAX + 1];
	char path[PATH_MAX] = "";
	struct error ignored;
	struct path_pattern compiled;
	struct prepared_path prepared;

	text_copy(bytes, sizeof(bytes), typed);
	const char *rest = path_below(text_unescape(bytes), workspace) ?: bytes;
	while (path_next(&rest, name))
		if (!text_equal(name, "."))
			path_push(path, name);

	if (reservation_is_named(item, path))
		return true;
	if (path_pattern_compile(&compiled, item->pattern, &ignored) < 0)
		return false;

	prepared_path_init(&prepared, path);
	const bool covers = path_pattern_covers(&compiled, &prepared);
	path_pattern_release(&compiled);
	return covers;
}

static bool is_targeted(const struct reservation *item, void *context)
{
	const struct break_filter *filter = context;

	if (item->ticket || (filter->holder && !text_equal(item->agent, filter->holder)))
		return false;
	for (char *const *operand = filter->operands; *operand; operand++)
		if (is_meant(item, filter->workspace, *operand))
			return true;
	return !*filter->operands;
}

int team_break_reservations(const struct team_stores *stores, char *const *operands,
			    const char *holder, struct reservations *ret_broken)
{
	struct break_filter filter = { stores->config->workspace_root, operands, holder };

	if (!stores->reservations.page)
		return 0;
	return reservations_end(&stores->reservations, is_targeted, &filter, ret_broken);
}

int reserved_paths_read(const char *state_folder, struct reserved_paths *reserved)
{
	auto_reservation_store struct reservation_store store = RESERVATION_STORE_INIT;
	struct error ignored;

	if (!reservation_store_exists(state_folder))
		return 0;

	int r = reservation_store_open(&store, state_folder, &ignored);
	if (r < 0)
		return r;

	r = reservation_store_read(&store, &reserved->table);
	if (r < 0)
		return r;
	return path_patterns_compile(&reserved->patterns, &reserved->table.live);
}

const struct reservation *reserved_paths_next(struct reserved_paths *reserved, const char *listed,
					      bool moves)
{
	const bool is_folder = text_ends_with(listed, "/");
	char path[PATH_MAX];
	struct prepared_path prepared;

	if (reserved->patterns.count == 0)
		return NULL;

	snprintf(path, sizeof(path), "%.*s", (int)strlen(listed) - is_folder, listed);
	prepared_path_init(&prepared, path);
	for (size_t i = 0; i < reserved->patterns.count; i++) {
		const struct reservation *item = &reserved->table.live.items[i];
		const struct path_pattern *compiled = &reserved->patterns.items[i];

		if (item->ticket || reserved->was_given[i])
			continue;
		if (path_pattern_covers(compiled, &prepared) ||
		    (is_folder && moves && path_pattern_leads_through(compiled, &prepared))) {
			reserved->was_given[i] = true;
			return item;
		}
	}
	return NULL;
}

void reserved_paths_release(struct reserved_paths *reserved)
{
	path_patterns_release(&reserved->patterns);
	reservation_table_release(&reserved->table);
}
