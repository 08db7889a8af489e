/* A token bucket that holds one period's worth. It takes the time as an argument. */
#pragma once

#include <stdint.h>

struct bucket {
	double capacity;
	double tokens; /* negative while takers are still waiting for theirs */
	double ns_per_token;
	int64_t filled_ns;
};

struct bucket bucket_make(int64_t tokens, int64_t period_ns, int64_t now_ns);

/* How long a taker would have to wait now; 0 when a token is there. */
int64_t bucket_wait_ns(struct bucket *bucket, int64_t now_ns);

/* Takes a token, on credit if there is none. */
void bucket_take(struct bucket *bucket);
