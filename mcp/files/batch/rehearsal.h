/*
 * Plays a batch through on a sketch, changing nothing. That finds the operations that will fail,
 * what would be lost, and how much there is to do. An operation is checked whole before it changes
 * the sketch, so one that fails leaves no trace there.
 */
#pragma once

#include "mcp/confirm/losses.h"
#include "mcp/files/batch/operation.h"
#include "mcp/files/batch/sketch.h"

/* Fills in each operation, and LOSSES. Fails the call only over what is about the whole batch. */
int rehearse(struct call *call, const struct operations *operations, struct losses *losses);

/* The rest is for the rehearsal's own files, whose functions fail the call. */

struct edited;

struct rehearsal {
	struct call *call;
	struct sketch sketch;
	struct losses *losses;
	struct edited *edited; /* the contents that edits have made */
	struct operation *operation;
};

int rehearsal_find(struct rehearsal *rehearsal, const char *path, bool follow,
		   struct spot *ret_spot);

/* rehearsal_trees.c */
int rehearse_copy(struct rehearsal *rehearsal);
int rehearse_move(struct rehearsal *rehearsal);
int rehearse_delete(struct rehearsal *rehearsal);
