/*
 * The person's logins, one for each registry, in ~/.mcp/auth.json (mode 0600):
 *
 *   {"format": 1, "logins": [{"registry", "token_type", "access_token", "expires_at"}]}
 *
 * Other launchers keep one such login as auth.json in the cache_dir. It serves where ours has none.
 */
#pragma once

#include <time.h>

#include "launcher/registry/registry.h"
#include "launcher/settings.h"

#define LOGIN_VARIABLE "MCP_REGISTRY_TOKEN"
#define LOGIN_MAX_BYTES (16 * KIB)

struct login {
	char *authorization; /* "Bearer ...", for the caller to free; NULL when there is none */
	bool is_from_variable;
	bool has_expired;
};

int login_find(const struct launcher_settings *settings, const char *registry, bool takes_variable,
	       struct login *ret_login, struct error *error);

/* Whether TEXT holds any sizeable part of the login's secret. */
bool login_shows_in(const struct login *login, const char *text);

/*
 * Stores a login. TOKEN may begin with its kind: "Bearer ", "Token " or "Basic ". If not, ID:SECRET
 * is a Token, and any other a Bearer. EXPIRY is 0 for never.
 */
int login_store(const struct launcher_settings *settings, const char *registry, const char *token,
		time_t expiry, struct error *error);

/* Removes the logins for REGISTRY, or all for NULL. Returns how many there were. */
int login_forget(const struct launcher_settings *settings, const char *registry,
		 struct error *error);

/* Trades a name and password for a token at a /v1 registry, and stores that. */
int login_with_password(struct registry *registry, const char *user, const char *password,
			struct error *error);

/* Stores a name and password, to be sent with each request. */
int login_store_password(const struct registry *registry, const char *user, const char *password,
			 struct error *error);
