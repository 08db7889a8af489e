#include "fuse/control/exchange.h"
#include "fuse/index/indexer.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

int answer_query(struct exchange *exchange)
{
	struct guard *guard = exchange->guard;
	const char *origin = exchange->connection->folder;
	auto_query_answer struct query_answer answer = { 0 };
	struct index_query query;
	char after[PATH_MAX];

	int r = query_from_json(exchange->request, &query);
	if (r == 0 && *query.after)
		r = path_join(query.after, origin, strcpy(after, query.after));
	if (r < 0)
		return r;

	/* Only a call is counted against the agent's rate, and shows in the audit. */
	if (!exchange->connection->call.number || !path_below(exchange->path, origin))
		return -EINVAL;
	if (!guard->indexer && !(guard->indexer = indexer_new(guard)))
		return -ENOMEM;
	text_copy(query.path, sizeof(query.path), exchange->path);

	guard_unlock(guard);
	r = indexer_answer(guard->indexer, &query, origin, &answer)
		    ?: query_answer_to_json(&answer, exchange->reply);
	guard_lock(guard);
	return r;
}
