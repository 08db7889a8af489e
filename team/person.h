/* What the person may do with the team: anything, in any project. Lists are arrays of objects. */
#pragma once

#include "shared/json/json.h"
#include "team/team.h"

/*
 * One row for each agent in each project: project_id, agent_name, role, online (a boolean),
 * last_seen (ISO 8601), workspace (escaped) and unread_messages. PROJECT may be NULL, for all.
 */
int team_list_members(struct team *team, const char *project, cJSON **ret_members,
		      struct error *error);

/* project_id, name, created_by, created_at and archived (a boolean). */
int team_list_projects(struct team *team, cJSON **ret_projects, struct error *error);

/*
 * The last COUNT messages, oldest first: message_id, project_id, from_agent, one of to_agent,
 * channel and broadcast (true), reply_expected, created_at and payload. That is a raw item, whose
 * valuestring is JSON text as an agent wrote it. PROJECT may be NULL, for all.
 */
int team_list_messages(struct team *team, const char *project, int count, cJSON **ret_messages,
		       struct error *error);

struct team_note {
	const char *project;
	const char *to_agent; /* with neither this nor a channel, it goes to every member */
	const char *channel;
	const char *text; /* UTF-8; it arrives as a JSON string */
};

/* Sends as TEAM_PERSON. Returns the number of recipients; -EINVAL when the note is refused. */
int team_send_note(struct team *team, const struct team_note *note, struct error *error);

/* With all its messages and resources. -EINVAL when there is no such project. */
int team_remove_project(struct team *team, const char *project, struct error *error);
