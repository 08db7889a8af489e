/* Reads and validates the operations of a batch. */
#include "mcp/tools/files/batch/operation.h"

#include "mcp/tools/workspace.h"
#include "shared/text/text.h"

static const struct operation_shape {
	const char *type;
	const char *members[2];
} shapes[OPERATION_TYPES] = {
	[OPERATION_COPY] = { "copy", { "source", "destination" } },
	[OPERATION_MOVE] = { "move", { "source", "destination" } },
	[OPERATION_DELETE] = { "delete", { "source" } },
	[OPERATION_WRITE] = { "write", { "path", "content" } },
	[OPERATION_EDIT] = { "edit", { "path", "edits" } },
	[OPERATION_MKDIR] = { "mkdir", { "path" } },
};

static int refuse_shape(struct call *call, const struct operation_shape *shape)
{
	return call_fail(call, "VALIDATION_ERROR", "correct that operation",
			 "\"%s\" takes %s%s%s, and nothing else", shape->type, shape->members[0],
			 shape->members[1] ? " and " : "", shape->members[1] ?: "");
}

static int read_path(struct call *call, const char *given, char **ret_path)
{
	char path[PATH_MAX];

	const int r = workspace_path_of(call, given, path);
	if (r < 0)
		return r;
	return (*ret_path = strdup(path)) ? 0 : -ENOMEM;
}

/* The arguments stay as they are, since a call that is confirmed reads them again. */
static int read_content(struct batch_operation *operation)
{
	operation->content = strdup(json_string(operation->given, "content"));
	if (!operation->content)
		return -ENOMEM;
	operation->length = json_restore_nuls(operation->content);
	return 0;
}

static int read_operation(struct call *call, struct batch_operation *operation)
{
	const cJSON *given = operation->given;
	const struct operation_shape *shape = shapes;

	while (!text_equal(shape->type, json_string(given, "type")))
		shape++;
	operation->type = (enum operation_type)(shape - shapes);

	/* Models mix the two names up, and no operation has a use for both. */
	const char *path = json_string(given, "source") ?: json_string(given, "path");
	const char *second = shape->members[1];
	if (!path || (second && !json_member(given, second)) ||
	    cJSON_GetArraySize(given) != (second ? 3 : 2))
		return refuse_shape(call, shape);
	if (operation->type == OPERATION_WRITE &&
	    (text_ends_with(path, "/") || text_ends_with(path, "/.")))
		return call_fail(call, "NOT_A_FILE", "end the path with the name of a file",
				 "the path names a directory");

	const char *destination = json_string(given, "destination");
	int r = read_path(call, path, &operation->path);
	if (r == 0 && destination)
		r = read_path(call, destination, &operation->destination);
	return r == 0 && operation->type == OPERATION_WRITE ? read_content(operation) : r;
}

int operations_read(struct call *call, struct batch_operations *operations)
{
	const cJSON *list = json_member(call->arguments, "operations");
	const int count = cJSON_GetArraySize(list);

	if (count == 0)
		return call_fail(call, "VALIDATION_ERROR", "add an operation",
				 "\"operations\" is empty");
	if (count > BATCH_MAX_OPERATIONS)
		return call_fail(call, "BATCH_SIZE_EXCEEDED", "send them in several batches",
				 "a batch may hold %d operations, and this one holds %d",
				 BATCH_MAX_OPERATIONS, count);

	operations->items = calloc((size_t)count, sizeof(*operations->items));
	if (!operations->items)
		return -ENOMEM;

	operations->count = (size_t)count;
	const cJSON *given = list->child;
	for (size_t i = 0; i < operations->count; i++, given = given->next) {
		operations->items[i].given = given;

		const int r = read_operation(call, &operations->items[i]);
		if (r < 0) {
			operation_take_failure(&operations->items[i], call, r);
			return operations_fail(operations, i, call);
		}
	}
	return 0;
}

void operations_release(struct batch_operations *operations)
{
	for (size_t i = 0; i < operations->count; i++) {
		free(operations->items[i].path);
		free(operations->items[i].destination);
		free(operations->items[i].content);
	}
	free(operations->items);
}

void operation_take_failure(struct batch_operation *operation, struct call *call, int error)
{
	if (!*call->failure.code)
		call_fail_errno(call, error, operation->path);
	operation->failure = call->failure;
	call->failure = (struct denial){ 0 };
}

int operations_fail(const struct batch_operations *operations, size_t index, struct call *call)
{
	const struct batch_operation *operation = &operations->items[index];

	call->failure = operation->failure;
	snprintf(call->failure.reason, sizeof(call->failure.reason),
		 "operation %zu of %zu (%s): %s", index + 1, operations->count,
		 shapes[operation->type].type, operation->failure.reason);
	return -EINVAL;
}
