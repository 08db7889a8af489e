/* The functions that run text as SQL, as a shell command or as code. */
#pragma once

#include "checks/security/injection/names.h"

struct injection {
	enum danger danger; /* 0 for none */
	struct full_name callee;
};

/* Whether CALL hands such a function a text that a stranger could have had a part in. */
struct injection sinks_judge(struct flow *flow, TSNode call);
