/* Control requests about one path: may it be touched, why not, its draft, and the index. */
#include <fcntl.h>

#include "fuse/control/exchange.h"
#include "fuse/core/drafts.h"
#include "fuse/index/indexer.h"
#include "policy/explain.h"
#include "policy/fs_change.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

int handle_check(struct control_exchange *exchange)
{
	const bool changing = exchange->request->check.is_changing;
	int r = explain_check(exchange->guard->policy, exchange->path, changing,
			      &exchange->refusal);

	if (r == 0 && changing)
		r = enforcer_check_path(exchange->guard->enforcer, exchange->path,
					&exchange->refusal);
	if (r < 0 && exchange->connection->call.number)
		exchange_record(exchange, changing ? "write" : "read", r);
	/* A tool must not learn of what is hidden. */
	if (r == -ENOENT)
		exchange->refusal.rule = NULL;
	return 0;
}

static int check_planned(struct control_exchange *exchange, const struct fs_change *change)
{
	const struct guard *guard = exchange->guard;

	int r = fs_change_check(guard->policy, change, &exchange->refusal);
	if (r != 0)
		return r;

	r = enforcer_check(guard->enforcer, change, &exchange->refusal);
	if (r != 0)
		return r;

	if (exchange->request->planned.size > (int64_t)guard->config->max_file_bytes &&
	    !policy_path_class(guard->policy, exchange->path, false).large)
		return refuse(&exchange->refusal, RULE_MAX_FILE_SIZE);
	return 0;
}

int handle_check_planned(struct control_exchange *exchange)
{
	static const struct {
		enum step_kind kind;
		const char *op;
	} kinds[] = {
		[PLANNED_CREATE] = { STEP_CREATE, "create" },
		[PLANNED_DELETE] = { STEP_REMOVE, "delete" },
		[PLANNED_MOVE] = { STEP_MOVE, "rename" },
	};
	const struct planned_change *planned = &exchange->request->planned;
	const unsigned kind = planned->change;
	char buffer[PATH_MAX];
	struct stat status;

	const char *to = exchange_resolve(exchange, planned->to, buffer);
	if (kind >= COUNT_OF(kinds))
		return -EINVAL;
	if (kind == PLANNED_MOVE ? !path_is_in_workspace(to) : to != NULL)
		return -EINVAL;

	struct fs_change change = { kinds[kind].kind, exchange->path, &status, to, planned->type };
	if (!fs_change_stat(exchange->guard->policy, exchange->path, &status)) {
		/* An earlier step of the batch will have made it, so only its new name counts. */
		if (kind == PLANNED_DELETE)
			return 0;
		change = (struct fs_change){ .kind = STEP_CREATE,
					     .path = to ?: exchange->path,
					     .mode = planned->type };
	}

	const int r = check_planned(exchange, &change);
	if (r < 0 && exchange->refusal.rule && exchange->connection->call.number)
		exchange_record(exchange, kinds[kind].op, r);
	/* A tool must not learn of what is hidden. */
	if (r == 0 || r == -ENOENT)
		exchange->refusal.rule = NULL;
	return 0;
}

int handle_draft(struct control_exchange *exchange)
{
	struct guard_call *call = &exchange->connection->call;
	struct draft_basis basis;

	if (!call->number)
		return -EINVAL;

	text_copy(basis.text, sizeof(basis.text), exchange->request->draft.basis);
	call->refusal.rule = NULL;

	const int r = drafts_begin(exchange->guard, call, exchange->path, &basis);
	if (r < 0 && call->refusal.rule) {
		exchange->refusal = call->refusal;
		exchange_record(exchange, "write", r);
	}
	if (r < 0)
		return r;
	return exchange_reply(exchange, REPLY(.draft_name = path_name(call->draft->note.path)));
}

int handle_birth(struct control_exchange *exchange)
{
	struct policy *policy = exchange->guard->policy;
	struct refusal refusal;
	struct statx status;

	if (explain_check(policy, exchange->path, false, &refusal) < 0)
		return -ENODATA;

	auto_close const int fd = file_open_beneath(policy_root_fd(policy), exchange->path, O_PATH);
	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) < 0 ||
	    !(status.stx_mask & STATX_BTIME))
		return -ENODATA;
	return exchange_reply(exchange, REPLY(.birth_seconds = status.stx_btime.tv_sec));
}

int handle_link_text(struct control_exchange *exchange)
{
	struct policy *policy = exchange->guard->policy;
	char text[PATH_MAX];

	/* An open in the state folder could deadlock on our own mount. */
	if (policy_path_class(policy, exchange->path, false).in_own_state)
		return -ENOENT;

	auto_close const int fd =
		file_open_beneath(policy_root_fd(policy), exchange->path, O_PATH | O_NOFOLLOW);
	const int r = fd < 0 ? fd : file_read_link(fd, "", text);
	if (r < 0)
		return r;
	return exchange_reply(exchange, REPLY(.link_text = text));
}

/* The guard is unlocked while the index works. */
int handle_query(struct control_exchange *exchange)
{
	struct guard *guard = exchange->guard;
	const char *origin = exchange->connection->folder;
	const char *after = exchange->request->query->after;
	auto_query_answer struct query_answer answer = { 0 };
	struct index_query query = *exchange->request->query;

	int r = *after ? path_join(query.after, origin, after) : 0;
	if (r < 0)
		return r;

	/* Only a call is counted against the agent's rate, and shows in the audit. */
	if (!exchange->connection->call.number || !path_below(exchange->path, origin))
		return -EINVAL;
	if (!guard->indexer && !(guard->indexer = indexer_new(guard)))
		return -ENOMEM;
	text_copy(query.path, sizeof(query.path), exchange->path);

	guard_unlock(guard);
	r = indexer_answer(guard->indexer, &query, origin, &answer);
	if (r == 0)
		r = exchange_reply(exchange, REPLY(.query = &answer));
	guard_lock(guard);
	return r;
}

static bool add_latest_refusal(const struct control_exchange *exchange, cJSON *explanation)
{
	const struct past_refusal *past =
		calls_latest_refusal(&exchange->guard->calls, exchange->path);
	struct denial denial;

	if (!past)
		return true;

	cJSON *latest = cJSON_AddObjectToObject(explanation, "latestRefusal");
	const int64_t seconds_ago = (clock_monotonic_ns() - past->time_ns) / NS_PER_SECOND;

	refusal_describe(&past->refusal, exchange->guard->config, &denial);
	return cJSON_AddStringToObject(latest, "op", past->op) &&
	       cJSON_AddNumberToObject(latest, "secondsAgo", (double)seconds_ago) &&
	       denial_to_json(latest, "denial", &denial);
}

/* The document is what wardfs explain --json prints for a view. */
int handle_explain(struct control_exchange *exchange)
{
	const struct guard *guard = exchange->guard;
	auto_json cJSON *explanation = explain_path(guard->policy, exchange->path);

	if (!enforcer_explain(guard->enforcer, exchange->path, explanation) ||
	    !json_add_escaped(explanation, "agent", guard->config->agent) ||
	    !add_latest_refusal(exchange, explanation))
		return -ENOMEM;
	return exchange_reply(exchange, REPLY(.document = explanation));
}
