/*
 * The argument expectedChecksum: a file's SHA-256, or its first digits. Each function does nothing
 * when EXPECTED is NULL.
 */
#pragma once

#include "mcp/call.h"

#define EXPECTED_ARGUMENT "expectedChecksum"

/* Both fail the call unless the content is the one that is expected. */
int expected_check_bytes(struct call *call, const char *path, const char *bytes, size_t length,
			 const char *expected);
int expected_check_file(struct call *call, const char *path, const char *expected);

/* Adds the block that tells what to expect next time. */
int expected_report(struct call *call, const char *bytes, size_t length, const char *expected);
