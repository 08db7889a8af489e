/* What the commands of wardfs team share: a workspace's reservations, and the team's store. */
#pragma once

#include "cli/command.h"
#include "team/person.h"
#include "team/reserve/store.h"

struct desk {
	struct config *config;
	char state_folder[PATH_MAX];
	char state_dir[PATH_MAX];
	struct reservation_store
		reservation_store; /* has no page if the workspace never had a view */
	struct team *team;	   /* NULL if no agent ever used the team's tools */
};

#define DESK_INIT                                           \
	{                                                   \
		.reservation_store = RESERVATION_STORE_INIT \
	}

/* These print what is wrong themselves. None makes anything that is not there yet. */
enum exit_code desk_open(const struct invocation *invocation, struct desk *desk);
enum exit_code desk_open_reservation_store(struct desk *desk);
enum exit_code desk_open_team(struct desk *desk);

/* The same, for a command that needs a project. */
enum exit_code desk_require_team(struct desk *desk);

/* For a failure of the team's store, which refuses with -EINVAL. */
enum exit_code desk_fail(int code, const struct error *error);

/* One line, in which nothing that an agent wrote can drive a terminal. VALUE may be NULL. */
enum exit_code desk_print_json(const cJSON *value);

void desk_release(struct desk *desk);
#define auto_desk scoped(desk_release)

/* A new array in OBJECT. False when out of memory. */
bool desk_add_reservations(cJSON *object, const char *key, const struct reservations *list);

extern const struct command command_team_break;
extern const struct command command_team_delete;
extern const struct command command_team_send;
