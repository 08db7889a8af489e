#include "cli/check/work.h"
#include "control/client.h"
#include "mcp/tools/replace.h"
#include "shared/fs/file.h"
#include "shared/text/text.h"

#define CALL_NAME "check"

struct fixing {
	struct checks *checks;
	int count;
};

/* It is read again, since it may have changed since the check. */
static int fix_held_file(struct call *call, const struct held_file *file, void *context)
{
	struct fixing *fixing = context;
	auto_bytes struct bytes fixed = { 0 };
	auto_free char *bytes = NULL;
	struct error error;

	const ssize_t length = held_file_exists(file)
				       ? file_read_all(file->fd, SOURCE_MAX_BYTES, &bytes)
				       : -ENOENT;
	if (length < 0)
		return (int)length;

	const struct check_request request = { .path = file->path,
					       .bytes = bytes,
					       .length = (size_t)length };
	fixing->count = checks_fix(fixing->checks, &request, &fixed, &error);
	if (fixing->count < 0)
		return call_fail(call, "FIX_FAILED", "edit the file yourself", "%s", error.message);
	return fixed.data ? replace_held_file(call, file, fixed.data, fixed.length) : 0;
}

static int fix_file(const struct work *work, struct checked_file *file)
{
	const struct access *access = work->access;
	struct fixing fixing = { work->checks, 0 };
	scoped(call_clear) struct call call = { .config = access->config,
						.view = &access->view,
						.root_fd = access->view.root_fd,
						.control = access->control };
	char reason[sizeof(struct error) + 32];

	const int r = hold_file(&call, file->path, HOLD_TO_REVISE, fix_held_file, &fixing);
	if (r == 0) {
		file->fixed_count = (size_t)fixing.count;
		file->state = FILE_WAITING;
		return 0;
	}
	snprintf(reason, sizeof(reason), "it was not fixed: %s", call.failure.reason);
	file->fix_failure = strdup(reason);
	return file->fix_failure ? 0 : -ENOMEM;
}

static int fix_each(const struct work *work)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < work->files->count; i++) {
		if (findings_count(&work->files->items[i].result.findings).fixable > 0)
			r = fix_file(work, &work->files->items[i]);
		progress_set(work->progress, i + 1, work->files->count);
	}
	return r;
}

int work_fix(const struct work *work, struct error *error)
{
	struct denial denial;

	if (files_total(work->files).fixable == 0)
		return 0;

	int r = access_open_view(work->access, error);
	if (r < 0)
		return r;

	const int control = work->access->control;
	r = control_call_begin(control, CALL_NAME, NULL, &denial);
	if (r > 0)
		return error_set(error, -EACCES, "cannot fix anything: %s; %s", denial.reason,
				 denial.remedy);

	r = r ?: fix_each(work) ?: control_call_end(control, AUDIT_OK, NULL, NULL);
	return r < 0 ? error_wrap(error, r, "cannot finish the fixes") : 0;
}
