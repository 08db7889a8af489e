#pragma once

#include "mcp/files/batch/operation.h"

/* Adds the status, and a result for each operation, to the call's content. */
int report_operations(struct call *call, const struct operations *operations);
