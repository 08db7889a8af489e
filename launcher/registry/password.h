/* Logging in with a name and a password. */
#pragma once

#include "launcher/registry/registry.h"

/* Trades them for a token at a /v1 registry, and stores that. */
int password_trade(struct registry *registry, const char *user, const char *password,
		   struct error *error);

/* Stores them, to be sent with each request. */
int password_store(const struct registry *registry, const char *user, const char *password,
		   struct error *error);
