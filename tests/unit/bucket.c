#include <criterion/criterion.h>

#include "policy/bucket.h"
#include "shared/base/clock.h"

static int take_all(struct bucket *bucket, int64_t now_ns)
{
	int taken = 0;

	for (; bucket_wait_ns(bucket, now_ns) == 0; taken++)
		bucket_take(bucket);
	return taken;
}

Test(bucket, holds_one_period_and_refills_evenly)
{
	struct bucket bucket = bucket_make(60, NS_PER_MINUTE, 0);

	cr_assert_eq(take_all(&bucket, 0), 60);
	cr_assert_eq(bucket_wait_ns(&bucket, 0), NS_PER_SECOND);
	cr_assert_eq(take_all(&bucket, 10 * NS_PER_SECOND), 10);
	cr_assert_eq(take_all(&bucket, 100 * NS_PER_MINUTE), 60);
}

Test(bucket, those_who_take_on_credit_queue_up)
{
	struct bucket bucket = bucket_make(1, NS_PER_SECOND, 0);

	for (int64_t place = 0; place < 5; place++) {
		cr_assert_eq(bucket_wait_ns(&bucket, 0), place * NS_PER_SECOND);
		bucket_take(&bucket);
	}
}
