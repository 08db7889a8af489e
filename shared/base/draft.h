/* A draft holds a file's next content, beside that file, until it is renamed over it. */
#pragma once

#include <stdbool.h>

struct draft_name {
	char text[sizeof("wardfs-0123456789abcdef.draft")];
};

struct draft_name draft_name_new(void);

/* Whether the last component of PATH is a draft's name. Reports of changes leave those out. */
bool draft_is_path(const char *path);
