/*
 * Finding the person's npm. It is asked for its settings outside any jail, and what it installs
 * runs later with a server's grants. So neither it nor its Node may come from a folder where an
 * agent or a package can write, as `npm run` or an activated venv puts on PATH.
 */
#pragma once

#include "launcher/npm/install.h"

struct npm_program {
	char file[PATH_MAX];
	char *search_path; /* the PATH to run it with; the caller frees it, even after a failure */
};

int npm_program_find(const struct npm_order *order, struct npm_program *program,
		     struct error *error);
