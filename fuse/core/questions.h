/* The opens that are waiting for the person's answer. Guarded by guard->lock. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "control/answer.h"
#include "fuse/core/callers.h"

#define MAX_QUESTIONS 256

struct question {
	TAILQ_ENTRY(question) in_queue;
	uint64_t id;
	struct caller caller;
	bool writing;
	int64_t expires_ns;
	enum answer answer;
	char path[];
};

struct questions {
	TAILQ_HEAD(, question) queue; /* oldest first */
	unsigned count;
	uint64_t asked;
};

/* NULL past the limit. The caller fills in the rest. */
struct question *questions_add(struct questions *questions, const char *path);
struct question *questions_find(const struct questions *questions, uint64_t id);
void questions_remove(struct questions *questions, struct question *question);
void questions_release(struct questions *questions);
