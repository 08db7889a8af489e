/*
 * Finds the text from which a parsed value came. The text is known to be JSON, and has its members
 * in the order of the tree, so they are found by counting, however their keys are spelled.
 */
#pragma once

#include "shared/json/json.h"

/* The first item of the array or object that starts at TEXT, after any white space. */
const char *span_first(const char *text);

/* The item after the one at TEXT. */
const char *span_next(const char *text);

/* The value of MEMBER, in the OBJECT that starts at TEXT. */
const char *span_of_member(const char *text, const cJSON *object, const cJSON *member);

/* TEXT is at an opening quote. */
const char *span_after_string(const char *text);

size_t span_length(const char *text);
