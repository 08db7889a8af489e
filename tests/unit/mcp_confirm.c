#include <criterion/criterion.h>

#include "mcp/tools/confirm.h"

static struct confirm_tokens tokens = { .lock = PTHREAD_MUTEX_INITIALIZER };

static struct confirm_token issue(uint64_t mark)
{
	const struct proposal proposal = { .call = { { mark } } };
	struct confirm_token token;

	cr_assert_eq(tokens_issue(&tokens, BEARER_AGENT, &proposal, 0, &token), 0);
	return token;
}

/* The mark of the token's proposal, or 0. */
static uint64_t redeem(enum token_bearer bearer, struct confirm_token token, int64_t now_ns)
{
	struct proposal proposal;

	return tokens_redeem(&tokens, bearer, token.text, now_ns, &proposal)
		       ? proposal.call.words[0]
		       : 0;
}

Test(mcp_confirm, a_token_serves_its_bearer_once_and_in_time)
{
	const struct confirm_token timely = issue(1);
	const struct confirm_token late = issue(2);

	cr_expect_eq(redeem(BEARER_CLIENT, timely, 0), 0);
	cr_expect_eq(redeem(BEARER_AGENT, timely, TOKEN_LIFETIME_NS - 1), 1);
	cr_expect_eq(redeem(BEARER_AGENT, timely, 0), 0);
	cr_expect_eq(redeem(BEARER_AGENT, (struct confirm_token){ "" }, 0), 0);
	cr_expect_eq(redeem(BEARER_AGENT, late, TOKEN_LIFETIME_NS), 0);
}

Test(mcp_confirm, a_full_store_forgets_only_its_oldest_token)
{
	const struct confirm_token oldest = issue(1);
	const struct confirm_token second = issue(2);

	for (int i = 2; i <= TOKENS_MAX; i++)
		issue(3);
	cr_expect_eq(redeem(BEARER_AGENT, oldest, 0), 0);
	cr_expect_eq(redeem(BEARER_AGENT, second, 0), 2);
}

static bool look_alike(const char *first, const char *second)
{
	auto_json cJSON *a = cJSON_Parse(first);
	auto_json cJSON *b = cJSON_Parse(second);
	struct fingerprint sums[2] = { 0 };

	cr_assert_eq(fingerprint_add_json(&sums[0], a) ?: fingerprint_add_json(&sums[1], b), 0);
	return fingerprint_equal(sums[0], sums[1]);
}

Test(mcp_confirm, arguments_differ_in_all_but_the_order_of_keys)
{
	cr_expect(look_alike("[{\"a\":1,\"b\":[true]}]", "[{\"b\":[true],\"a\":1.0}]"));
	cr_expect_not(look_alike("{\"a\":\"x\",\"b\":\"y\"}", "{\"a\":\"y\",\"b\":\"x\"}"));
	cr_expect_not(look_alike("{\"a\":\"b\"}", "{\"b\":\"a\"}"));
	cr_expect_not(look_alike("[1,2]", "[2,1]"));
	cr_expect_not(look_alike("[true]", "[false]"));
	cr_expect_not(look_alike("[[],[1]]", "[[1],[]]"));
}

Test(mcp_confirm, a_folder_is_one_line_and_the_lines_are_bounded)
{
	auto_losses struct losses losses = { 0 };
	char path[32];

	losses_add(&losses, LOSS_DELETE, "folder", 0);
	for (int i = 0; i < 1000; i++) {
		snprintf(path, sizeof(path), "folder/%d", i);
		losses_add(&losses, LOSS_DELETE, path, 1);
	}
	for (int i = 0; i < LOSSES_MAX_NAMED + 1; i++) {
		snprintf(path, sizeof(path), "folder\n%d", i);
		losses_add(&losses, LOSS_OVERWRITE, path, 0);
	}

	auto_free char *text = losses_describe(&losses);
	cr_expect_eq(strstr(text, "delete 1001 paths and overwrite 41 paths (1000 bytes):\n"
				  "delete folder (and 1000 within)\n"
				  "overwrite folder\\x0a0\n"),
		     text);
	cr_expect_not_null(strstr(text, "overwrite folder\\x0a38\nand 2 more"));
}
