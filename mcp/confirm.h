/*
 * requireConfirmation. Before it changes anything, a handler lists what the call would delete or
 * overwrite, and calls confirm:
 *
 *	auto_losses struct losses losses = { 0 };
 *	losses_add(&losses, LOSS_DELETE, path, status.st_size);
 *	...
 *	const int r = confirm(call, &losses);
 *	if (r < 0)
 *		return r;
 *
 * Nothing waits there. The handler returns, and once the answer is yes it runs again from its
 * start, so what was agreed to is compared with what would be lost by then. The tool's schema needs
 * a string "confirmationToken", for the clients that cannot ask their user.
 */
#pragma once

#include "mcp/call.h"
#include "mcp/confirm/losses.h"

/* 0 if the call may go on: nothing is lost, the setting is off, or just this was agreed to. */
int confirm(struct call *call, const struct losses *losses);

/* The rest is the runner's. */

/* Takes in the answer or token that the call brings. Fails the call if the answer was no. */
int confirm_resume(struct call *call);

/* Sends the question that confirm left. True if the call is to run again once that is answered. */
bool confirm_ask(struct call *call);

/* Tells the client to drop a question that is still open. */
void confirm_withdraw(struct call *call);
