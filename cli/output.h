/* Printing that every command needs. */
#pragma once

#include <limits.h>

#include "shared/json/json.h"
#include "shared/text/text.h"

/* One line of JSON. VALUE is NULL if memory ran out. */
int print_json_line(const cJSON *value);

/* A name as it may be printed. */
struct shown {
	char text[TEXT_ESCAPED_SIZE(PATH_MAX)];
};
struct shown escaped(const char *bytes);
