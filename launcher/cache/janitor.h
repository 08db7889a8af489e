/* A child that removes a staged entry at once if this process dies, however that happens. */
#pragma once

#include <sys/types.h>

#include "launcher/cache/cache.h"

/* Negative if there is none. Then a later sweep does its work. */
pid_t janitor_start(const struct cache *cache, const struct cache_entry *staged);

void janitor_dismiss(const pid_t *janitor);
#define auto_janitor scoped(janitor_dismiss)
