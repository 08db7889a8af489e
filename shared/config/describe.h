/* The table of settings as JSON. Both functions return NULL when out of memory. */
#pragma once

#include "shared/config/config.h"
#include "shared/json/json.h"

/* The JSON Schema of config files. */
cJSON *describe_schema(void);

/* An object for each key. With a CONFIG it also gives each value in effect, and its source. */
cJSON *describe_settings(const struct config *config);
