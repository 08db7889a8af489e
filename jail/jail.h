/*
 * A command that can reach only what its spec gives it.
 *
 *   caller ── bubblewrap ──┤ init (pid 1) ── command
 *
 * bubblewrap makes the namespaces and the tree. The init is this very program, started anew: it
 * applies the limits and the system-call filter, and stands in for the caller as the command's
 * parent. When it ends, or the caller does, the kernel kills everything else in the jail.
 */
#pragma once

#include <signal.h>
#include <stdatomic.h>

#include "jail/environment.h"
#include "jail/limits.h"
#include "jail/net/proxy.h"
#include "jail/tree/layout.h"
#include "jail/view_namespace.h"
#include "shared/state/mounts.h"

/* Inside, this holds the sockets of views, and a bin folder with wardfs itself. */
#define JAIL_OWN_FOLDER VIEW_SOCKETS_IN_JAIL

/* A scratch folder in here is for XDG_RUNTIME_DIR, and so is closed to others. */
#define JAIL_RUNTIME_FOLDERS "/run/user"

enum jail_network {
	JAIL_NETWORK_NONE,
	JAIL_NETWORK_PROXY,
	JAIL_NETWORK_HOST,
};

struct jail_spec {
	char *const *command; /* ends with NULL; found along the jail's PATH */
	const char *folder;   /* where it starts */
	int stdio[3];
	struct layout layout;
	const struct workspace_overlay
		*overlay; /* to mount over the workspace first; may be NULL */
	struct environment environment;
	struct limits limits;
	enum jail_network network;
	struct proxy_options proxy;
	bool steers_node;     /* to the proxy, if there is one, by way of NODE_OPTIONS */
	bool shares_terminal; /* for a jail that is run as a job; see job.h */
	bool is_alone;	      /* the command may start threads, but no process */
};

/* Starts a spec with the system's folders, no variables, no network, no limits and our stdio. */
void jail_spec_init(struct jail_spec *spec);
void jail_spec_release(struct jail_spec *spec);

/* The exit codes of a command that never ran, as shells have them. */
enum {
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND = 127,
};

struct jail_outcome {
	int status; /* as from waitpid */
	bool timed_out;
};

struct jail;

/*
 * Returns once the jail is set up, so that the sources of its mounts may go. The command has not
 * begun. SPEC must outlive the jail, and so must the calling thread.
 */
int jail_open(struct jail_spec *spec, struct jail **ret_jail, struct error *error);

/* Lets the command begin. */
int jail_begin(struct jail *jail);

/* Signals the command's process group. */
int jail_signal(struct jail *jail, int signal);

/* Does what the time limit would: SIGTERM for every process, and SIGKILL two seconds later. */
int jail_terminate(struct jail *jail);

/* For poll, with no events: it hangs up once jail_wait has no more to wait for. */
int jail_hangup_fd(const struct jail *jail);

/* A new TCP socket of the jail's own network, which must be JAIL_NETWORK_PROXY. Any thread. */
int jail_socket(const struct jail *jail, int family);

/* Waits until the command has ended, and with it every other process of the jail. */
void jail_wait(struct jail *jail, struct jail_outcome *ret_outcome);

/* Which limits apply, and by what means, on one line; empty when there are none. */
const char *jail_describe_limits(const struct jail *jail);

/* Kills what is left, and frees the jail. */
void jail_close(struct jail *jail);
DEFINE_SCOPED(struct jail, jail_close)
#define auto_jail scoped(jail_close_scoped)

/*
 * Opens /dev/null for each standard stream that is closed, or the next file to be opened would take
 * its place in a jail. Call it at start-up.
 */
void jail_fill_standard_streams(void);

/* Whether this process runs in a jail. */
bool jail_encloses_us(void);

/* Fails in a jail that cannot hold another. */
int jail_check_nesting(struct error *error);

/*
 * In a jail that root started, wardfs is on the PATH as bwrap too. If it was started under that
 * name, this says why jails cannot nest there, and exits.
 */
void jail_refuse_if_bubblewrap(char *const *argv);

/*
 * Call it first in main. It does not return if this process was started as a jail's init, or by
 * view_namespace_open.
 */
void jail_enter_if_init(char *const *argv);

/* What a jail printed and how it ended. Nothing of that can be trusted. */
struct jail_capture {
	struct jail_outcome outcome;
	char *output; /* followed by a NUL */
	size_t length;
	char complaints[8 * KIB]; /* the end of its standard error, with spaces for NULs */
};

/*
 * The command gets no input. The jail is killed once it has printed over MAX_BYTES (-EFBIG), or
 * CANCELLED, which may be NULL, is set (-ECANCELED). Release RET_CAPTURE whatever the result.
 */
int jail_capture(struct jail_spec *spec, size_t max_bytes, const atomic_bool *cancelled,
		 struct jail_capture *ret_capture, struct error *error);

void jail_capture_release(struct jail_capture *capture);
