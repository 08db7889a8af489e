/* Tokens that each stand for one proposal, once, for a while. Safe for any thread. */
#pragma once

#include <pthread.h>

#include "mcp/confirm/fingerprint.h"
#include "shared/base/clock.h"

#define TOKENS_MAX 1024 /* then a new one takes the place of the oldest */
#define TOKEN_LIFETIME_NS (10 * NS_PER_MINUTE)
#define TOKEN_RANDOM_BYTES 16

struct token {
	char text[2 * TOKEN_RANDOM_BYTES + 1];
};

/* What was put to the user or the agent. */
struct proposal {
	struct fingerprint call; /* the tool and its arguments */
	struct fingerprint losses;
};

/* A token that went to the client's user is no good in the agent's hands. */
enum token_bearer {
	BEARER_AGENT,
	BEARER_CLIENT,
};

struct issued_token {
	struct token token; /* empty once redeemed */
	enum token_bearer bearer;
	int64_t expiry_ns;
	struct proposal proposal;
};

/* Starts out zeroed, but for its lock. */
struct tokens {
	pthread_mutex_t lock; /* guards the rest */
	struct issued_token ring[TOKENS_MAX];
	size_t issued_count;
};

int tokens_issue(struct tokens *tokens, enum token_bearer bearer, const struct proposal *proposal,
		 int64_t now_ns, struct token *ret_token);

/* Uses TEXT up. False if it was never issued to BEARER, is used up already, or has expired. */
bool tokens_redeem(struct tokens *tokens, enum token_bearer bearer, const char *text,
		   int64_t now_ns, struct proposal *ret_proposal);
