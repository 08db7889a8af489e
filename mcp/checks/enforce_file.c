#include "checks/checks.h"
#include "mcp/checks/toolset.h"
#include "mcp/checks/verdict.h"
#include "mcp/files/writing/paths.h"
#include "mcp/files/writing/replace.h"
#include "mcp/workspace.h"
#include "run/workspace_view.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"

#define DEFAULT_LIMIT 10

struct subject {
	char path[PATH_MAX];
	char resolved[PATH_MAX];
	struct bytes content;
	int fixed; /* how many findings the fixes removed */
};

static void subject_release(struct subject *subject)
{
	bytes_clear(&subject->content);
}

static struct check_request request_for(const struct subject *subject, struct check_host *host)
{
	return (struct check_request){ subject->resolved, subject->content.data,
				       subject->content.length, host };
}

/* Code may be meant for a folder that is not there yet. */
static int resolve(struct call *call, struct subject *subject)
{
	char existing[PATH_MAX];
	int r;

	text_copy(existing, sizeof(existing), subject->path);
	while ((r = workspace_resolve(call, existing, subject->resolved)) == -ENOENT && *existing)
		path_pop(existing);
	if (r == 0 && !text_equal(existing, subject->path))
		r = path_push(subject->resolved, path_below(subject->path, existing));
	return r < 0 ? call_fail_errno(call, r, subject->path) : 0;
}

static int take_code(const struct call *call, struct bytes *ret_content)
{
	ret_content->data = strdup(call_string(call, "code"));
	if (!ret_content->data)
		return -ENOMEM;
	ret_content->length = json_restore_nuls(ret_content->data);
	return 0;
}

static int read_content(struct call *call, int fd, struct subject *subject)
{
	const ssize_t length = file_read_all(fd, SOURCE_MAX_BYTES, &subject->content.data);

	subject->content.length = (size_t)MAX(length, 0);
	if (length == -EFBIG)
		return call_fail(call, "FILE_SIZE_EXCEEDED",
				 "split the file, or leave it unchecked",
				 "%.300s: only files of up to %zu MiB can be checked",
				 subject->path, SOURCE_MAX_BYTES / MIB);
	return length < 0 ? call_fail_errno(call, (int)length, subject->path) : 0;
}

static int read_file(struct call *call, struct subject *subject)
{
	struct stat status;

	auto_close const int fd = workspace_open_file(call, subject->path, &status);

	return fd < 0 ? fd : read_content(call, fd, subject);
}

static int fix_held_file(struct call *call, const struct held_file *file, void *context)
{
	struct subject *subject = context;
	struct bytes fixed;
	struct error error;

	subject_release(subject);

	const int r = held_file_exists(file) ? read_content(call, file->fd, subject) : -ENOENT;
	if (r < 0)
		return r;

	const struct check_request request = request_for(subject, NULL);

	subject->fixed = checks_fix(call->checks, &request, &fixed, &error);
	if (subject->fixed < 0)
		return call_fail(call, "FIX_FAILED", "leave out fix, and edit the file yourself",
				 "%.300s: %s", subject->path, error.message);
	if (!fixed.data)
		return 0;

	subject_release(subject);
	subject->content = fixed;
	return replace_held_file(call, file, fixed.data, fixed.length);
}

static int load(struct call *call, struct subject *subject)
{
	const bool has_code = call_string(call, "code");

	if (!call_flag(call, "fix"))
		return has_code ? take_code(call, &subject->content) : read_file(call, subject);
	if (has_code)
		return call_fail(call, "VALIDATION_ERROR", "save the code, then leave \"code\" out",
				 "\"fix\" changes the saved file, so it cannot go with \"code\"");
	return hold_file(call, subject->path, HOLD_TO_REVISE, fix_held_file, subject);
}

static int reply_unchecked(struct call *call, const char *file, const char *why)
{
	auto_json cJSON *reply = cJSON_CreateObject();

	return cJSON_AddStringToObject(reply, "message", why) &&
			       cJSON_AddStringToObject(reply, "filePath", file)
		       ? call_add_json(call, reply)
		       : -ENOMEM;
}

static int check(struct call *call, const struct subject *subject)
{
	struct check_host host = { call->root_fd, &call->view->view_namespace, &call->cancelled };
	const struct check_request request =
		request_for(subject, call_flag(call, "quick") ? NULL : &host);
	const struct shown_path file = workspace_show(call, subject->path);
	auto_check_result struct check_result result = { 0 };
	struct error error;

	const int r = checks_run(call->checks, &request, &result, &error);
	if (r == -EILSEQ)
		return reply_unchecked(call, file.text, "No checker takes a binary file.");
	if (r < 0 || call->cancelled)
		return r ?: -ECANCELED;

	auto_json cJSON *reply = verdict_to_json(
		file.text, &result, (size_t)call_integer(call, "limitPerSeverity", DEFAULT_LIMIT));

	if (call_flag(call, "fix") && !cJSON_AddNumberToObject(reply, "fixed", subject->fixed))
		return -ENOMEM;
	return reply ? call_add_json(call, reply) : -ENOMEM;
}

static int enforce_file(struct call *call)
{
	scoped(subject_release) struct subject subject = { 0 };

	return paths_file_argument(call, "filePath", subject.path)
		       ?: resolve(call, &subject)
		       ?: load(call, &subject)
		       ?: check(call, &subject);
}

const struct tool tool_enforce_file = {
	.name = "enforce-file",
	.description = "Check a file for secrets and injection, and Python also for types (with "
		       "Pyright), docstrings and test coverage (with pytest). Gives the gravest "
		       "findings. What is under notRun was not checked.",
	.effect = TOOL_OVERWRITES,
	.writes_only_with = "fix",
	.path_argument = "filePath",
	.run = enforce_file,
};
