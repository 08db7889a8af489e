/* The JSON Lines file of launches. Each line is one write, so launchers can share the file. */
#pragma once

#include "launcher/package/package.h"

/* Makes it, and its folders, for their owner alone. Returns the descriptor. */
int lines_open(const char *path);

/* The members that every line has. PACKAGE may be NULL, and so is the result without memory. */
cJSON *lines_begin(const char *event, const char *name, const struct package *package);

int lines_append(int fd, const cJSON *line);
