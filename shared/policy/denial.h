/* A refusal in words, for people and agents. */
#pragma once

struct denial {
	char code[40];	  /* as MCP tools report it: "BLOCKED_PATH" */
	char rule[320];	  /* as the audit names it: "blockedPatterns:*.key" */
	char source[512]; /* where the rule came from */
	char reason[512];
	char remedy[512];
};
