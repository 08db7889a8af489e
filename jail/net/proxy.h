/*
 * The one way out of a jail that has its own network namespace: an HTTP proxy, which listens on
 * the jail's loopback and connects from ours.
 *
 *   outside  allowlist_add for each host; proxy_variables into the jail's environment
 *   inside   proxy_listen; pass the descriptor out, and close it
 *   outside  proxy_start; only then let the command begin
 *   outside  proxy_stop, once the jail has ended
 */
#pragma once

#include "jail/net/allowlist.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"

/* Above the ports that the kernel hands out, and none that a development server favours. */
#define PROXY_PORT 61080
#define PROXY_MAX_CONNECTIONS 512
#define PROXY_VARIABLE_COUNT 9

struct proxy;

struct proxy_variable {
	const char *name;
	char value[48];
};

/* The strings are plain ASCII, and last for the call. */
struct proxy_verdict {
	const char *target; /* HOST:PORT */
	const char *rule;   /* NULL when admitted */
	const char *remedy; /* when refused, the value of --allow-net that would admit it */
};

struct proxy_options {
	const struct allowlist *allowlist; /* outlives the proxy */
	/*
	 * Called before each connection is made or refused, from the proxy's threads but one call
	 * at a time. A negative result refuses a host that was admitted.
	 */
	int (*record)(const struct proxy_verdict *verdict, void *context);
	void *context;
};

/* These replace any variables of the same names. */
void proxy_variables(const struct allowlist *allowlist,
		     struct proxy_variable ret_variables[static PROXY_VARIABLE_COUNT]);

/* Inside the jail's network namespace, with loopback up. Returns a close-on-exec socket. */
int proxy_listen(void);

/*
 * Takes LISTENER over, even when it fails. Each allowed loopback port (localhost:5432) is also
 * opened on the jail's loopback, and leads to ours.
 */
int proxy_start(int listener, const struct proxy_options *options, struct proxy **ret_proxy,
		struct error *error);

/* A new TCP socket in the network namespace that the proxy listens in. */
int proxy_socket_inside(const struct proxy *proxy, int family);

/* Cuts every connection and frees the proxy. RECORD is not called after it returns. */
void proxy_stop(struct proxy *proxy);

DEFINE_SCOPED(struct proxy, proxy_stop)
#define auto_proxy scoped(proxy_stop_scoped)
