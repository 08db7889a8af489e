/* The person's npm, and what is taken from its configuration: where packages are, and no login. */
#pragma once

#include "jail/jail.h"
#include "launcher/package/npm.h"

struct npm_program {
	char file[PATH_MAX];
	char *search_path; /* the PATH to run it with; the caller frees it, even after a failure */
};

int npm_program_find(const struct npm_request *request, struct npm_program *program,
		     struct error *error);

struct npm_config {
	struct environment variables; /* npm_config_... */
	struct allowlist registries;
	bool has_proxy;
	bool leaves_machine; /* some registry is not on loopback */
	char ca_file[PATH_MAX];
};

/* Release the config even after a failure. */
int npm_config_read(const struct npm_program *npm, struct npm_config *config, struct error *error);

void npm_config_release(struct npm_config *config);
