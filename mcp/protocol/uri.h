/* Between absolute paths and file URIs. */
#pragma once

#include <limits.h>

struct file_uri {
	char text[sizeof("file://") + (sizeof("%00") - 1) * 2 * PATH_MAX];
};

/* The URI of a workspace PATH under ROOT. */
struct file_uri uri_from_path(const char *root, const char *path);

/*
 * The bytes of the path that URI names, which is not tidied. "?" and "#" count as part of it, since
 * the template leaves them as they are in a name. -EINVAL unless URI is of a file on this machine.
 */
int uri_to_path(const char *uri, char ret_path[static PATH_MAX]);
