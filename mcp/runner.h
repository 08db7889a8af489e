/* The life of a call: admitted by the guard, checked, run, recorded, and only then answered. */
#pragma once

#include "mcp/call.h"

/*
 * Runs CALL on this thread. CALL->control is a negative errno if the guard was not reached. Returns
 * true if it has asked the user instead of replying, and is to be run again after the answer.
 */
bool runner_run(struct call *call);
