#include "policy/bucket.h"

#include <math.h>

struct bucket bucket_make(int64_t tokens, int64_t period_ns, int64_t now_ns)
{
	return (struct bucket){
		.capacity = (double)tokens,
		.tokens = (double)tokens,
		.ns_per_token = (double)period_ns / (double)tokens,
		.filled_ns = now_ns,
	};
}

int64_t bucket_wait_ns(struct bucket *bucket, int64_t now_ns)
{
	if (now_ns > bucket->filled_ns) {
		const double earned = (double)(now_ns - bucket->filled_ns) / bucket->ns_per_token;

		bucket->tokens = fmin(bucket->capacity, bucket->tokens + earned);
		bucket->filled_ns = now_ns;
	}
	return bucket->tokens >= 1 ? 0 : (int64_t)ceil((1 - bucket->tokens) * bucket->ns_per_token);
}

void bucket_take(struct bucket *bucket)
{
	bucket->tokens--;
}
