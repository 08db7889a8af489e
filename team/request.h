/* What an agent asks of the team, and what it gets. Nothing in a request is trusted. */
#pragma once

#include <stdint.h>

#include "policy/denial.h"
#include "shared/json/json.h"

enum team_patience {
	TEAM_WILL_NOT_WAIT,
	TEAM_WILL_WAIT,
	TEAM_HAS_WAITED, /* and its time is up */
};

struct team_request {
	const char *action;	/* the name of its tool */
	const cJSON *arguments; /* the tool's; those that are kept verbatim come as JSON text */
	const char *body; /* the one that may be large: payload, context or content; or NULL */
	enum team_patience patience;
	int64_t waited_ms;
};

/* Has a failure, a wake-up descriptor or a result. */
struct team_answer {
	struct denial failure; /* if it has a code */
	int wakeup_fd;	       /* becomes readable when it is worth asking again */
	char *result;	       /* JSON text */
	int64_t receipt;       /* not 0 if the result holds messages: see team_settle */
};

#define TEAM_NO_ANSWER ((struct team_answer){ .wakeup_fd = -EBADF })

void team_answer_clear(struct team_answer *answer);
#define auto_team_answer scoped(team_answer_clear)

/* Words a failure, and returns -EINVAL. */
int team_fail(struct denial *ret_failure, const char *code, const char *remedy, const char *format,
	      ...) PRINTF_LIKE(4, 5);

/* Whether each value has a form and size that its name allows. -EINVAL with RET_FAILURE. */
int team_check_request(const struct team_request *request, struct denial *ret_failure);

/* The same for one identifier. WHAT names it in the failure. */
int team_check_id(const char *what, const char *id, struct denial *ret_failure);

/* How each of the team's tools that lists something says where its list stands. */
struct team_page {
	int offset;
	int limit;
	int count;
	bool has_more;
};

/* Adds "count" and "pagination" to RESULT. */
int team_page_describe(const struct team_page *page, cJSON *result);
