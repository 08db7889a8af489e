#include "mcp/confirm/tokens.h"

#include <openssl/crypto.h>
#include <sys/random.h>

#include "shared/text/digest.h"

int tokens_issue(struct tokens *tokens, enum token_bearer bearer, const struct proposal *proposal,
		 int64_t now_ns, struct token *ret_token)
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

bool tokens_redeem(struct tokens *tokens, enum token_bearer bearer, const char *text,
		   int64_t now_ns, struct proposal *ret_proposal)
{
	if (strlen(text) + 1 != sizeof(struct token))
		return false;

	HOLD(&tokens->lock);
	for (size_t i = 0; i < MIN(tokens->issued_count, TOKENS_MAX); i++) {
		struct issued_token *issued = &tokens->ring[i];

		if (issued->bearer != bearer ||
		    CRYPTO_memcmp(issued->token.text, text, sizeof(struct token)) != 0)
			continue;
		issued->token = (struct token){ "" };
		*ret_proposal = issued->proposal;
		return now_ns < issued->expiry_ns;
	}
	return false;
}
