/* The life of a call: admitted by the guard, checked, run, recorded, and only then answered. */
#pragma once

#include "mcp/call.h"

enum run_outcome {
	RUN_SUCCEEDED,
	RUN_FAILED,
	RUN_DROPPED, /* it was cancelled, and gets no reply */
	RUN_ASKED,   /* it is to be run again after the user's answer */
	RUN_WAITS,   /* or when its wait is over */
};

/* Runs CALL on this thread. CALL->control is a negative errno if the guard was not reached. */
enum run_outcome runner_run(struct call *call);
