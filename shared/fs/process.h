#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct capture {
	const char *program; /* a path */
	const char *const *arguments;
	const char *const *environment;
	int folder_fd; /* its working directory; negative for ours */
	int input_fd;  /* its standard input; 0 for none */
	int stream;    /* STDOUT_FILENO or STDERR_FILENO; the other goes nowhere */
	int64_t timeout_ns;
	size_t max_bytes;
};

/*
 * Runs a program to its end and returns the length of what it printed, which is followed by a NUL.
 * Past the time it is killed (-ETIMEDOUT); too much output is -EFBIG.
 * RET_STATUS is that of waitpid.
 */
ssize_t process_capture(const struct capture *capture, char **ret_output, int *ret_status);

/* The same in two steps, with other work between them. A failure to start shows at the finish. */
struct capturing {
	pid_t pid; /* or a negative errno */
	int output_fd;
	int64_t timeout_ns;
	size_t max_bytes;
};
struct capturing process_capture_start(const struct capture *capture);
ssize_t process_capture_finish(const struct capturing *capturing, char **ret_output,
			       int *ret_status);

/*
 * Looks along $PATH, but not in relative folders or under UNTRUSTED, where an agent can write. That
 * may be NULL.
 */
int process_find_program(const char *name, const char *untrusted, char ret_path[static PATH_MAX]);

/* Waits until process PIDFD has ended, or gives -ETIMEDOUT. */
int process_await(int pidfd, int64_t timeout_ns);

int process_open(pid_t pid);

/* The text of /proc/PID/status, where PID may be a thread. -ESRCH if it has gone. */
int process_read_status(pid_t pid, char **ret_text);

/* Whether its main thread has ended, whatever has become of the others. */
bool process_is_zombie(pid_t pid);
