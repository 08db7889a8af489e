/* The settings that an MCP server applies by itself. In a jail it gets them from the guard. */
#pragma once

#include "shared/config/config.h"
#include "shared/json/json.h"

/* The guard's side: adds them to REPLY. */
int control_describe_settings(const struct config *config, cJSON *reply);

/* Gives CONFIG the guard's values. If it is read-only, it stays so. */
int control_adopt_settings(int connection, struct config *config, struct error *error);
