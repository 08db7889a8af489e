/* Asking the person about a path in askPaths. */
#include "fuse/core/consent.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "fuse/core/loop.h"
#include "fuse/core/request.h"
#include "shared/text/text.h"

/* NULL past the limit. The caller fills in the rest. */
static struct consent_question *questions_add(struct questions *questions, const char *path)
{
	struct consent_question *question =
		questions->count < MAX_QUESTIONS ? calloc(1, sizeof(*question) + strlen(path) + 1)
						 : NULL;
	if (!question)
		return NULL;

	if (questions->count++ == 0)
		TAILQ_INIT(&questions->queue);
	question->id = ++questions->asked;
	strcpy(question->path, path);
	TAILQ_INSERT_TAIL(&questions->queue, question, in_queue);
	return question;
}

struct consent_question *questions_find(const struct questions *questions, uint64_t id)
{
	struct consent_question *question = TAILQ_FIRST(&questions->queue);

	while (question && question->id != id)
		question = TAILQ_NEXT(question, in_queue);
	return question;
}

static void questions_remove(struct questions *questions, struct consent_question *question)
{
	TAILQ_REMOVE(&questions->queue, question, in_queue);
	questions->count--;
	free(question);
}

void questions_release(struct questions *questions)
{
	while (questions->count)
		questions_remove(questions, TAILQ_FIRST(&questions->queue));
}

#define RECHECK_NS (20 * NS_PER_MS)

/* An open that was admitted covers fchmod and the like, which name no handle. */
static bool is_open_for(const struct node *node, enum intent intent)
{
	const struct handle *handle;

	LIST_FOREACH(handle, &node->handles, in_node)
		if (intent == INTENT_READ || (handle->flags & O_ACCMODE) != O_RDONLY)
			return true;
	return false;
}

static struct consent_question *pose(struct request *rq, enum intent intent)
{
	struct guard *guard = rq->guard;
	struct consent_question *question = questions_add(&guard->questions, rq->path);
	if (!question)
		return NULL;

	callers_identify(&guard->callers, rq->thread, rq->now_ns, &question->caller);
	question->writing = intent != INTENT_READ;
	question->expires_ns = rq->now_ns + guard->config->ask_timeout_seconds * NS_PER_SECOND;
	loop_delivery()->question = question->id;
	return question;
}

/* 0 once the person has agreed, -EACCES for no or no answer. */
static int await_answer(struct request *rq, enum intent intent)
{
	const struct delivery *delivery = loop_delivery();
	const struct consent_question *question =
		delivery->question ? questions_find(&rq->guard->questions, delivery->question)
				   : pose(rq, intent);

	/* The answer was about a path, which the file may have left meanwhile. */
	if (!question || question->answer == ANSWER_NO || !text_equal(question->path, rq->path))
		return -EACCES;
	if (question->answer != ANSWER_PENDING)
		return 0;
	if (rq->now_ns >= question->expires_ns)
		return -EACCES;
	if (delivery->interrupted && caller_is_dying(rq->thread))
		return -EINTR;
	return request_park(rq,
			    delivery->interrupted ? rq->now_ns + RECHECK_NS : question->expires_ns,
			    &rq->guard->questions);
}

int consent_obtain(struct request *rq, const struct verdict *asking, enum intent intent)
{
	const enum operation_traits traits = rq->operation->traits;
	int r = -EACCES;

	if (traits & OP_OPENS)
		r = await_answer(rq, intent);
	else if (rq->handle || (traits & OP_PREDICTS) ||
		 (!rq->name && is_open_for(rq->node, intent)))
		r = 0;
	return r == -EACCES ? refuse_by(&rq->refusal, asking->rule, asking->relation, asking->other)
			    : r;
}

void consent_conclude(struct request *rq)
{
	struct questions *questions = &rq->guard->questions;
	struct consent_question *question =
		questions->count ? questions_find(questions, loop_delivery()->question) : NULL;

	if (question)
		questions_remove(questions, question);
}
