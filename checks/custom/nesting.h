/*
 * tree-sitter may loop for ever, where no clock can stop it, on a repeat of something that may be
 * empty: ((a)?)*. It also parses a query by recursion. So the nesting is checked before it sees
 * one.
 */
#pragma once

#include "checks/core/source.h"

/* The error gives the query's path, line and column. */
int nesting_check(const struct source_file *query, struct error *error);
