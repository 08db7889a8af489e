/*
 * The latest results of the in-process checkers under one set of settings, by path and content. It
 * holds at most 128 files and 32 MiB; past either, the one that was used longest ago goes.
 */
#pragma once

#include "checks/checks.h"

struct check_cache *check_cache_new(void);
void check_cache_free(struct check_cache *cache);

/* Adds the cached result for REQUEST to RESULT and returns 1, or returns 0 if there is none. */
int check_cache_get(struct check_cache *cache, const struct check_request *request,
		    struct check_result *result);

/* Keeps a copy, if there is room and memory. */
void check_cache_put(struct check_cache *cache, const struct check_request *request,
		     const struct check_result *result);
