/* Files of whose changes the client is notified. All of it is guarded by the hub's lock. */
#pragma once

#include "mcp/protocol/rpc.h"
#include "mcp/watch/hub.h"

#define SUBSCRIPTIONS_MAX 1000

struct subscriptions {
	struct watch_hub *hub;
	struct rpc_output *output;
	LIST_HEAD(, subscription) all;
	size_t count;
	atomic_bool has_listened; /* needs no lock */
};

/* The hub must have been released. */
void subscriptions_release(struct subscriptions *subscriptions);

struct subscription_plan {
	const char *uri;
	const char *path;
	const char *target;	     /* where PATH leads */
	const struct rpc_id *listen; /* the stateless request that it belongs to, or NULL */
};

/* To subscribe twice is the same as once. -EDQUOT past the limit. Needs the lock. */
int subscriptions_add(struct subscriptions *subscriptions, const struct subscription_plan *plan);

/* Ends those of LISTEN, which may be NULL, to URI or, if that is NULL, to any. Needs the lock. */
void subscriptions_remove(struct subscriptions *subscriptions, const struct rpc_id *listen,
			  const char *uri);

/* Ends those of a request, if it has any. */
void subscriptions_cancel(struct subscriptions *subscriptions, const struct rpc_id *request);

/* The parameters with which every notification to LISTEN starts. NULL when out of memory. */
cJSON *subscription_params(const struct rpc_id *listen);
