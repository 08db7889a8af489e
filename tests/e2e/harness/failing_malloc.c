/*
 * A library to preload, which makes allocations fail. The file that $FAILING_MALLOC names holds its
 * plan, and is shared with the test and among processes; see allocations.py.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define SITE_FRAMES 3
#define SITE_SLOTS 65521

struct plan {
	atomic_uint fails_new_sites; /* the first allocation at each call site fails */
	atomic_uint one_in;	     /* if not 0, so does this share of all */
	atomic_uint draws;	     /* starts as the seed */
	atomic_uint failures;
	atomic_bool has_failed[SITE_SLOTS];
};

static struct plan *plan;
static struct dl_find_object program;
static __thread __attribute__((tls_model("initial-exec"))) bool is_deciding;

__attribute__((constructor)) static void start(void)
{
	const int fd = open(getenv("FAILING_MALLOC"), O_RDWR);
	if (fd < 0 || ftruncate(fd, sizeof(*plan)) < 0)
		abort();

	void *shared = mmap(NULL, sizeof(*plan), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (shared == MAP_FAILED || _dl_find_object(_r_debug.r_map->l_ld, &program) < 0)
		abort();
	close(fd);
	unsetenv("LD_PRELOAD"); /* git and fusermount3 are not under test */

	void *frame;
	backtrace(&frame, 1); /* its first call loads the unwinder */
	plan = shared;
}

/*
 * Hashes the innermost calls within the program, so all that one library call allocates is one
 * site. Returns 0 if there are none, as when a sanitizer sets up a thread.
 */
static uint64_t hash_site(void)
{
	void *frames[48];
	const int count = backtrace(frames, sizeof(frames) / sizeof(*frames));
	uint64_t hash = 0;

	for (int i = 0, used = 0; i < count && used < SITE_FRAMES; i++) {
		if (frames[i] < program.dlfo_map_start || frames[i] >= program.dlfo_map_end)
			continue;
		hash = hash * 1000003 + ((char *)frames[i] - (char *)program.dlfo_map_start);
		used++;
	}
	return hash;
}

static uint32_t draw(void)
{
	const uint64_t spread = plan->draws++ * 0x9e3779b97f4a7c15;

	return (spread ^ spread >> 31) * 0xbf58476d1ce4e5b9 >> 32;
}

static bool decide(void)
{
	const unsigned one_in = plan->one_in;

	if (one_in && draw() % one_in == 0)
		return hash_site() != 0;
	if (!plan->fails_new_sites)
		return false;

	const uint64_t site = hash_site();
	return site != 0 && !atomic_exchange(&plan->has_failed[site % SITE_SLOTS], true);
}

static bool must_fail(void)
{
	if (!plan || is_deciding)
		return false;

	is_deciding = true;
	const bool fails = decide();
	is_deciding = false;

	if (fails) {
		plan->failures++;
		errno = ENOMEM;
	}
	return fails;
}

#define WRAP(type, name, parameters, arguments)             \
	type name parameters                                \
	{                                                   \
		static type(*_Atomic next) parameters;      \
                                                            \
		if (!next)                                  \
			next = dlsym(RTLD_NEXT, #name);     \
		return must_fail() ? NULL : next arguments; \
	}

WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, (void *old, size_t size), (old, size))
/* AddressSanitizer has its own of these, which do not call the above. */
WRAP(void *, reallocarray, (void *old, size_t count, size_t size), (old, count, size))
WRAP(char *, strdup, (const char *text), (text))
WRAP(char *, strndup, (const char *text, size_t size), (text, size))
