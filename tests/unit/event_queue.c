#include "fuse/core/event_queue.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>

static struct event_queue queue;
static struct node folder = { .folder = &(struct node_folder){ .watch = 1 } };

static void set_up(void)
{
	event_queue_enable(&queue, -EBADF);
}

static void tear_down(void)
{
	event_queue_release(&queue);
}

TestSuite(event_queue, .init = set_up, .fini = tear_down);

Test(event_queue, each_own_change_cancels_one_event_of_its_round)
{
	event_queue_count_own(&queue, &folder, "a");
	event_queue_count_own(&queue, &folder, "b");

	cr_assert(event_queue_take_own(&queue, &folder, "a"));
	cr_assert_not(event_queue_take_own(&queue, &folder, "a"));
	event_queue_end_round(&queue);
	cr_assert_not(event_queue_take_own(&queue, &folder, "b"));
}

Test(event_queue, a_full_queue_merges_known_names_and_gives_the_rest_to_their_folder)
{
	char name[16];

	cr_redirect_stderr();
	for (int i = 0; i < MAX_QUEUED_EVENTS + 100; i++) {
		snprintf(name, sizeof(name), "%d", i);
		event_queue_add(&queue, &folder, name, IN_CREATE, 0);
	}
	event_queue_add(&queue, &folder, "0", IN_MODIFY, 0);

	cr_assert_eq(queue.by_name.count, MAX_QUEUED_EVENTS + 1);
	cr_assert(event_queue_has(&queue, &folder, ""));
	cr_assert(event_queue_begin(&queue, 0));
	cr_assert_str_eq(queue.current.name, "0");
	cr_assert_eq(queue.current.mask, IN_CREATE | IN_MODIFY);
}
