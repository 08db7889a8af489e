/* Running the person's git in a repository that an agent has worked in. */
#pragma once

#include "shared/fs/process.h"

#define GIT_MAX_ARGUMENTS 16

struct git_command {
	const char *program;
	int folder_fd;
	int input_fd;				  /* 0 for none */
	const char *arguments[GIT_MAX_ARGUMENTS]; /* those after "git" */
	const char *variable;			  /* NAME=VALUE, or NULL */
};

/* Git runs no hook or file monitor, and fetches nothing. End with process_capture_finish. */
struct capturing git_command_start(const struct git_command *command);
