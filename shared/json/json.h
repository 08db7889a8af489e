/* cJSON, behind the checks that it leaves out. */
#pragma once

#include <cJSON.h>
#include <stdbool.h>
#include <string.h>

#include "shared/base/error.h"
#include "shared/base/scope.h"

#define JSON_MAX_DEPTH 100

/*
 * cJSON would cut a string at \u0000, so json_parse turns that into these two bytes, which valid
 * UTF-8 never holds. A reader of strings either refuses them or turns them back.
 */
#define JSON_NUL "\xc0\x80"

DEFINE_SCOPED(cJSON, cJSON_Delete)
#define auto_json scoped(cJSON_Delete_scoped)

/* Parses one value in UTF-8, after an optional BOM. The error gives the line and column. */
int json_parse(const char *text, size_t length, cJSON **ret_value, struct error *error);
int json_parse_deep(const char *text, size_t length, int max_depth, cJSON **ret_value,
		    struct error *error);

/* A member, matched in its exact case; NULL when missing or of another type. */
const cJSON *json_member(const cJSON *object, const char *key);
const char *json_string(const cJSON *object, const char *key);

/* Adds bytes in their escaped form (see text.h), or null for NULL. False when out of memory. */
bool json_add_escaped(cJSON *object, const char *key, const char *bytes);

/* Adds an empty object to ARRAY, and returns it. NULL when out of memory, or if ARRAY is NULL. */
cJSON *json_append_object(cJSON *array);

/* Turns each JSON_NUL back into the byte that it stands for, in place. Returns the length. */
size_t json_restore_nuls(char *string);

static inline bool json_has_nul(const char *string)
{
	return strstr(string, JSON_NUL) != NULL;
}
