/*
 * Requests on behalf of one registry, with retries and redirects.
 *
 * Its login goes only to its own scheme, host and port, and not even there once a redirect has led
 * away. Plain http is spoken only on loopback, and only if the registry itself does so.
 */
#pragma once

#include "launcher/observer.h"
#include "launcher/settings.h"
#include "shared/json/json.h"

struct registry {
	const struct launcher_settings *settings;
	const char *url;
	bool takes_variable; /* MCP_REGISTRY_TOKEN is for /v1 registries alone */
	bool has_fallback;   /* one short attempt, since the cache can stand in */
	struct observer observer;

	long status; /* of the last answer; 0 if none came */
};

/* ADDRESS is a URL, or a path below the registry's. -EFBIG past MAX_BYTES. */
int registry_download(struct registry *registry, const char *address, int output_fd,
		      int64_t max_bytes, struct error *error);

/* A GET; or with a BODY a POST, which carries no login and never leaves the registry. */
int registry_ask(struct registry *registry, const char *path, const cJSON *body, cJSON **ret_answer,
		 struct error *error);

/* Whether the last failure says nothing of what was asked for. */
bool registry_is_unavailable(const struct registry *registry);
