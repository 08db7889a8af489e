/* Variables that release what they hold when they leave scope. */
#pragma once

#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define scoped(release) __attribute__((cleanup(release)))

/* Defines NAME_scoped, which passes a non-null pointer to NAME. */
/* NOLINTBEGIN(bugprone-macro-parentheses): TYPE is a type */
#define DEFINE_SCOPED(type, name)                      \
	static inline void name##_scoped(type **owner) \
	{                                              \
		if (*owner)                            \
			name(*owner);                  \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

#define auto_free scoped(free_scoped)
#define auto_close scoped(close_scoped)
#define auto_fclose scoped(fclose_scoped)

/* Holds MUTEX to the end of the enclosing block. */
#define HOLD(mutex)                                                                 \
	__attribute__((unused)) scoped(unlock_scoped) pthread_mutex_t *const held = \
		lock_scoped(mutex)

/* Catches a caller that forgot the lock. A mutex that another thread holds passes too. */
#define ASSERT_HELD(mutex) assert(pthread_mutex_trylock(mutex) == EBUSY)

/* Hands a pointer to a new owner. */
#define take_ptr(owner)                                \
	({                                             \
		__typeof__(*(owner)) taken = *(owner); \
		*(owner) = NULL;                       \
		taken;                                 \
	})

static inline int take_fd(int *owner)
{
	const int fd = *owner;

	*owner = -EBADF;
	return fd;
}

static inline void free_scoped(void *owner)
{
	free(*(void **)owner);
}

static inline void close_scoped(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

DEFINE_SCOPED(FILE, fclose)

static inline pthread_mutex_t *lock_scoped(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return mutex;
}

static inline void unlock_scoped(pthread_mutex_t *const *mutex)
{
	pthread_mutex_unlock(*mutex);
}
