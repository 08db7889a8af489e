/* Users and groups by name. Where the system knows no name, the number stands in. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum owner_kind {
	OWNER_USER,
	OWNER_GROUP
};

struct owner {
	id_t id;
	char name[256]; /* empty until it has been looked up */
};

/* Looks ID up, unless OWNER is that one already. Returns its name. */
const char *owner_name(struct owner *owner, enum owner_kind kind, id_t id);

bool owner_parse(const char *text, enum owner_kind kind, id_t *ret_id);
