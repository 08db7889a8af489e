/* A jail that is run to its end for what it prints. Nothing of that can be trusted. */
#pragma once

#include <stdatomic.h>

#include "jail/jail.h"

struct jail_capture {
	struct jail_outcome outcome;
	char *output; /* followed by a NUL */
	size_t length;
	char complaints[8 * KIB]; /* the end of its standard error, with spaces for NULs */
};

/*
 * The command gets no input. The jail is killed once it has printed over MAX_BYTES (-EFBIG), or
 * CANCELLED, which may be NULL, is set (-ECANCELED). Release RET_CAPTURE whatever the result.
 */
int jail_capture(struct jail_spec *spec, size_t max_bytes, const atomic_bool *cancelled,
		 struct jail_capture *ret_capture, struct error *error);

void jail_capture_release(struct jail_capture *capture);
