/* A file's checksum, for the checksum tools and for expectedChecksum. */
#pragma once

#include "mcp/tools/parallel.h"
#include "shared/text/digest.h"

/*
 * The checksum of what PATH leads to, in lower case; or fails the call, as it does if the file
 * changed while it was read. Without a METER, progress is the call's own.
 */
int checksum_file(struct call *call, const char *path, const char *algorithm,
		  struct progress_meter *meter, char ret_hex[static DIGEST_HEX_SIZE]);
