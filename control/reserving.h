/*
 * Asks a guard about reservations. A request holds "patterns" (escaped, from the connection's
 * folder) and, to reserve, "seconds" and "reason". Instead of its result, a reply may hold a
 * "denial", or a faulty "pattern" and its "problem". -ETIMEDOUT means that a stopped process holds
 * the board's lock.
 */
#pragma once

#include <stdint.h>

#include "shared/json/json.h"

#define RESERVING_MAX_PATTERNS 100
#define RESERVING_MAX_WAITS 8 /* of a view; each has a connection */

/*
 * The reply has "conflicts"; or "reserved" and "expires_at", with "unsettled" if another view's
 * change is still under way. -E2BIG when the workspace has too many.
 */
int control_reserve(int connection, const cJSON *request, cJSON **ret_reply);

/*
 * Joins the queue through a connection of its own, and returns that. Once it is readable the
 * patterns are held just long enough for control_reserve to renew them, or the wait is over.
 * Closing it leaves the queue. -EALREADY if there was no need to wait, -EUSERS if too many do.
 */
int control_queue(const char *socket_path, const char *folder, const cJSON *request,
		  int64_t wait_ns);

/* Without patterns it releases all. The reply has "released". */
int control_release(int connection, const cJSON *request, cJSON **ret_reply);

/* The reply has "reservations", as many as fit, and their "total". */
int control_reservations(int connection, int offset, cJSON **ret_reply);
