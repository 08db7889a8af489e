/* What is taken from the person's own configuration of npm: where packages are, and no login. */
#pragma once

#include "jail/jail.h"
#include "launcher/npm/program.h"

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
