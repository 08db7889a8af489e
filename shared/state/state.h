/* Where wardfs keeps what it knows about a workspace. */
#pragma once

#include <limits.h>

#include "shared/base/error.h"
#include "shared/config/config.h"

/* The workspace's folder under the state directory, which need not exist. */
int state_locate(const struct config *config, char ret_folder[static PATH_MAX],
		 struct error *error);

/* The same, made if missing, and open to its owner alone. */
int state_create(const struct config *config, char ret_folder[static PATH_MAX],
		 struct error *error);

/* Makes FOLDER, with the folder CHILD in it, in that way. */
int state_make_private(const char *folder, const char *child, struct error *error);

/*
 * The state folder for commands that only read. Inside a mounted view that is the folder of the
 * view's own workspace, whatever the state directory.
 */
int state_find(const struct config *config, char ret_folder[static PATH_MAX], struct error *error);

/*
 * The same for those that look back. Unless a workspace was named, the nearest folder above that
 * has had a run is meant, and CONFIG then becomes that workspace's.
 */
int state_find_nearest(struct config *config, char ret_folder[static PATH_MAX],
		       struct error *error);

/* The file that numbers a workspace's runs. */
#define STATE_LAST_RUN "last-run"

/* The folder, within a workspace's state, of its live views' sockets and private mountpoints. */
#define STATE_VIEWS "views"

/* The folder that tells where in the workspace drafts are being written. */
#define STATE_DRAFTS "drafts"

/* The folder in which its guards meet over reservations. */
#define STATE_RESERVATIONS "reservations"

/* The state folder that holds a view's control socket. */
void state_of_socket(const char *control_socket, char ret_folder[static PATH_MAX]);
