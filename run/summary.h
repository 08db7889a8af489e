/* The few lines that end a run: what changed, what was refused, and what to do about either. */
#pragma once

#include "shared/config/config.h"
#include "shared/json/json.h"

/* Asks the guard, so call it before view_close. NULL if the guard does not answer. */
cJSON *summary_collect(const char *control_socket);

/* Call it after view_close. SUMMARY may be NULL. Besides the MAIN view there may be that of a git
 * directory.
 */
void summary_print(const struct config *config, const cJSON *summary, bool main);
