/*
 * Simulates a batch on a model of the workspace, changing nothing. That finds the operations that
 * will fail, what would be lost, and how much there is to do. An operation is checked whole before
 * it changes the model, so one that fails leaves no trace there.
 */
#pragma once

#include "mcp/tools/confirm.h"
#include "mcp/tools/files/batch/model.h"
#include "mcp/tools/files/batch/operation.h"

/* Fills in each operation, and LOSSES. Fails the call only over what is about the whole batch. */
int batch_simulate(struct call *call, const struct batch_operations *operations,
		   struct losses *losses);
