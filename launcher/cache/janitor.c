#include "launcher/cache/janitor.h"

#include <signal.h>
#include <sys/file.h>
#include <sys/wait.h>

pid_t janitor_start(const struct cache *cache, const struct cache_entry *staged)
{
	struct cache_entry abandoned;
	const pid_t pid = fork();

	if (pid != 0)
		return pid;

	/* Out of reach of Ctrl-C, it waits for the lock that its parent holds. */
	setsid();
	close(staged->fd);
	if (cache_hold(cache, &staged->path, LOCK_EX, &abandoned) == 0)
		cache_release(cache, &abandoned);
	_exit(EXIT_SUCCESS);
}

void janitor_dismiss(const pid_t *janitor)
{
	if (*janitor > 0 && kill(*janitor, SIGKILL) == 0)
		TEMP_FAILURE_RETRY(waitpid(*janitor, NULL, 0));
}
