#include "fuse/core/questions.h"

#include <stdlib.h>
#include <string.h>

struct question *questions_add(struct questions *questions, const char *path)
{
	struct question *question = questions->count < MAX_QUESTIONS
					    ? calloc(1, sizeof(*question) + strlen(path) + 1)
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

struct question *questions_find(const struct questions *questions, uint64_t id)
{
	struct question *question = TAILQ_FIRST(&questions->queue);

	while (question && question->id != id)
		question = TAILQ_NEXT(question, in_queue);
	return question;
}

void questions_remove(struct questions *questions, struct question *question)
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
