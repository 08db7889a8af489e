#include "fuse/control/reserving/petition.h"

#include "control/client.h"
#include "fuse/control/reserving/replies.h"
#include "shared/text/text.h"
#include "team/reserve/sight.h"
#include "team/reserve/wish.h"

static int reject(const struct exchange *exchange, const char *pattern, const char *problem)
{
	return json_add_escaped(exchange->reply, "pattern", pattern) &&
			       json_add_escaped(exchange->reply, "problem", problem)
		       ? PETITION_FAULTY
		       : -ENOMEM;
}

static int read_pattern(struct exchange *exchange, const char *text,
			const struct reservation *model, struct reservations *wanted)
{
	struct policy *policy = exchange->guard->policy;
	char pattern[PATH_MAX];
	char shown[PATH_MAX];
	struct error error;

	if (!path_is_in_workspace(exchange_path_of(exchange, text, pattern)))
		return -EINVAL;

	const struct rule *hiding = sight_hiding_rule(policy, pattern);
	if (hiding)
		return refuse_by(&exchange->refusal, hiding, RELATION_DIRECT, "");

	const int r = wish_add(policy, pattern, model, wanted, &error);
	return r == -EINVAL
		       ? reject(exchange, replies_show(exchange, pattern, shown), error.message)
		       : r;
}

int petition_read_patterns(struct exchange *exchange, const struct reservation *model,
			   struct reservations *wanted)
{
	const cJSON *patterns = json_member(exchange->request, "patterns");
	const cJSON *item;
	HOLD(&exchange->guard->lock);

	int r = cJSON_GetArraySize(patterns) > CONTROL_MAX_PATTERNS
			? -EINVAL
			: policy_refresh(exchange->guard->policy);
	cJSON_ArrayForEach(item, patterns)
		r = r ?: read_pattern(exchange, cJSON_GetStringValue(item), model, wanted);
	return r;
}

int petition_read(struct exchange *exchange, struct petition *petition)
{
	struct guard *guard = exchange->guard;
	const int seconds = exchange_number(exchange, "seconds");
	struct reservation model = { 0 };
	char reason[PATH_MAX];

	if (guard->config->read_only)
		return refuse(&exchange->refusal, RULE_READ_ONLY_MODE);
	if (seconds < 1 || seconds > RESERVATION_MAX_TTL_SECONDS)
		return -EINVAL;

	guard_lock(guard);
	text_copy(model.agent, sizeof(model.agent),
		  enforcer_reservation_store(guard->enforcer)->seat->agent);
	guard_unlock(guard);
	text_copy(model.reason, sizeof(model.reason),
		  exchange_bytes(exchange, "reason", reason) ?: "");
	*petition = (struct petition){ .ttl_ns = seconds * NS_PER_SECOND,
				       .is_hidden = replies_is_hidden,
				       .context = guard };
	return petition_read_patterns(exchange, &model, &petition->wanted)
		       ?: (petition->wanted.count ? 0 : -EINVAL);
}
