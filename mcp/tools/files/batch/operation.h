/* The operations of a batch, as they were asked for and as they turn out. */
#pragma once

#include "mcp/tools/call.h"

#define BATCH_MAX_OPERATIONS 1000

enum operation_type {
	OPERATION_COPY,
	OPERATION_MOVE,
	OPERATION_DELETE,
	OPERATION_WRITE,
	OPERATION_EDIT,
	OPERATION_MKDIR,
	OPERATION_TYPES,
};

struct batch_operation {
	const cJSON *given;
	enum operation_type type;
	char *path;	   /* the source, or the only one; a workspace path */
	char *destination; /* NULL but for a copy or move */
	char *content;	   /* of a write, which may hold NULs */
	size_t length;

	/* What the simulation found. */
	int64_t bytes;	 /* that it copies or writes */
	int64_t entries; /* that it copies or deletes */
	int64_t overwrites;

	struct denial failure; /* has no code unless it has failed, or will */
};

struct batch_operations {
	struct batch_operation *items;
	size_t count;
};

/* From the call's arguments, or fails the call. */
int operations_read(struct call *call, struct batch_operations *operations);
void operations_release(struct batch_operations *operations);
#define auto_operations scoped(operations_release)

/* Makes the call's failure, or the bare errno ERROR, the operation's. The call has none then. */
void operation_take_failure(struct batch_operation *operation, struct call *call, int error);

/* Fails the call with the failure of the operation at INDEX. */
int operations_fail(const struct batch_operations *operations, size_t index, struct call *call);

static inline bool operation_has_failed(const struct batch_operation *operation)
{
	return *operation->failure.code;
}
