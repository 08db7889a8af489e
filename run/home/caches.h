/* The person's package caches, which a jail sees copy-on-write at their own paths. */
#pragma once

#include "run/home/home.h"
#include "shared/text/text_list.h"

struct caches {
	struct jail_spec *spec;
	const struct home *home;
	struct text_list places;
	bool names_pnpm_store; /* the person's settings do */
};

/* PATH is absolute. If the person has none there, the jail gets a place to make its own. */
int caches_add(struct caches *caches, const char *path, bool is_settings);

/*
 * No hard link can lead from a cache into a view. This keeps pnpm from moving its store for that
 * reason, and uv from warning. USUAL_STORE is pnpm's in the home.
 */
int caches_configure_pnpm_and_uv(struct caches *caches, const char *workspace,
				 const char *usual_store);

/* Once the jail is open, says which could not be shown. */
void caches_report(const struct caches *caches);
