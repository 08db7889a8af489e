#include "mcp/files/batch/rehearsal.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "mcp/files/batch/foresight.h"
#include "mcp/files/editing/edits.h"
#include "mcp/files/writing/paths.h"
#include "mcp/workspace.h"
#include "shared/fs/file.h"
#include "shared/text/text.h"

struct edited {
	struct edited *next;
	char *text;
};

static void rehearsal_release(struct rehearsal *rehearsal)
{
	sketch_release(&rehearsal->sketch);
	for (struct edited *edited = rehearsal->edited, *next; edited; edited = next) {
		next = edited->next;
		free(edited->text);
		free(edited);
	}
}

int rehearsal_find(struct rehearsal *rehearsal, const char *path, bool follow,
		   struct spot *ret_spot)
{
	const int r = sketch_find(&rehearsal->sketch, path, follow, ret_spot);

	return r < 0 ? call_fail_errno(rehearsal->call, r, path) : 0;
}

static int check_writable(struct call *call, const struct spot *spot, int64_t size)
{
	const struct entry *entry = spot->entry;

	if (entry && !S_ISREG(entry->mode))
		return call_fail_errno(call, S_ISDIR(entry->mode) ? -EISDIR : -ENXIO, spot->path);

	const int r = foresee_parents(call, spot)
			      ?: foresee_creation(call, spot->path,
						  &(struct entry){ .mode = S_IFREG, .size = size });
	return r == 0 && entry && entry->is_locked ? call_fail_errno(call, -EACCES, spot->path) : r;
}

static int put_text(struct rehearsal *rehearsal, struct spot *spot, const char *text, size_t length)
{
	int r = 0;

	if (spot->entry)
		rehearsal->operation->overwrites = rehearsal->operation->type == OPERATION_WRITE;
	else
		r = sketch_new(&rehearsal->sketch, S_IFREG, &spot->entry)
			    ?: sketch_put(&rehearsal->sketch, spot, spot->entry);
	if (r != 0)
		return r;

	spot->entry->text = text;
	spot->entry->size = spot->entry->data_bytes = rehearsal->operation->bytes = (int64_t)length;
	return 0;
}

static int rehearse_write(struct rehearsal *rehearsal)
{
	const struct operation *operation = rehearsal->operation;
	struct spot spot;

	const int r = rehearsal_find(rehearsal, operation->path, true, &spot)
			      ?: check_writable(rehearsal->call, &spot, (int64_t)operation->length);
	return r ?: put_text(rehearsal, &spot, operation->content, operation->length);
}

static int open_content(struct call *call, const struct entry *entry)
{
	struct stat status;

	if (!entry->text)
		return workspace_open_file(call, entry->real_path, &status);

	auto_close int fd = checked(memfd_create("batch", MFD_CLOEXEC));
	const int r = MIN(fd, 0) ?: file_write_all(fd, entry->text, (size_t)entry->size);
	return r ?: checked((int)lseek(fd, 0, SEEK_SET)) ?: take_fd(&fd);
}

static int rehearse_edit(struct rehearsal *rehearsal)
{
	const struct operation *operation = rehearsal->operation;
	struct call *call = rehearsal->call;
	auto_document struct document document = { 0 };
	struct spot spot;

	int r = rehearsal_find(rehearsal, operation->path, true, &spot);
	if (r < 0 || !spot.entry)
		return r ?: -ENOENT;

	auto_close const int fd = check_writable(call, &spot, 0) ?: open_content(call, spot.entry);
	r = MIN(fd, 0) ?: edits_load(call, spot.path, fd, NULL, &document);
	r = r ?: edits_apply(call, json_member(operation->given, "edits"), &document);
	r = r ?: check_writable(call, &spot, (int64_t)document.raw.length);
	if (r < 0)
		return r;

	struct edited *edited = malloc(sizeof(*edited));
	if (!edited)
		return -ENOMEM;
	*edited = (struct edited){ rehearsal->edited, take_ptr(&document.raw.bytes) };
	rehearsal->edited = edited;
	return put_text(rehearsal, &spot, edited->text, document.raw.length);
}

static int rehearse_mkdir(struct rehearsal *rehearsal)
{
	const char *path = rehearsal->operation->path;
	struct call *call = rehearsal->call;
	struct entry *folder;
	struct spot spot;

	int r = rehearsal_find(rehearsal, path, true, &spot);
	if (r < 0 || entry_is_folder(spot.entry))
		return r;

	/* The name is also taken by a link that leads nowhere. */
	r = rehearsal_find(rehearsal, path, false, &spot);
	if (r == 0 && spot.entry)
		r = paths_fail_creation(call, -EEXIST, path);
	if (r == 0)
		r = foresee_parents(call, &spot)
			    ?: sketch_new(&rehearsal->sketch, S_IFDIR, &folder);
	if (r != 0)
		return r;
	return foresee_creation(call, spot.path, folder)
		       ?: sketch_put(&rehearsal->sketch, &spot, folder);
}

static int refuse_size(struct call *call, int64_t bytes)
{
	const struct config *config = call->config;
	struct denial denial = {
		.code = "BATCH_SIZE_EXCEEDED",
		.rule = "maxBatchSize",
		.remedy = "send the operations in several batches, or raise maxBatchSize",
	};

	text_copy(denial.source, sizeof(denial.source), config->sources[SETTING_MAX_BATCH_SIZE]);
	snprintf(denial.reason, sizeof(denial.reason),
		 "the batch would copy and write %" PRId64
		 " bytes or more, and maxBatchSize is %" PRId64,
		 bytes, config->max_batch_bytes);
	return call_deny(call, &denial, NULL);
}

int rehearse(struct call *call, const struct operations *operations, struct losses *losses)
{
	static int (*const parts[OPERATION_TYPES])(struct rehearsal * rehearsal) = {
		[OPERATION_COPY] = rehearse_copy,     [OPERATION_MOVE] = rehearse_move,
		[OPERATION_DELETE] = rehearse_delete, [OPERATION_WRITE] = rehearse_write,
		[OPERATION_EDIT] = rehearse_edit,     [OPERATION_MKDIR] = rehearse_mkdir,
	};
	scoped(rehearsal_release) struct rehearsal rehearsal = { .call = call, .losses = losses };
	int64_t bytes = 0;

	int r = sketch_start(&rehearsal.sketch, call);
	if (r < 0)
		return r;

	for (size_t i = 0; i < operations->count; i++) {
		struct operation *operation = rehearsal.operation = &operations->items[i];

		r = parts[operation->type](&rehearsal);
		if (call->cancelled || r == -ENOMEM)
			return call->cancelled ? -ECANCELED : r;
		if (r == -E2BIG)
			return call_fail(call, "BATCH_SIZE_EXCEEDED",
					 "split the work by subdirectory",
					 "the batch is about more than %d files and directories",
					 SKETCH_MAX_ENTRIES);
		if (r < 0)
			operation_take_failure(operation, call, r);
		else if ((bytes += operation->bytes) > call->config->max_batch_bytes)
			return refuse_size(call, bytes);
	}
	return 0;
}
