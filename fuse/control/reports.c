/* What wardfs explain and wardfs run ask. */
#include "fuse/control/exchange.h"
#include "policy/explain.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define TALLIES_REPORTED 32

static bool add_latest_refusal(const struct exchange *exchange)
{
	const struct past_refusal *past =
		calls_latest_refusal(&exchange->guard->calls, exchange->path);
	if (!past)
		return true;

	cJSON *latest = cJSON_AddObjectToObject(exchange->reply, "latestRefusal");
	const int64_t seconds_ago = (clock_monotonic_ns() - past->time_ns) / NS_PER_SECOND;
	return cJSON_AddStringToObject(latest, "op", past->op) &&
	       cJSON_AddNumberToObject(latest, "secondsAgo", (double)seconds_ago) &&
	       exchange_add_refusal(exchange, latest, &past->refusal);
}

int answer_explain(struct exchange *exchange)
{
	cJSON_Delete(exchange->reply);
	exchange->reply = explain_path(exchange->guard->policy, exchange->path);
	return enforcer_explain(exchange->guard->enforcer, exchange->path, exchange->reply) &&
			       json_add_escaped(exchange->reply, "agent",
						exchange->guard->config->agent) &&
			       add_latest_refusal(exchange)
		       ? 0
		       : -ENOMEM;
}

struct tallies {
	const struct exchange *exchange;
	cJSON *rows;
	int count;
	bool complete;
};

static void add_tally(void *record, void *context)
{
	const struct refusal_tally *tally = record;
	struct tallies *tallies = context;
	char path[256];

	if (tallies->count++ >= TALLIES_REPORTED)
		return;

	cJSON *row = exchange_add_row(tallies->rows);
	text_copy(path, sizeof(path), tally->key.path);
	tallies->complete &= json_add_escaped(row, "path", path_or_dot(path)) &&
			     exchange_add_refusal(tallies->exchange, row, &tally->refusal);
}

int answer_summary(struct exchange *exchange)
{
	const struct calls *calls = &exchange->guard->calls;
	struct tallies tallies = { exchange, cJSON_AddArrayToObject(exchange->reply, "refused"), 0,
				   true };

	path_map_each(&calls->tallies, add_tally, &tallies);
	return tallies.complete &&
			       cJSON_AddNumberToObject(exchange->reply, "run",
						       (double)guard_run(exchange->guard)) &&
			       cJSON_AddNumberToObject(exchange->reply, "refusedPaths",
						       tallies.count)
		       ? 0
		       : -ENOMEM;
}

int answer_checkpoint(struct exchange *exchange)
{
	struct recorder *recorder = exchange->guard->journal.recorder;
	char name[PATH_MAX];

	if ((uint64_t)exchange_number(exchange, "run") != recorder_run(recorder))
		return -ESRCH;
	if (!exchange_bytes(exchange, "name", name))
		return -EINVAL;
	return recorder_checkpoint(recorder, name) < 0 ? -ENOSPC : 0;
}

int answer_host(struct exchange *exchange)
{
	struct guard *guard = exchange->guard;
	const char *rule = json_string(exchange->request, "rule");
	int result = 0;

	if (rule)
		result =
			refuse(&exchange->refusal,
			       text_equal(rule, "private-address") ? RULE_PRIVATE_HOST : RULE_HOST);

	const int r = guard->audit ? audit_log_check_room(guard->audit) : 0;
	return r ?: exchange_record(exchange, "connect", result);
}
