/* Takes a call to the guard, which has the team's store and applies its rules. */
#pragma once

#include "mcp/call.h"

/* A tool's whole handler: the action of its name, with its arguments. */
int relay(struct call *call);

/* Its first half. RET_RESULT gets JSON text, unless the call now waits. */
int relay_for_result(struct call *call, char **ret_result);
