/* What pull and info say of a package, and cache of its sizes. */
#pragma once

#include "cli/command.h"
#include "launcher/package/package.h"

/* NULL when out of memory. */
cJSON *describe_package(const struct package *package);

/* One line of JSON. With IS_WHOLE false, memory ran out while RESULT was made. */
enum exit_code describe_print_json(const cJSON *result, bool is_whole);

struct size_text {
	char text[24];
};
struct size_text describe_size(int64_t bytes);
