/* Unpacking a zip or a tar.gz that may be hostile. */
#pragma once

#include <stdint.h>

#include "launcher/observer.h"
#include "shared/base/error.h"

/* Files are read-only, and executable since a zip that was made on Windows cannot say which are. */
#define UNPACKED_FILE_MODE 0555

struct unpack_request {
	int archive_fd;
	int folder_fd; /* empty; after a failure, it is the caller's to remove */
	int64_t max_bytes;
	int64_t max_files;
	const struct observer *observer;
};

/* Makes only files and folders. FAILURE_REFUSED for an archive that holds anything else. */
int archive_unpack(const struct unpack_request *unpacking, struct error *error);

/* Loads libarchive, which otherwise happens on first use. */
int archive_load_library(struct error *error);
