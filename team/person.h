/* What the person may do with the team and with reservations: anything, in any project. */
#pragma once

#include "shared/config/config.h"
#include "shared/json/json.h"
#include "team/limits.h"
#include "team/reserve/pattern.h"
#include "team/reserve/store.h"
#include "team/team.h"

/* A workspace's reservations and the team's store. Opening makes neither if it is missing. */
struct team_stores {
	const struct config *config;
	char state_folder[PATH_MAX];
	char state_dir[PATH_MAX];
	struct reservation_store reservations; /* has no page if the workspace never had a view */
	struct team *team;		       /* NULL if no agent ever used the team's tools */
};

#define TEAM_STORES_INIT ((struct team_stores){ .reservations = RESERVATION_STORE_INIT })

/* This comes first. CONFIG must outlive STORES. */
int team_stores_locate(struct team_stores *stores, const struct config *config,
		       struct error *error);
int team_stores_open_reservations(struct team_stores *stores, struct error *error);
int team_stores_open_team(struct team_stores *stores, struct error *error);
void team_stores_close(struct team_stores *stores);
#define auto_team_stores scoped(team_stores_close)

/*
 * Fills OVERVIEW with what wardfs team --json prints: the workspace, and arrays of its views and
 * reservations and of the projects, members and latest messages. A message's payload is a raw item,
 * whose valuestring is JSON text as an agent wrote it. PROJECT may be NULL, for all.
 */
int team_overview(const struct team_stores *stores, const char *project, int message_count,
		  cJSON *overview, struct error *error);

/* An array with a row for each agent in PROJECT, as in the overview. */
int team_list_members(struct team *team, const char *project, cJSON **ret_members,
		      struct error *error);

/* Visits, once each, this workspace and those of MEMBERS, if they ever had a view. */
typedef void team_workspace_visitor(const char *state_folder, const char *workspace, void *context);
void team_each_workspace(const struct team_stores *stores, const cJSON *members,
			 team_workspace_visitor *visit, void *context);

/* -EINVAL unless exactly one project is not archived. */
int team_find_only_project(struct team *team, char ret_id[static TEAM_MAX_ID_BYTES + 1],
			   struct error *error);

struct team_note {
	const char *project;
	const char *to_agent; /* with neither this nor a channel, it goes to every member */
	const char *channel;
	const char *text; /* UTF-8; it arrives as a JSON string */
};

/* What is wrong with NOTE's text or address, or NULL. */
const char *team_note_problem(const struct team_note *note);

/* Sends as TEAM_PERSON. Returns the number of recipients; -EINVAL when the note is refused. */
int team_send_note(struct team *team, const struct team_note *note, struct error *error);

/* With all its messages and resources. -EINVAL when there is no such project. */
int team_remove_project(struct team *team, const char *project, struct error *error);

/*
 * Ends the reservations that have a pattern, or cover a path, among OPERANDS, which end with NULL.
 * Without any it ends all. Only HOLDER's, unless that is NULL.
 */
int team_break_reservations(const struct team_stores *stores, char *const *operands,
			    const char *holder, struct reservations *ret_broken);

/* The person's undo is not held back by reservations, but says which it goes against. */
struct reserved_paths {
	struct reservation_table table;
	struct path_patterns patterns;
	bool was_given[MAX_RESERVATIONS];
};

int reserved_paths_read(const char *state_folder, struct reserved_paths *reserved);
void reserved_paths_release(struct reserved_paths *reserved);

/*
 * A reservation that covers the path LISTED, and that no earlier call gave; or NULL. A folder ends
 * in a slash. If it MOVES, whatever is in it counts too.
 */
const struct reservation *reserved_paths_next(struct reserved_paths *reserved, const char *listed,
					      bool moves);
