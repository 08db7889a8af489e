#include "mcp/confirm.h"

#include "mcp/revision.h"
#include "shared/text/text.h"

#define TOKEN_ARGUMENT "confirmationToken"

static int refuse(struct call *call, const char *code, const char *reason, const char *remedy)
{
	struct denial denial = { .rule = "requireConfirmation" };

	text_copy(denial.code, sizeof(denial.code), code);
	text_copy(denial.source, sizeof(denial.source),
		  call->config->sources[SETTING_REQUIRE_CONFIRMATION]);
	snprintf(denial.reason, sizeof(denial.reason), "%s; nothing was changed", reason);
	text_copy(denial.remedy, sizeof(denial.remedy), remedy);
	return call_deny(call, &denial, NULL);
}

static int propose(const struct call *call, const struct losses *losses,
		   struct proposal *ret_proposal)
{
	const char *tool = call->tool->name;
	const cJSON *argument;

	*ret_proposal = (struct proposal){ .losses = losses->fingerprint };

	int r = losses->failure ?: fingerprint_add(&ret_proposal->call, 0, tool, strlen(tool));
	cJSON_ArrayForEach(argument, call->arguments)
		if (r == 0 && !text_equal(argument->string, TOKEN_ARGUMENT))
			r = fingerprint_add_json(&ret_proposal->call, argument);
	return r;
}

/* Why PROPOSAL still needs a yes, or NULL. */
static const char *find_obstacle(const struct call *call, const struct proposal *proposal)
{
	const struct confirmation *confirmation = &call->confirmation;

	if (!confirmation->is_agreed && *(call_string(call, TOKEN_ARGUMENT) ?: ""))
		return "the token is unknown, used or expired";
	if (!confirmation->is_agreed)
		return "deleting or overwriting needs confirmation";
	if (!fingerprint_equal(confirmation->proposal.call, proposal->call))
		return "the confirmation was for other arguments";
	if (!fingerprint_equal(confirmation->proposal.losses, proposal->losses))
		return "the plan has changed since it was confirmed";
	return NULL;
}

static int offer_token(struct call *call, const char *obstacle, const char *plan)
{
	struct confirmation *confirmation = &call->confirmation;
	struct token token;

	const int r = tokens_issue(confirmation->tokens, BEARER_AGENT, &confirmation->proposal,
				   clock_monotonic_ns(), &token);
	if (r < 0)
		return r;
	if (!cJSON_AddStringToObject(call_details(call), "plan", plan) ||
	    !cJSON_AddStringToObject(call_details(call), TOKEN_ARGUMENT, token.text))
		return -ENOMEM;
	return refuse(call, "CONFIRMATION_REQUIRED", obstacle,
		      "if the user wants this plan, repeat the call within 10 minutes, with the "
		      "same arguments and this " TOKEN_ARGUMENT);
}

static int leave_question(struct call *call, const char *obstacle, const char *plan)
{
	const char *preface = call->confirmation.is_agreed ? "The plan has changed. " : "";
	char root[TEXT_ESCAPED_SIZE(PATH_MAX)];
	char *question;

	if (asprintf(&question, "%sIn %s, %s would %s", preface,
		     text_escape(call->config->workspace_root, root, sizeof(root)),
		     call->tool->name, plan) < 0)
		return -ENOMEM;

	free(call->confirmation.question);
	call->confirmation.question = question;
	return refuse(call, "CONFIRMATION_REQUIRED", obstacle, "repeat the call");
}

int confirm(struct call *call, const struct losses *losses)
{
	struct proposal proposal;

	if (!call->config->require_confirmation || losses_are_none(losses))
		return 0;

	const int r = propose(call, losses, &proposal);
	if (r < 0)
		return r;

	const char *obstacle = find_obstacle(call, &proposal);
	if (!obstacle)
		return 0;

	auto_free char *plan = losses_describe(losses);
	if (!plan)
		return -ENOMEM;

	call->confirmation.proposal = proposal;
	return call->confirmation.can_elicit ? leave_question(call, obstacle, plan)
					     : offer_token(call, obstacle, plan);
}

static bool redeem(struct confirmation *confirmation, enum token_bearer bearer, const char *token)
{
	return tokens_redeem(confirmation->tokens, bearer, token, clock_monotonic_ns(),
			     &confirmation->proposal);
}

/* The answer to a question about confirmation->proposal, if the call has one. */
static enum consent take_consent(struct call *call)
{
	struct confirmation *confirmation = &call->confirmation;
	const char *state;

	if (revision_era(&call->request) == ERA_HANDSHAKE)
		return atomic_exchange(&confirmation->question_id, 0) ? confirmation->consent
								      : CONSENT_PENDING;

	const enum consent consent = elicitation_read_retry(&call->request, &state);
	const bool is_current = redeem(confirmation, BEARER_CLIENT, state);

	/* A late yes is asked for again, but a late no stands. */
	return consent == CONSENT_GIVEN && !is_current ? CONSENT_PENDING : consent;
}

int confirm_resume(struct call *call)
{
	struct confirmation *confirmation = &call->confirmation;

	switch (take_consent(call)) {
	case CONSENT_GIVEN:
		confirmation->is_agreed = true;
		return 0;
	case CONSENT_DECLINED:
		return refuse(call, "CONFIRMATION_DECLINED", "the user declined",
			      "do not try another way; ask the user what they want instead");
	case CONSENT_DISMISSED:
		return refuse(call, "CONFIRMATION_DECLINED", "the question got no answer",
			      "ask the user; where nobody can answer, they can turn "
			      "requireConfirmation off");
	case CONSENT_UNSUPPORTED:
		confirmation->can_elicit = false;
		break;
	case CONSENT_PENDING:
		break;
	}
	confirmation->is_agreed =
		redeem(confirmation, BEARER_AGENT, call_string(call, TOKEN_ARGUMENT) ?: "");
	return 0;
}

static void ask_and_wait(struct call *call, const char *question)
{
	static atomic_uint last_id;
	struct confirmation *confirmation = &call->confirmation;

	confirmation->consent = CONSENT_PENDING;
	confirmation->question_id = ++last_id;
	if (elicitation_send(&call->request, confirmation->question_id, question) < 0)
		confirmation->consent = CONSENT_DISMISSED;
}

static void ask_and_end(struct call *call, const char *question)
{
	struct confirmation *confirmation = &call->confirmation;
	struct token state;

	if (tokens_issue(confirmation->tokens, BEARER_CLIENT, &confirmation->proposal,
			 clock_monotonic_ns(), &state) < 0)
		rpc_reply(&call->request, NULL);
	else
		elicitation_reply(&call->request, state.text, question);
}

bool confirm_ask(struct call *call)
{
	const bool waits = revision_era(&call->request) == ERA_HANDSHAKE;

	if (waits)
		ask_and_wait(call, call->confirmation.question);
	else
		ask_and_end(call, call->confirmation.question);
	return waits;
}

void confirm_withdraw(struct call *call)
{
	struct confirmation *confirmation = &call->confirmation;
	enum consent expected = CONSENT_PENDING;

	if (confirmation->question_id &&
	    atomic_compare_exchange_strong(&confirmation->consent, &expected, CONSENT_DISMISSED))
		elicitation_cancel(&call->request, confirmation->question_id);
}
