/* Asking the person about a request on a path in askPaths. Guarded by guard->lock. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "control/protocol.h"
#include "fuse/core/callers.h"
#include "policy/policy.h"

/* The opens that can wait for the person's answer at one time. */

#define MAX_QUESTIONS 256

struct request;

struct consent_question {
	TAILQ_ENTRY(consent_question) in_queue;
	uint64_t id;
	struct caller caller;
	bool writing;
	int64_t expires_ns;
	enum answer answer;
	char path[];
};

struct questions {
	TAILQ_HEAD(, consent_question) queue; /* oldest first */
	unsigned count;
	uint64_t asked;
};

struct consent_question *questions_find(const struct questions *questions, uint64_t id);
void questions_release(struct questions *questions);

/* An open is parked until it is answered or expires. Most other requests are refused at once. */
int consent_obtain(struct request *rq, const struct verdict *asking, enum intent intent);

/* Drops the question of a request that has come to its end. */
void consent_conclude(struct request *rq);
