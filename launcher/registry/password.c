#include "launcher/registry/password.h"

#include <openssl/evp.h>

#include "launcher/document.h"
#include "launcher/failure.h"
#include "launcher/registry/login.h"

#define MAX_LIFE_SECONDS (INT64_C(100) * 365 * 24 * 3600)

int password_trade(struct registry *registry, const char *user, const char *password,
		   struct error *error)
{
	auto_json cJSON *body = cJSON_CreateObject();
	auto_json cJSON *answer = NULL;
	char token[2 * LOGIN_MAX_BYTES];

	if (!cJSON_AddStringToObject(body, "username", user) ||
	    !cJSON_AddStringToObject(body, "password", password))
		return error_wrap(error, -ENOMEM, "cannot log in");

	const int r = registry_ask(registry, "/v1/auth/login", body, &answer, error);
	if (r < 0)
		return r;

	const char *given = json_string(answer, "access_token") ?: "";
	const int64_t seconds = MIN(document_count(answer, "expires_in"), MAX_LIFE_SECONDS);

	if (!*given)
		return error_set(error, FAILURE_NETWORK, "%s gave no access_token", registry->url);

	snprintf(token, sizeof(token), "Bearer %s", given);
	return login_store(registry->settings, registry->url, token,
			   seconds ? time(NULL) + seconds : 0, error);
}

int password_store(const struct registry *registry, const char *user, const char *password,
		   struct error *error)
{
	char pair[LOGIN_MAX_BYTES / 2];
	char token[LOGIN_MAX_BYTES] = "Basic ";
	const int length = snprintf(pair, sizeof(pair), "%s:%s", user, password);

	if (strchr(user, ':') || length >= (int)sizeof(pair))
		return error_set(error, FAILURE_USAGE,
				 "--basic takes a name without a colon, and 8 KiB in all");

	EVP_EncodeBlock((unsigned char *)token + strlen(token), (unsigned char *)pair, length);
	return login_store(registry->settings, registry->url, token, 0, error);
}
