/* Applying the fixes of findings to the bytes that they were found in. */
#pragma once

#include "checks/core/finding.h"

/*
 * Returns how many it applied; of fixes that overlap, only the first. All other bytes stay as they
 * were saved: BOM, encoding and each line's end.
 */
int fix_apply(const struct source_file *file, const struct findings *findings,
	      struct bytes *ret_saved, struct error *error);
