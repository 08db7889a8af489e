#include "team/person.h"

#include "team/actions.h"

struct fs_change {
	const char *project; /* may be NULL */
	cJSON *arguments;    /* likewise */
	const char *body;
	cJSON *result;
	const struct sql *listing; /* or else */
	const struct action *action;
};

static int work(struct team_transaction *team_transaction, void *context)
{
	const struct fs_change *fs_change = context;

	int r = team_transaction_ask(team_transaction, SQL("recover_messages"));
	if (r == 0 && fs_change->project)
		r = team_transaction_ask(team_transaction, SQL("refuse_missing_project"));
	if (r < 0)
		return r;
	return fs_change->listing
		       ? rows_append(team_transaction, fs_change->result, fs_change->listing)
		       : action_run(fs_change->action, team_transaction);
}

static bool add_if_given(cJSON *arguments, const char *name, const char *text)
{
	return !text || cJSON_AddStringToObject(arguments, name, text);
}

/* A refusal's remedy is left out, since it speaks of tools. */
static int perform(struct team *team, struct fs_change *fs_change, struct error *error)
{
	auto_json cJSON *no_arguments = cJSON_CreateObject();
	cJSON *arguments = fs_change->arguments ?: no_arguments;
	const struct team_request request = { .arguments = arguments, .body = fs_change->body };
	struct team_answer answer = TEAM_NO_ANSWER;
	struct team_transaction team_transaction = {
		.team = team,
		.request = &request,
		.me = TEAM_PERSON,
		.answer = &answer,
		.error = error,
		.result = fs_change->result,
	};

	if (!arguments || !fs_change->result ||
	    !add_if_given(arguments, "project_id", fs_change->project))
		return error_wrap(error, -ENOMEM, "cannot use the team's store");

	const int r = team_check_request(&request, &answer.failure)
			      ?: action_tidy(&team_transaction) ?: team_transaction_transact(&team_transaction, work, fs_change);
	return *answer.failure.code ? error_set(error, r, "%s", answer.failure.reason) : r;
}

static int list(struct team *team, const char *project, const struct sql *listing, cJSON **ret_rows,
		struct error *error)
{
	auto_json cJSON *rows = cJSON_CreateArray();

	const int r = perform(
		team, &(struct fs_change){ .project = project, .result = rows, .listing = listing },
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

int team_list_projects(struct team *team, cJSON **ret_projects, struct error *error)
{
	return list(team, NULL, SQL("projects"), ret_projects, error);
}

int team_list_messages(struct team *team, const char *project, int count, cJSON **ret_messages,
		       struct error *error)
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
	struct fs_change fs_change = { note->project, arguments, payload, result,
				       .action = action_find("send_message") };

	if (!payload || !add_if_given(arguments, "to_agent", note->to_agent) ||
	    !add_if_given(arguments, "channel", note->channel) ||
	    !cJSON_AddBoolToObject(arguments, "broadcast", !note->to_agent && !note->channel) ||
	    !cJSON_AddFalseToObject(arguments, "reply_expected"))
		return error_wrap(error, -ENOMEM, "cannot send the message");
	return perform(team, &fs_change, error) ?: json_member(result, "recipients")->valueint;
}

int team_remove_project(struct team *team, const char *project, struct error *error)
{
	auto_json cJSON *result = cJSON_CreateObject();
	struct fs_change fs_change = { project, .result = result,
				       .action = &action_remove_project };

	return perform(team, &fs_change, error);
}
