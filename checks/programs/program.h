/*
 * A program that judges one file. It and its configuration may have come with the workspace, so it
 * runs only in a jail: with no network, on an overlay of the view that holds the bytes under check.
 * What it prints is no more trusted than it is.
 */
#pragma once

#include "checks/core/check.h"
#include "shared/json/json.h"

struct program {
	const char *name;
	/* The file's path is added. The first is looked for in the project, then along PATH. */
	const char *arguments[4];
	bool is_venvs;		  /* if the project has a venv, no other place will do */
	bool needs_plain_text;	  /* as source.h has it, and not the bytes as saved */
	const char *const *marks; /* files that mark the project, in whose folder it starts */
	int max_status;		  /* past it the run went wrong, whatever its report says */
	enum setting_id timeout_setting;
	const char *how_to_install;
};

/* Runs PROGRAM on the file under check, and gives the JSON that it printed. */
int program_run(const struct program *program, const struct check *check, cJSON **ret_report,
		struct error *error);

/* Fails, for a report that lacks what it must have. */
int program_fail_report(const struct program *program, struct error *error);

/* A count or a line in a report; 0 for anything else. */
uint32_t program_number(const cJSON *value);

/* The parts of checkers that run a program, for the table in checkers.c. */

int pyright_check(struct check *check, struct error *error);
int coverage_check(struct check *check, struct error *error);
