#include "shared/base/thread.h"

#include <sched.h>
#include <signal.h>

#include "shared/base/macros.h"

int thread_start_masked(pthread_t *ret_thread, thread_work *work, void *context)
{
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	const int r = -pthread_create(ret_thread, NULL, work, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return r;
}

size_t thread_count_for(size_t wanted)
{
	cpu_set_t cores;

	if (wanted <= 1 || sched_getaffinity(0, sizeof(cores), &cores) < 0)
		return 1;
	return MIN(wanted, (size_t)CPU_COUNT(&cores));
}

void thread_share(size_t wanted, thread_work *work, void *context)
{
	const size_t count = thread_count_for(MIN(wanted, THREAD_MAX_SHARERS));
	pthread_t others[THREAD_MAX_SHARERS - 1];
	size_t started = 0;

	while (started + 1 < count && pthread_create(&others[started], NULL, work, context) == 0)
		started++;
	work(context);
	while (started > 0)
		pthread_join(others[--started], NULL);
}
