/*
 * A library that is loaded on first use, since linking it and all that it needs would slow every
 * command's start. FUNCTIONS(each) lists the functions by their full names, and they are called as
 * members of NAME, after library_load(&NAME_library).
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "shared/base/error.h"

struct library {
	const char *file;
	const char *const *names; /* ends with NULL */
	void *functions;	  /* a struct with a pointer for each name */
	bool (*start)(void);	  /* run once; may be NULL */
	pthread_mutex_t lock;
	bool is_ready; /* guarded by lock */
};

#define LIBRARY_POINTER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
#define LIBRARY_NAME(name) #name,

#define DEFINE_LIBRARY(name, soname, FUNCTIONS, starter)                        \
	static struct {                                                         \
		FUNCTIONS(LIBRARY_POINTER)                                      \
	} name; /* NOLINT(bugprone-macro-parentheses) */                        \
	static struct library name##_library = {                                \
		.file = (soname),                                               \
		.names = (const char *const[]){ FUNCTIONS(LIBRARY_NAME) NULL }, \
		.functions = &(name),                                           \
		.start = (starter),                                             \
		.lock = PTHREAD_MUTEX_INITIALIZER,                              \
	}

/* -ENOPKG if it is not installed. */
int library_load(struct library *library, struct error *error);
