/* The reply of enforce-file. */
#pragma once

#include "checks/result.h"
#include "shared/json/json.h"

/* FILE is in the escaped form. Cuts RESULT to LIMIT of each severity. NULL when out of memory. */
cJSON *verdict_to_json(const char *file, struct check_result *result, size_t limit);
