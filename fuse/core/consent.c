#include "fuse/core/consent.h"

#include <fcntl.h>

#include "fuse/core/loop.h"
#include "shared/text/text.h"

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

static struct question *pose(struct request *rq, enum intent intent)
{
	struct guard *guard = rq->guard;
	struct question *question = questions_add(&guard->questions, rq->path);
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
	const struct question *question =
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
	struct question *question =
		questions->count ? questions_find(questions, loop_delivery()->question) : NULL;

	if (question)
		questions_remove(questions, question);
}
