/* Python's rules for names: which mentions bind one, and in which scopes a use looks for it. */
#pragma once

#include "checks/python/mentions.h"

/* A scope is known by where its node starts, plus one. */
#define SCOPE_MODULE 0

enum role {
	ROLE_NONE, /* an attribute, a keyword, or a part of a module's name */
	ROLE_USE,
	ROLE_BINDING,
};

/* For an identifier. RET_SCOPE is that of a binding. */
enum role scopes_role(const struct mention *mention, uint32_t *ret_scope);

/*
 * The next scope outwards that a mention can see. LEVEL is 0 at first, and keeps the place. The
 * last is SCOPE_MODULE.
 */
uint32_t scopes_next(const struct mention *mention, size_t *level);
