/* `wardfs diff`: prints what a run changed. */
#include "cli/output.h"
#include "cli/run_selection.h"
#include "journal/patch.h"
#include "shared/text/log.h"
#include "shared/text/terminal.h"

struct diff_printer {
	bool json;
	bool stat;
	bool on_terminal;
	bool coloured;
	bool to_file;
	struct progress progress;
	size_t files;
	size_t added_lines;
	size_t deleted_lines;
};

/* Escapes as names are, but for tabs and line ends. TEXT holds a NUL at or after END. */
static int put_escaped(FILE *out, const char *text, const char *end)
{
	auto_free char *piece = malloc((size_t)(end - text) + 1);
	auto_free char *escaped = malloc(TEXT_ESCAPED_SIZE(end - text));
	if (!piece || !escaped)
		return -ENOMEM;

	while (text < end) {
		const size_t length = MIN(strcspn(text, "\t\n"), (size_t)(end - text));

		*(char *)mempcpy(piece, text, length) = '\0';
		fputs(text_escape(piece, escaped, TEXT_ESCAPED_SIZE(length)), out);
		text += length;
		if (text < end)
			fprintf(out, *text ? "%c" : "\\x%02x", *text);
		text += text < end;
	}
	return 0;
}

static const char *colour_of(char first)
{
	switch (first) {
	case '+':
		return COLOUR_GREEN;
	case '-':
		return COLOUR_RED;
	case '@':
		return COLOUR_CYAN;
	default:
		return "";
	}
}

/* COLOUR is NULL where each line chooses its own. */
static int put_lines(const struct diff_printer *printer, const char *text, size_t size,
		     const char *colour)
{
	int r = 0;

	for (const char *end = text + size; r == 0 && text < end;) {
		const char *line_end = memchr(text, '\n', (size_t)(end - text)) ?: end;
		const char *start = "";

		if (printer->coloured)
			start = colour ?: colour_of(*text);

		fputs(start, stdout);
		r = put_escaped(stdout, text, line_end);
		puts(*start ? COLOUR_PLAIN : "");
		text = line_end + (line_end < end);
	}
	return r;
}

static int print_patch(const struct diff_printer *printer, const struct file_patch *patch)
{
	const struct hunks *hunks = &patch->hunks;

	if (!printer->on_terminal) {
		fputs(patch->header, stdout);
		fwrite(hunks->text ?: "", 1, hunks->size, stdout);
		return 0;
	}

	const int r = put_lines(printer, patch->header, strlen(patch->header), COLOUR_BOLD);
	if (hunks->is_binary)
		puts("The binary patch is printed only to a file or a pipe.");
	if (r < 0 || hunks->is_binary || !hunks->size)
		return r;
	return put_lines(printer, hunks->text, hunks->size, NULL);
}

static void print_stat(const struct diff_printer *printer, const struct file_patch *patch)
{
	const struct hunks *hunks = &patch->hunks;

	printf("%-8s ", patch_change(patch));
	if (hunks->is_binary || !patch->header)
		printf("%-15s ", patch->header ? "binary" : "?");
	else
		printf("%s+%-6zu %s-%-6zu%s ", printer->coloured ? COLOUR_GREEN : "",
		       hunks->added_lines, printer->coloured ? COLOUR_RED : "",
		       hunks->deleted_lines, printer->coloured ? COLOUR_PLAIN : "");
	if (text_equal(patch_change(patch), "moved"))
		printf("%s -> ", escaped(patch->old_path).text);
	puts(escaped(patch->new_path ?: patch->old_path).text);
}

static bool add_text(cJSON *row, const struct file_patch *patch)
{
	auto_free char *text = NULL;

	if (!patch->header)
		return cJSON_AddNullToObject(row, "patch");

	size_t size;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		return false;

	fputs(patch->header, out);
	const int r = patch->hunks.size ? put_escaped(out, patch->hunks.text,
						      patch->hunks.text + patch->hunks.size)
					: 0;
	return fclose(out) == 0 && r == 0 && cJSON_AddStringToObject(row, "patch", text);
}

static int print_json(const struct diff_printer *printer, const struct file_patch *patch)
{
	const bool is_moved = text_equal(patch_change(patch), "moved");
	auto_json cJSON *row = cJSON_CreateObject();
	const bool is_whole =
		json_add_escaped(row, "path", patch->new_path ?: patch->old_path) &&
		json_add_escaped(row, "change", patch_change(patch)) &&
		json_add_escaped(row, "from", is_moved ? patch->old_path : NULL) &&
		cJSON_AddBoolToObject(row, "binary", patch->hunks.is_binary) &&
		cJSON_AddNumberToObject(row, "addedLines", (double)patch->hunks.added_lines) &&
		cJSON_AddNumberToObject(row, "deletedLines", (double)patch->hunks.deleted_lines) &&
		json_add_escaped(row, "caveat", patch->caveat) &&
		(printer->stat || add_text(row, patch));

	return print_json_line(is_whole ? row : NULL);
}

static int print_file(const struct file_patch *patch, void *context)
{
	struct diff_printer *printer = context;

	printer->files++;
	printer->added_lines += patch->hunks.added_lines;
	printer->deleted_lines += patch->hunks.deleted_lines;
	progress_set(&printer->progress, printer->files, 0);
	/* From here on the terminal belongs to the output, or to a pager. */
	if (!printer->to_file || patch->caveat)
		progress_stop(&printer->progress);
	if (printer->json)
		return print_json(printer, patch);

	if (patch->caveat)
		log_line("%s is %s", patch->new_path ?: patch->old_path, patch->caveat);
	if (printer->stat)
		print_stat(printer, patch);
	return printer->stat || !patch->header ? 0 : print_patch(printer, patch);
}

static bool is_file(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

static enum exit_code run(const struct invocation *invocation)
{
	auto_run_selection struct run_selection selected = RUN_SELECTION_INIT;
	auto_history struct history *history = NULL;
	struct diff_printer printer = { .json = invocation->json,
					.stat = invocation_option(invocation, "stat"),
					.on_terminal = isatty(STDOUT_FILENO),
					.coloured = terminal_takes_colour(STDOUT_FILENO),
					.to_file = is_file(STDOUT_FILENO) };
	struct error error;

	enum exit_code code = run_selection_open(invocation, &selected);
	if (code != EXIT_OK)
		return code;

	code = run_selection_select(invocation, &selected);
	if (code != EXIT_OK || !selected.query.run)
		return code;

	progress_start(&printer.progress, "comparing files");
	int r = history_load(&selected.journal, &selected.query, &history, &error);
	if (r == 0)
		r = patch_each(history, &selected.filter, print_file, &printer, &error);
	progress_stop(&printer.progress);
	if (r < 0)
		return run_selection_fail(r, &error);

	if (printer.stat && !printer.json)
		printf("%zu file%s changed, +%zu -%zu\n", printer.files,
		       printer.files == 1 ? "" : "s", printer.added_lines, printer.deleted_lines);
	return EXIT_OK;
}

const struct command command_diff = {
	.name = "diff",
	.operands = "[RUN] [PATH...]",
	.max_operands = INT_MAX,
	.summary = "Print what a run changed, as a patch that git apply takes",
	.example = "wardfs diff --stat src",
	.options =
		(const struct command_option[]){
			{ "stat", 0, NULL, "Only list the files, with their numbers of lines." },
			{ "to", 0, "NAME", "Only what the run changed after this checkpoint." },
			{ 0 },
		},
	.run = run,
};
