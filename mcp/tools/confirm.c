/* Has the person confirm what a call would delete or overwrite. */
#include "mcp/tools/confirm.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <sys/random.h>

#include "mcp/protocol/revision.h"
#include "mcp/tools/call.h"
#include "shared/fs/path.h"
#include "shared/text/digest.h"
#include "shared/text/text.h"

DEFINE_SCOPED(EVP_MD_CTX, EVP_MD_CTX_free)

enum json_part {
	PART_KEY,
	PART_TEXT,
	PART_NUMBER,
	PART_FIRST_CHILD,
};

static unsigned char secret[32];
static bool has_secret;

static void choose_secret(void)
{
	has_secret = getentropy(secret, sizeof(secret)) == 0;
}

/* Adds one member to SUM. TAG tells apart members with the same bytes. */
static int fingerprint_add(struct fingerprint *sum, uint64_t tag, const void *bytes, size_t length)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	scoped(EVP_MD_CTX_free_scoped) EVP_MD_CTX *digest = EVP_MD_CTX_new();
	uint64_t words[EVP_MAX_MD_SIZE / sizeof(uint64_t)];

	pthread_once(&once, choose_secret);
	if (!digest)
		return -ENOMEM;
	if (!has_secret || !EVP_DigestInit(digest, EVP_sha256()) ||
	    !EVP_DigestUpdate(digest, secret, sizeof(secret)) ||
	    !EVP_DigestUpdate(digest, &tag, sizeof(tag)) ||
	    !EVP_DigestUpdate(digest, bytes, length) ||
	    !EVP_DigestFinal(digest, (unsigned char *)words, NULL))
		return -EIO;

	for (size_t i = 0; i < COUNT_OF(sum->words); i++)
		sum->words[i] += words[i];
	return 0;
}

static int fingerprint_add_text(struct fingerprint *sum, enum json_part part, const char *text)
{
	return text ? fingerprint_add(sum, part, text, strlen(text)) : 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): json_parse bounds the depth */
static int fingerprint_add_value(struct fingerprint *sum, uint64_t position, const cJSON *value)
{
	const uint64_t kind = (uint64_t)value->type & 0xff;
	struct fingerprint parts = { { kind } };
	uint64_t index = 0;
	const cJSON *child;

	int r = fingerprint_add_text(&parts, PART_KEY, value->string);
	if (r == 0)
		r = fingerprint_add_text(&parts, PART_TEXT, cJSON_GetStringValue(value));
	if (r == 0 && cJSON_IsNumber(value))
		r = fingerprint_add(&parts, PART_NUMBER, &value->valuedouble, sizeof(double));

	cJSON_ArrayForEach(child, value) {
		if (r < 0)
			return r;
		r = fingerprint_add_value(&parts, cJSON_IsArray(value) ? index++ : 0, child);
	}
	if (r < 0)
		return r;
	return fingerprint_add(sum, PART_FIRST_CHILD + position, &parts, sizeof(parts));
}

int fingerprint_add_json(struct fingerprint *sum, const cJSON *value)
{
	return fingerprint_add_value(sum, 0, value);
}

static const char *const verbs[] = {
	[LOSS_DELETE] = "delete",
	[LOSS_OVERWRITE] = "overwrite",
};

static struct named_loss *named_above(struct losses *losses, const char *path)
{
	for (size_t i = 0; i < losses->named_count; i++) {
		const char *rest = path_below(path, losses->named[i].path);

		if (rest && *rest)
			return &losses->named[i];
	}
	return NULL;
}

static int add_named(struct losses *losses, enum loss_kind kind, const char *path)
{
	struct named_loss *folder = named_above(losses, path);

	if (folder) {
		folder->within++;
	} else if (losses->named_count == LOSSES_MAX_NAMED) {
		losses->unnamed_count++;
	} else {
		char *copy = strdup(path);
		if (!copy)
			return -ENOMEM;
		losses->named[losses->named_count++] =
			(struct named_loss){ .kind = kind, .path = copy };
	}
	return 0;
}

void losses_add(struct losses *losses, enum loss_kind kind, const char *path, int64_t bytes)
{
	losses->counts[kind]++;
	if (__builtin_add_overflow(losses->bytes, bytes, &losses->bytes))
		losses->bytes = INT64_MAX;
	if (losses->failure == 0)
		losses->failure = fingerprint_add(&losses->fingerprint, kind, path, strlen(path));
	if (losses->failure == 0)
		losses->failure = add_named(losses, kind, path);
}

void losses_clear(struct losses *losses)
{
	for (size_t i = 0; i < losses->named_count; i++)
		free(losses->named[i].path);
	*losses = (struct losses){ 0 };
}

static void print_totals(FILE *stream, const struct losses *losses)
{
	const char *joint = "";

	for (enum loss_kind kind = 0; kind < LOSS_KIND_COUNT; kind++) {
		const int64_t count = losses->counts[kind];

		if (count == 0)
			continue;
		fprintf(stream, "%s%s %" PRId64 " path%s", joint, verbs[kind], count,
			count == 1 ? "" : "s");
		joint = " and ";
	}
	fprintf(stream, " (%" PRId64 " bytes):", losses->bytes);
}

static void print_loss(FILE *stream, const struct named_loss *loss)
{
	char path[TEXT_ESCAPED_SIZE(PATH_MAX)];

	fprintf(stream, "\n%s %s", verbs[loss->kind],
		text_escape(path_or_dot(loss->path), path, sizeof(path)));
	if (loss->within > 0)
		fprintf(stream, " (and %" PRId64 " within)", loss->within);
}

char *losses_describe(const struct losses *losses)
{
	auto_free char *text = NULL;
	size_t length;

	FILE *stream = open_memstream(&text, &length);
	if (!stream)
		return NULL;

	print_totals(stream, losses);
	for (size_t i = 0; i < losses->named_count; i++)
		print_loss(stream, &losses->named[i]);
	if (losses->unnamed_count > 0)
		fprintf(stream, "\nand %" PRId64 " more", losses->unnamed_count);

	const bool damaged = ferror(stream);
	return fclose(stream) != 0 || damaged ? NULL : take_ptr(&text);
}

int tokens_issue(struct confirm_tokens *tokens, enum token_bearer bearer,
		 const struct proposal *proposal, int64_t now_ns, struct confirm_token *ret_token)
{
	unsigned char bytes[TOKEN_RANDOM_BYTES];

	if (getentropy(bytes, sizeof(bytes)) < 0)
		return last_error();
	hex_encode(bytes, sizeof(bytes), ret_token->text);

	HOLD(&tokens->lock);
	tokens->ring[tokens->issued_count++ % TOKENS_MAX] = (struct issued_token){
		.token = *ret_token,
		.bearer = bearer,
		.expiry_ns = now_ns + TOKEN_LIFETIME_NS,
		.proposal = *proposal,
	};
	return 0;
}

bool tokens_redeem(struct confirm_tokens *tokens, enum token_bearer bearer, const char *text,
		   int64_t now_ns, struct proposal *ret_proposal)
{
	if (strlen(text) + 1 != sizeof(struct confirm_token))
		return false;

	HOLD(&tokens->lock);
	for (size_t i = 0; i < MIN(tokens->issued_count, TOKENS_MAX); i++) {
		struct issued_token *issued = &tokens->ring[i];

		if (issued->bearer != bearer ||
		    CRYPTO_memcmp(issued->token.text, text, sizeof(struct confirm_token)) != 0)
			continue;
		issued->token = (struct confirm_token){ "" };
		*ret_proposal = issued->proposal;
		return now_ns < issued->expiry_ns;
	}
	return false;
}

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

	if (losses->failure)
		return losses->failure;

	int r = fingerprint_add(&ret_proposal->call, 0, tool, strlen(tool));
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
	struct confirm_token token;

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
	struct confirm_token state;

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
