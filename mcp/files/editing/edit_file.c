#include "mcp/checks/on_write.h"
#include "mcp/files/editing/diff.h"
#include "mcp/files/editing/edits.h"
#include "mcp/files/toolset.h"
#include "mcp/files/writing/expected.h"
#include "mcp/files/writing/replace.h"
#include "mcp/workspace.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

struct outcome {
	struct document document;
	struct diff diff;
	struct former former; /* for checkOnWrite */
	bool is_changed;
};

static void outcome_release(struct outcome *outcome)
{
	document_release(&outcome->document);
	buffer_release(&outcome->diff.text);
	former_release(&outcome->former);
	*outcome = (struct outcome){ 0 };
}

/* All that can fail comes before the file is replaced, so that a failure means no change. */
static int work_out(struct call *call, const char *path, int fd, struct outcome *outcome)
{
	struct document *document = &outcome->document;
	char name[TEXT_ESCAPED_SIZE(PATH_MAX)];
	char absolute[PATH_MAX];

	int r = path_join(absolute, call->config->workspace_root, path)
			?: edits_load(call, path, fd, call_string(call, EXPECTED_ARGUMENT),
				      document);
	if (r != 0)
		return r;

	on_write_remember(call, fd, &outcome->former);

	auto_buffer struct buffer before = { strdup(document->flat.bytes), document->flat.length };
	r = before.bytes ? edits_apply(call, json_member(call->arguments, "edits"), document)
			 : -ENOMEM;
	if (r < 0)
		return r;

	outcome->is_changed = !slice_equal(buffer_slice(&before), buffer_slice(&document->flat));
	return diff_make(call, text_escape(absolute, name, sizeof(name)), buffer_slice(&before),
			 document, &outcome->diff);
}

static int revise(struct call *call, const struct held_file *file, void *context)
{
	struct outcome *outcome = context;
	const struct buffer *raw = &outcome->document.raw;

	outcome_release(outcome);
	const int r =
		held_file_exists(file) ? work_out(call, file->path, file->fd, outcome) : -ENOENT;
	if (r < 0 || !outcome->is_changed)
		return r;
	return replace_held_file(call, file, raw->bytes, raw->length);
}

static int rehearse(struct call *call, const char *path, struct outcome *outcome)
{
	char resolved[PATH_MAX];
	struct stat status;

	auto_close const int fd = workspace_open_file(call, path, &status);
	if (fd < 0)
		return fd;
	return workspace_resolve(call, path, resolved) ?: work_out(call, resolved, fd, outcome);
}

static int report(struct call *call, const struct outcome *outcome)
{
	static const char *const notes[] = {
		[ENCODING_WINDOWS_1252] = "[The file is not UTF-8. It was taken as Windows-1252.]",
		[ENCODING_BROKEN_UTF8] =
			"[Some of the file is not UTF-8. New text was added as UTF-8.]",
	};
	const struct document *document = &outcome->document;

	int r = call_add_text(call, outcome->diff.text.bytes);
	if (r == 0 && outcome->diff.bytes_left_out)
		r = call_add_format(call,
				    "[%zu more bytes of diff. read_text_file shows the file.]",
				    outcome->diff.bytes_left_out);
	if (r == 0 && notes[document->encoding])
		r = call_add_text(call, notes[document->encoding]);
	if (r < 0 || call_flag(call, "dryRun"))
		return r;
	return expected_report(call, document->raw.bytes, document->raw.length,
			       call_string(call, EXPECTED_ARGUMENT));
}

static int edit_file(struct call *call)
{
	scoped(outcome_release) struct outcome outcome = { 0 };
	char path[PATH_MAX];

	int r = workspace_path(call, "path", path);
	if (r == 0)
		r = call_flag(call, "dryRun")
			    ? rehearse(call, path, &outcome)
			    : hold_file(call, path, HOLD_TO_REVISE, revise, &outcome);
	if (r < 0)
		return r;

	const struct buffer *raw = &outcome.document.raw;

	return report(call, &outcome)
		       ?: on_write_report(call, path, &outcome.former, raw->bytes, raw->length);
}

const struct tool tool_edit_file = {
	.name = "edit_file",
	.description =
		"Replace text in a file, all edits or none, and show the diff. Each oldText must "
		"match once. With expectedChecksum (SHA-256, 8+ digits) a changed file is refused, "
		"and the next checksum is returned.",
	.effect = TOOL_ALTERS,
	.path_argument = "path",
	.run = edit_file,
};
