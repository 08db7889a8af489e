/* The life of a call: admitted by the guard, checked, run, recorded, and only then answered. */
#pragma once

#include "mcp/call.h"

/* Runs CALL on this thread. CALL->control is a negative errno if the guard was not reached. */
void runner_run(struct call *call);
