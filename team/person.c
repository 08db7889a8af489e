#include "team/person.h"

#include "team/actions.h"

struct deed {
	const char *project; /* may be NULL */
	cJSON *arguments;    /* likewise */
	const char *body;
	cJSON *result;
	const struct sql *listing; /* or else */
	const struct action *action;
};

static int work(struct errand *errand, void *context)
{
	const struct deed *deed = context;

	int r = errand_ask(errand, SQL("recover_messages"));
	if (r == 0 && deed->project)
		r = errand_ask(errand, SQL("refuse_missing_project"));
	if (r < 0)
		return r;
	return deed->listing ? rows_append(errand, deed->result, deed->listing)
			     : action_run(deed->action, errand);
}

static bool add_if_given(cJSON *arguments, const char *name, const char *text)
{
	return !text || cJSON_AddStringToObject(arguments, name, text);
}

/* A refusal's remedy is left out, since it speaks of tools. */
static int perform(struct team *team, struct deed *deed, struct error *error)
{
	auto_json cJSON *no_arguments = cJSON_CreateObject();
	cJSON *arguments = deed->arguments ?: no_arguments;
	const struct team_request request = { .arguments = arguments, .body = deed->body };
	struct team_answer answer = TEAM_NO_ANSWER;
	struct errand errand = {
		.team = team,
		.request = &request,
		.me = TEAM_PERSON,
		.answer = &answer,
		.error = error,
		.result = deed->result,
	};

	if (!arguments || !deed->result || !add_if_given(arguments, "project_id", deed->project))
		return error_wrap(error, -ENOMEM, "cannot use the team's store");

	const int r = team_check_request(&request, &answer.failure)
			      ?: action_tidy(&errand) ?: errand_transact(&errand, work, deed);
	return *answer.failure.code ? error_set(error, r, "%s", answer.failure.reason) : r;
}

static int list(struct team *team, const char *project, const struct sql *listing, cJSON **ret_rows,
		struct error *error)
{
	auto_json cJSON *rows = cJSON_CreateArray();

	const int r = perform(
		team, &(struct deed){ .project = project, .result = rows, .listing = listing },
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
	struct deed deed = { note->project, arguments, payload, result,
			     .action = action_find("send_message") };

	if (!payload || !add_if_given(arguments, "to_agent", note->to_agent) ||
	    !add_if_given(arguments, "channel", note->channel) ||
	    !cJSON_AddBoolToObject(arguments, "broadcast", !note->to_agent && !note->channel) ||
	    !cJSON_AddFalseToObject(arguments, "reply_expected"))
		return error_wrap(error, -ENOMEM, "cannot send the message");
	return perform(team, &deed, error) ?: json_member(result, "recipients")->valueint;
}

int team_remove_project(struct team *team, const char *project, struct error *error)
{
	auto_json cJSON *result = cJSON_CreateObject();
	struct deed deed = { project, .result = result, .action = &action_remove_project };

	return perform(team, &deed, error);
}
