/* The threads that run tool calls, so that a long call holds up neither input nor a short call. */
#pragma once

#include "mcp/tools/call.h"
#include "run/workspace_view.h"

#define POOL_MAX_WORKERS 32
#define POOL_MAX_CALLS 1024	   /* running, queued, waiting or asking */
#define POOL_MAX_BYTES (256 * MIB) /* of their requests */

struct pool;

/* Starts no thread: each is made when a call finds the others busy. VIEW must outlive POOL. */
int pool_new(const struct workspace_view *view, struct pool **ret_pool);

/* Queues a copy of CALL, and holds its request. -EBUSY when a limit is reached. */
int pool_submit(struct pool *pool, const struct call *call);

/* Runs anew the call that asked this question, if one did and has had no answer. */
void pool_answer(struct pool *pool, unsigned question_id, enum consent consent);

/* An ID of NULL stands for every call. */
void pool_cancel(struct pool *pool, const struct rpc_id *id);

/* No more calls or answers come. The descriptor, the pool's own, is readable once all ended. */
int pool_finish(struct pool *pool);

/* Cancels what is left, and waits for it. */
void pool_free(struct pool *pool);
