/* Naming the process and the tool call behind a request, and remembering refusals. */
#include "fuse/core/callers.h"

#include <fcntl.h>
#include <signal.h>

#include "shared/base/clock.h"
#include "shared/base/error.h"
#include "shared/fs/folder.h"
#include "shared/fs/process.h"
#include "shared/text/text.h"

/* Bounds how long a reused thread id can be taken for its predecessor. */
#define THREAD_LIFETIME_NS NS_PER_SECOND

static int open_proc(pid_t pid, const char *file)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);
	return checked(open(path, O_RDONLY | O_CLOEXEC));
}

/* The last number on the line that begins with LABEL. */
static int status_field(pid_t thread, const char *label, int base, unsigned long long *ret_value)
{
	auto_free char *status = NULL;

	const int r = process_read_status(thread, &status);
	if (r < 0)
		return r;

	char *field = strstr(status, label);
	if (!field)
		return -ENODATA;
	*strchrnul(field + 1, '\n') = '\0';
	*ret_value = strtoull(strrchr(field, '\t') ?: "", NULL, base);
	return 0;
}

static void forget_thread(struct known_thread *known)
{
	if (known->thread)
		close(known->name_fd);
	known->thread = 0;
}

static bool learn_thread(struct known_thread *known, pid_t thread, int64_t now_ns)
{
	unsigned long long pid;

	forget_thread(known);
	if (status_field(thread, "\nTgid:", 10, &pid) < 0)
		return false;

	const int name_fd = open_proc((pid_t)pid, "comm");
	if (name_fd < 0)
		return false;

	*known = (struct known_thread){ thread, (pid_t)pid, name_fd, now_ns + THREAD_LIFETIME_NS };
	return true;
}

static bool read_caller(const struct known_thread *known, struct caller *ret_caller)
{
	const ssize_t length =
		pread(known->name_fd, ret_caller->program, sizeof(ret_caller->program), 0);
	if (length <= 0)
		return false;

	ret_caller->program[length - 1] = '\0';
	ret_caller->pid = known->pid;
	return true;
}

void callers_identify(struct callers *callers, pid_t thread, int64_t now_ns,
		      struct caller *ret_caller)
{
	struct known_thread *known = &callers->threads[(unsigned)thread % CALLERS_CACHED];

	*ret_caller = (struct caller){ 0 };
	if (thread <= 0)
		return;
	if (known->thread == thread && now_ns < known->expires_ns && read_caller(known, ret_caller))
		return;
	if (learn_thread(known, thread, now_ns))
		read_caller(known, ret_caller);
}

void callers_release(struct callers *callers)
{
	for (size_t i = 0; i < CALLERS_CACHED; i++)
		forget_thread(&callers->threads[i]);
}

pid_t caller_find_thread(pid_t pid, pid_t own_id)
{
	auto_listing struct listing threads = { 0 };
	auto_close const int fd = open_proc(pid, "task");
	unsigned long long innermost;

	listing_read(fd, "", &threads);
	for (int i = threads.count - 1; i >= 0; i--) {
		const pid_t thread = (pid_t)strtol(threads.entries[i]->d_name, NULL, 10);

		if (status_field(thread, "\nNSpid:", 10, &innermost) == 0 &&
		    (pid_t)innermost == own_id)
			return thread;
	}
	return -ESRCH;
}

bool caller_is_dying(pid_t thread)
{
	unsigned long long pending;

	/* The kernel turns any fatal signal into SIGKILL for each thread. */
	return status_field(thread, "\nSigPnd:", 16, &pending) < 0 ||
	       (pending & (1ULL << (SIGKILL - 1)));
}

void calls_release(struct calls *calls)
{
	path_map_clear(&calls->tallies);
}

struct guard_call *calls_find(const struct calls *calls, pid_t thread)
{
	struct guard_call *call;

	LIST_FOREACH(call, &calls->running, in_calls)
		if (call->thread == thread)
			return call;
	return NULL;
}

void calls_note_refusal(struct calls *calls, const char *path, const char *path2, const char *op,
			const struct refusal *refusal, int64_t now_ns)
{
	struct past_refusal *past = &calls->refusals[calls->refusal_count++ % REFUSALS_KEPT];

	text_copy(past->path, sizeof(past->path), path);
	text_copy(past->path2, sizeof(past->path2), path2 ?: path);
	past->op = op;
	past->time_ns = now_ns;
	past->refusal = *refusal;

	/* The remedy is about the path that is protected. */
	if (refusal->relation == RELATION_PLANTS || refusal->relation == RELATION_WEAKENS)
		path = refusal->other;
	else if (refusal->relation == RELATION_KEY && path2)
		path = path2;

	struct refusal_tally *tally = calls->tallies.count < PATHS_TALLIED
					      ? path_map_put(&calls->tallies, path, sizeof(*tally))
					      : path_map_get(&calls->tallies, path);
	if (tally)
		tally->refusal = *refusal;
}

const struct past_refusal *calls_latest_refusal(const struct calls *calls, const char *path)
{
	for (uint64_t age = 1; age <= MIN(calls->refusal_count, REFUSALS_KEPT); age++) {
		const struct past_refusal *past =
			&calls->refusals[(calls->refusal_count - age) % REFUSALS_KEPT];

		if (text_equal(past->path, path) || text_equal(past->path2, path))
			return past;
	}
	return NULL;
}
