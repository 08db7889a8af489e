#include "cli/check/report.h"
#include "cli/output.h"
#include "shared/fs/path.h"
#include "shared/text/terminal.h"

struct printer {
	const char *workspace;
	char here[PATH_MAX];
	bool is_coloured;
	struct path_map reasons;
};

/* One cause, such as a missing program, is told once for all its files. */
struct reason {
	struct path_key key;
	const struct checked_file *first;
	size_t count;
};

/* As an editor or a terminal would open it from here. */
static struct shown show(const struct printer *printer, const char *path)
{
	char absolute[PATH_MAX];

	if (path_join(absolute, printer->workspace, path) < 0)
		return escaped(path);
	return escaped(path_or_dot(path_below(absolute, printer->here) ?: absolute));
}

static const char *colour(const struct printer *printer, const char *sequence)
{
	return printer->is_coloured ? sequence : "";
}

static void print_findings(const struct printer *printer, const struct checked_file *file)
{
	static const char *const colours[SEVERITY_COUNT] = { COLOUR_RED, COLOUR_YELLOW,
							     COLOUR_CYAN };
	const struct findings *findings = &file->result.findings;

	if (findings->count == 0)
		return;

	const struct shown name = show(printer, file->path);
	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = &findings->items[i];

		printf("%s:%u:%u: %s%s%s: %s [%s]\n", name.text, finding->start.line,
		       finding->start.column + 1, colour(printer, colours[finding->severity]),
		       severity_names[finding->severity], colour(printer, COLOUR_PLAIN),
		       finding->message, finding->rule);
		if (finding->suggestion)
			printf("    %s\n", finding->suggestion);
	}
}

static int count_reason(const struct omission *omission, void *context)
{
	struct printer *printer = context;
	const char *who = omission->program ?: omission->checker;
	auto_free char *text = NULL;

	if (asprintf(&text, "%s%s%s", who ?: "", who ? " did not run: " : "", omission->reason) <
	    0) {
		text = NULL;
		return -ENOMEM;
	}

	struct reason *reason = path_map_put(&printer->reasons, text, sizeof(*reason));
	if (!reason)
		return -ENOMEM;
	reason->first = reason->first ?: omission->file;
	reason->count++;
	return 0;
}

static void print_reason(void *record, void *context)
{
	const struct reason *reason = record;
	const struct printer *printer = context;

	printf("%s", show(printer, reason->first->path).text);
	if (reason->count > 1)
		printf(" and %zu more", reason->count - 1);
	printf(": %sincomplete%s: %s\n", colour(printer, COLOUR_RED), colour(printer, COLOUR_PLAIN),
	       reason->key.path);
}

static const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

static void print_totals(const struct totals *totals)
{
	const size_t *counts = totals->of_severity;

	printf("%zu file%s checked%s: %zu error%s, %zu warning%s", totals->checked,
	       plural(totals->checked), totals->omissions ? ", but not in full" : "",
	       counts[SEVERITY_ERROR], plural(counts[SEVERITY_ERROR]), counts[SEVERITY_WARNING],
	       plural(counts[SEVERITY_WARNING]));
	if (counts[SEVERITY_INFO])
		printf(", %zu info", counts[SEVERITY_INFO]);
	if (totals->fixed)
		printf("; %zu fixed, which wardfs undo takes back", totals->fixed);
	if (totals->fixable)
		printf("; --fix can fix %zu", totals->fixable);
	if (totals->blocked)
		printf("; %zu blocked path%s not read", totals->blocked, plural(totals->blocked));
	if (totals->ignored)
		printf("; %zu ignored path%s changed, which --json lists", totals->ignored,
		       plural(totals->ignored));
	putchar('\n');
}

int report_as_text(const struct report *report)
{
	struct printer printer = { .workspace = report->checks->config->workspace_root,
				   .is_coloured = terminal_takes_colour(STDOUT_FILENO) };

	if (path_resolve(".", printer.here) < 0)
		text_copy(printer.here, sizeof(printer.here), printer.workspace);
	for (size_t i = 0; i < report->files->count; i++)
		print_findings(&printer, &report->files->items[i]);

	const int r = files_each_omission(report->files, count_reason, &printer);
	path_map_each(&printer.reasons, print_reason, &printer);
	path_map_clear(&printer.reasons);
	print_totals(&report->totals);
	return r;
}
