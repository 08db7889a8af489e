/*
 * The setting requireConfirmation. Before it changes anything, a handler lists what the call would
 * delete or overwrite, and calls confirm:
 *
 *	auto_losses struct losses losses = { 0 };
 *	losses_add(&losses, LOSS_DELETE, path, status.st_size);
 *	...
 *	const int r = confirm(call, &losses);
 *	if (r < 0)
 *		return r;
 *
 * Nothing waits there. The handler returns, and once the answer is yes it runs again from its
 * start, so what was agreed to is compared with what would be lost by then. The tool's schema needs
 * a string "confirmationToken", for the clients that cannot ask their user.
 */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "mcp/protocol/elicitation.h"
#include "shared/base/clock.h"
#include "shared/json/json.h"

/*
 * Digests that add up, so that a set has the same one in any order. They are keyed with a secret of
 * this process, without which nobody can choose two sets with the same sum.
 */

/* A zeroed fingerprint is that of the empty set. */
struct fingerprint {
	uint64_t words[2];
};

/* Adds VALUE with its key. The order of an object's members does not count; an array's does. */
int fingerprint_add_json(struct fingerprint *sum, const cJSON *value);

static inline bool fingerprint_equal(struct fingerprint a, struct fingerprint b)
{
	return a.words[0] == b.words[0] && a.words[1] == b.words[1];
}

/* What a call would delete or overwrite. Any number of paths take the same, small memory. */

#define LOSSES_MAX_NAMED 40

enum loss_kind {
	LOSS_DELETE,
	LOSS_OVERWRITE,
	LOSS_KIND_COUNT,
};

struct named_loss {
	enum loss_kind kind;
	char *path;
	int64_t within; /* how many more were added below it */
};

/* Starts out zeroed, and serves one thread at a time. */
struct losses {
	struct named_loss named[LOSSES_MAX_NAMED];
	size_t named_count;
	int64_t unnamed_count;
	int64_t counts[LOSS_KIND_COUNT];
	int64_t bytes;
	struct fingerprint fingerprint; /* of every kind and path */
	int failure; /* of the first losses_add that failed; confirm reports it */
};

/*
 * PATH is a workspace path, and BYTES its size, or 0 for a folder. Add everything in a folder that
 * goes, so that a newcomer there is noticed; add the folder first, so that it is shown as one line.
 */
void losses_add(struct losses *losses, enum loss_kind kind, const char *path, int64_t bytes);

void losses_clear(struct losses *losses);
#define auto_losses scoped(losses_clear)

static inline bool losses_are_none(const struct losses *losses)
{
	return losses->counts[LOSS_DELETE] + losses->counts[LOSS_OVERWRITE] == 0;
}

/* The totals, then a line for each named path, escaped. NULL when out of memory. */
char *losses_describe(const struct losses *losses);

/* Tokens that each stand for one proposal, once, for a while. Safe for any thread. */

#define TOKENS_MAX 1024 /* then a new one takes the place of the oldest */
#define TOKEN_LIFETIME_NS (10 * NS_PER_MINUTE)
#define TOKEN_RANDOM_BYTES 16

struct confirm_token {
	char text[2 * TOKEN_RANDOM_BYTES + 1];
};

/* What the person or the agent was asked to confirm. */
struct proposal {
	struct fingerprint call; /* the tool and its arguments */
	struct fingerprint losses;
};

/* Who was given a token. The agent cannot redeem one that was meant for the person's answer. */
enum token_bearer {
	BEARER_AGENT,
	BEARER_CLIENT,
};

struct issued_token {
	struct confirm_token token; /* empty once redeemed */
	enum token_bearer bearer;
	int64_t expiry_ns;
	struct proposal proposal;
};

/* Starts out zeroed, but for its lock. */
struct confirm_tokens {
	pthread_mutex_t lock; /* guards the rest */
	struct issued_token ring[TOKENS_MAX];
	size_t issued_count;
};

int tokens_issue(struct confirm_tokens *tokens, enum token_bearer bearer,
		 const struct proposal *proposal, int64_t now_ns, struct confirm_token *ret_token);

/* Uses TEXT up. False if it was never issued to BEARER, is used up already, or has expired. */
bool tokens_redeem(struct confirm_tokens *tokens, enum token_bearer bearer, const char *text,
		   int64_t now_ns, struct proposal *ret_proposal);

/* How far a call has come in being confirmed. */

struct confirmation {
	struct confirm_tokens *tokens;
	bool can_elicit;

	struct proposal proposal;
	bool is_agreed;
	char *question; /* left by confirm, for confirm_ask */

	/* For the handshake era: the input thread reads question_id, and sets consent. */
	atomic_uint question_id; /* 0 unless a question is out, or its answer not yet taken in */
	_Atomic enum consent consent;
};

struct call;

/* 0 if the call may go on: nothing is lost, the setting is off, or just this was agreed to. */
int confirm(struct call *call, const struct losses *losses);

/* The rest is for pool.c, which runs the handlers. */

/* Takes in the answer or token that the call brings. Fails the call if the answer was no. */
int confirm_resume(struct call *call);

/* Sends the question that confirm left. True if the call is to run again once that is answered. */
bool confirm_ask(struct call *call);

/* Tells the client to drop a question that is still open. */
void confirm_withdraw(struct call *call);
