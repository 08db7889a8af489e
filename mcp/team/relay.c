#include "mcp/team/relay.h"

#include "control/client.h"
#include "mcp/team/receipts.h"
#include "mcp/wait.h"
#include "shared/base/clock.h"
#include "shared/text/text.h"

/* No tool has two of them. */
static bool is_body(const cJSON *argument)
{
	return text_equal(argument->string, "payload") || text_equal(argument->string, "context") ||
	       text_equal(argument->string, "content");
}

/* Text that is kept verbatim goes as a string, so that no parser on the way rewrites it. */
static int sort_arguments(const cJSON *arguments, cJSON *small, const char **ret_body)
{
	const cJSON *value;

	cJSON_ArrayForEach(value, arguments) {
		if (is_body(value))
			*ret_body = value->valuestring;
		else if (cJSON_IsRaw(value) ? !cJSON_AddStringToObject(small, value->string,
								       value->valuestring)
					    : !cJSON_AddItemReferenceToObject(small, value->string,
									      (cJSON *)value))
			return -ENOMEM;
	}
	return 0;
}

static int64_t time_left_ns(const struct call *call)
{
	return wait_left_ns(call, call_integer(call, "timeout_seconds", WAIT_DEFAULT_SECONDS) *
					  NS_PER_SECOND);
}

static enum team_patience patience_of(const struct call *call)
{
	if (!call_flag(call, "wait"))
		return TEAM_WILL_NOT_WAIT;
	return time_left_ns(call) > 0 ? TEAM_WILL_WAIT : TEAM_HAS_WAITED;
}

static int ask(const struct call *call, struct team_answer *answer)
{
	auto_json cJSON *small = cJSON_CreateObject();
	struct team_request request = {
		.action = call->tool->name,
		.arguments = small,
		.patience = patience_of(call),
		.waited_ms = wait_elapsed_ms(call),
	};

	/* The guard checks again, but what is too large or no text could not get there. */
	const int r = sort_arguments(call->arguments, small, &request.body)
			      ?: team_check_request(&request, &answer->failure)
			      ?: control_team_ask(call->control, &request, answer);
	if (r == -EMSGSIZE)
		return team_fail(&answer->failure, "CONTENT_TOO_LARGE", "shorten the longest",
				 "the arguments are too large together");
	return r;
}

int relay_for_result(struct call *call, char **ret_result)
{
	auto_team_answer struct team_answer answer = TEAM_NO_ANSWER;

	const int r = ask(call, &answer);
	if (*answer.failure.code)
		return call_deny(call, &answer.failure, NULL);
	if (r < 0)
		return r;
	if (answer.wakeup_fd >= 0)
		return wait_for(call, take_fd(&answer.wakeup_fd), time_left_ns(call));

	*ret_result = take_ptr(&answer.result);
	return answer.receipt ? receipts_keep(call, answer.receipt) : 0;
}

int relay(struct call *call)
{
	auto_free char *result = NULL;
	const int r = relay_for_result(call, &result);

	return r < 0 || !result ? r : call_add_text(call, result);
}
