/* A refusal in words, for people and agents. */
#pragma once

#include "shared/json/json.h"

struct denial {
	char code[40];	  /* as MCP tools report it: "BLOCKED_PATH" */
	char rule[320];	  /* as the audit names it: "blockedPatterns:*.key" */
	char source[512]; /* where the rule came from */
	char reason[512];
	char remedy[512];
};

/* Adds DENIAL as a member of OBJECT. False when out of memory. */
bool denial_to_json(cJSON *object, const char *key, const struct denial *denial);

/* False when MEMBER is missing. The texts stay in their escaped form. */
bool denial_from_json(const cJSON *member, struct denial *ret_denial);
