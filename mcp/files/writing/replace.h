/*
 * Gives a file new content in one step: readers see the old or the new, and a failure leaves the
 * old. The mode and extended attributes are kept, and the owner where that is permitted. Other hard
 * links keep the old content.
 */
#pragma once

#include "mcp/checks/on_write.h"
#include "mcp/files/writing/hold.h"

/*
 * Creates or replaces what PATH leads to, or fails the call. The last two may be NULL. FORMER is
 * for on_write_report.
 */
int replace_file(struct call *call, const char *path, const char *bytes, size_t length,
		 const char *expected_checksum, struct former *former);

/* The same as the last step of work on a held file, whose result this should be. */
int replace_held_file(struct call *call, const struct held_file *file, const char *bytes,
		      size_t length);
