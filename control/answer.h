#pragma once

/* What the person says to an open of a path in askPaths. */
enum answer {
	ANSWER_PENDING,
	ANSWER_NO,
	ANSWER_ONCE,
	ANSWER_RUN,
};
