/* Files of NAME=VALUE lines, as dotenv and shells take them, but with nothing expanded. */
#pragma once

#include "jail/environment.h"
#include "shared/base/error.h"

#define ENV_FILE_MAX_BYTES MIB
#define ENV_FILE_MAX_VARIABLES 1024

/* A failure names the line, and never shows what is on it. */
int env_file_read(const char *path, struct environment *environment, struct error *error);
