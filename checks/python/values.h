/*
 * The names that a module or one of its classes binds to something other than a type. Optional
 * takes None, a string, a function or a module, but | does not: `date: Optional[date] = None`.
 */
#pragma once

#include "checks/core/node.h"
#include "shared/fs/path_map.h"

/* Fills NAMES with bare keys. Their scopes are not told apart. */
int values_read(const struct source_file *file, struct path_map *names);

bool values_have(const struct path_map *names, struct slice name);
