/* A YAML file of settings, as a series of dotted keys with their values. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "shared/base/error.h"

struct yaml_value {
	const char *key;  /* "cache.dir" */
	const char *text; /* NULL where a list begins; its items follow under the same key */
	bool is_item;
	size_t line;
};

/* Returns the length of the file's text, which stays NULL if there is no such file. */
ssize_t yaml_load(const char *path, char **ret_text, struct error *error);

/* Keys without a value are left out. What came before a syntax error has been visited. */
int yaml_read(const char *text, size_t length,
	      void (*visit)(const struct yaml_value *value, void *context), void *context,
	      struct error *error);
