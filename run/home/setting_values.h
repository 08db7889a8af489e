/*
 * The values in a settings file, each with its nearest key. That is all that is wanted of JSON,
 * TOML, INI and plain YAML, and it is the same in all four.
 */
#pragma once

/* Each item of a list is a value of the list's key. Of a dotted key, this is the last part. */
typedef void setting_visitor(const char *key, const char *value, void *context);

/* TEXT is left as it is. Fails only for lack of memory. */
int setting_values_each(const char *text, setting_visitor *visit, void *context);
