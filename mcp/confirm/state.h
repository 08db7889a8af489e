/* How far a call has come in being confirmed. */
#pragma once

#include "mcp/confirm/elicitation.h"
#include "mcp/confirm/tokens.h"

struct confirmation {
	struct tokens *tokens;
	bool can_elicit;

	struct proposal proposal;
	bool is_agreed;
	char *question; /* left by confirm, for confirm_ask */

	/* In the handshake era. The thread that reads the input looks at one and sets the other. */
	atomic_uint question_id; /* 0 unless a question is out, or its answer not yet taken in */
	_Atomic enum consent consent;
};
