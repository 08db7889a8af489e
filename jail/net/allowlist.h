/* The hosts that a jail may reach, as given to --allow-net. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "jail/net/address.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"

#define ALLOWLIST_MAX_ENTRIES 4096

struct allowlist_entry {
	struct endpoint endpoint; /* port 0 stands for every port */
	bool subdomains;	  /* "*.NAME": the names below NAME, but not NAME itself */
};

/* A zeroed list is empty, and admits nothing. */
struct allowlist {
	struct allowlist_entry *entries;
	size_t count;
};

/* TEXT is NAME, *.NAME or an address, with an optional :PORT. */
int allowlist_add(struct allowlist *list, const char *text, struct error *error);

void allowlist_release(struct allowlist *list);
#define auto_allowlist scoped(allowlist_release)

/* Whether a program may ask for TARGET. No name is looked up. */
bool allowlist_admits(const struct allowlist *list, const struct endpoint *target);

/* Whether an admitted name may lead to ADDRESS: a public one, or one that is itself allowed. */
bool allowlist_admits_answer(const struct allowlist *list, const struct in6_addr *address,
			     uint16_t port);
