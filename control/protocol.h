/* The operations of the control protocol. */
#pragma once

/* What the person says to an open of a path in askPaths. */
enum answer {
	ANSWER_PENDING,
	ANSWER_NO,
	ANSWER_ONCE,
	ANSWER_RUN,
};

#define CONTROL_MAX_WAITS 100 /* of one view; a call counts from its first pause to its end */
