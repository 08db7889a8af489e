#include "fuse/core/calls.h"

#include "shared/text/text.h"

void calls_release(struct calls *calls)
{
	path_map_clear(&calls->tallies);
}

struct call *calls_find(const struct calls *calls, pid_t thread)
{
	struct call *call;

	LIST_FOREACH(call, &calls->running, in_calls)
		if (call->thread == thread)
			return call;
	return NULL;
}

void calls_note_refusal(struct calls *calls, const char *path, const char *path2, const char *op,
			const struct refusal *refusal, int64_t now_ns)
{
	struct past_refusal *past = &calls->refusals[calls->refusal_count++ % REFUSALS_KEPT];

	text_copy(past->path, sizeof(past->path), path);
	text_copy(past->path2, sizeof(past->path2), path2 ?: path);
	past->op = op;
	past->time_ns = now_ns;
	past->refusal = *refusal;

	/* The remedy is about the path that is protected. */
	if (refusal->relation == RELATION_PLANTS || refusal->relation == RELATION_WEAKENS)
		path = refusal->other;
	else if (refusal->relation == RELATION_KEY && path2)
		path = path2;

	struct tally *tally = calls->tallies.count < PATHS_TALLIED
				      ? path_map_put(&calls->tallies, path, sizeof(*tally))
				      : path_map_get(&calls->tallies, path);
	if (tally)
		tally->refusal = *refusal;
}

const struct past_refusal *calls_latest_refusal(const struct calls *calls, const char *path)
{
	for (uint64_t age = 1; age <= MIN(calls->refusal_count, REFUSALS_KEPT); age++) {
		const struct past_refusal *past =
			&calls->refusals[(calls->refusal_count - age) % REFUSALS_KEPT];

		if (text_equal(past->path, path) || text_equal(past->path2, path))
			return past;
	}
	return NULL;
}
