/*
 * Finds where the values of a JSON text start and end, for those who must copy or edit the text as
 * it was written. The text ends in a NUL and, unless a function says otherwise, has passed
 * json_parse. For text that arrives in pieces, see rpc_scan.h.
 */
#pragma once

#include "shared/json/json.h"

/* The first item of the array or object that starts at TEXT, or its closing bracket. */
const char *json_span_first(const char *text);

/* The item after the one at TEXT. An object's item starts at its key. */
const char *json_span_next(const char *text);

/* The value of the object's item whose key is at TEXT. */
const char *json_span_value(const char *text);

/*
 * The value of MEMBER, in the parsed OBJECT whose text starts at TEXT. Members are counted, so the
 * spelling of their keys does not matter.
 */
const char *json_span_of_member(const char *text, const cJSON *object, const cJSON *member);

/* The length of the item or value at TEXT, without the white space after it. */
size_t json_span_length(const char *text);

/* Skips the string whose opening quote is at TEXT. Takes any text: an unclosed one ends at NUL. */
const char *json_span_after_string(const char *text);
