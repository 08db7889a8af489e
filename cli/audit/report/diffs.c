#include "cli/audit/report/facts.h"
#include "journal/budget.h"
#include "journal/patch.h"
#include "policy/rules.h"
#include "shared/text/text.h"

#define MAX_FILES 200
#define MAX_LINES_PER_FILE 400
#define MAX_LINES 10000
#define MAX_LINE_BYTES 400
#define CUT_MARK " [...]"

struct collector {
	const struct rules *rules;
	cJSON *rows;
	size_t shown;
	size_t more;
	size_t lines_left;
	size_t added_lines;
	size_t deleted_lines;
};

static const char *kind_of_line(char first)
{
	switch (first) {
	case '+':
		return "added";
	case '-':
		return "deleted";
	case ' ':
		return "same";
	default:
		return "note";
	}
}

/* Escapes as names are, but for tabs and a line's closing CR. The result holds no NUL. */
static void escape_line(const char *line, size_t length,
			char ret_text[static TEXT_ESCAPED_SIZE(MAX_LINE_BYTES) + sizeof(CUT_MARK)])
{
	const size_t kept = MIN(length - (length > 1 && line[length - 1] == '\r'), MAX_LINE_BYTES);
	char bytes[MAX_LINE_BYTES + 1];

	*(char *)mempcpy(bytes, line, kept) = '\0';
	*ret_text = '\0';
	for (char *piece = bytes; piece <= bytes + kept;) {
		char *end = strchrnul(piece, '\t');
		const char *after = *end ? "\t" : "\\x00";

		*end = '\0';
		ret_text += strlen(text_escape(piece, ret_text, TEXT_ESCAPED_SIZE(end - piece)));
		if (end < bytes + kept)
			ret_text = stpcpy(ret_text, after);
		piece = end + 1;
	}
	if (length > MAX_LINE_BYTES)
		strcpy(ret_text, CUT_MARK);
}

static bool add_line(cJSON *lines, const char *line, size_t length)
{
	char text[TEXT_ESCAPED_SIZE(MAX_LINE_BYTES) + sizeof(CUT_MARK)];
	cJSON *row = cJSON_CreateObject();

	escape_line(line, length, text);
	return cJSON_AddItemToArray(lines, row) &&
	       cJSON_AddStringToObject(row, "kind", kind_of_line(*line)) &&
	       cJSON_AddStringToObject(row, "text", text);
}

static bool add_lines(struct collector *collector, cJSON *file, const struct hunks *hunks,
		      size_t max_lines)
{
	const size_t limit = MIN(collector->lines_left, max_lines);
	cJSON *lines = cJSON_AddArrayToObject(file, "lines");
	size_t count = 0;

	for (size_t at = 0; lines && !hunks->is_binary && at < hunks->size; count++) {
		const char *line = hunks->text + at;
		const char *end = memchr(line, '\n', hunks->size - at) ?: hunks->text + hunks->size;

		if (count < limit && !add_line(lines, line, (size_t)(end - line)))
			return false;
		at += (size_t)(end - line) + 1;
	}
	collector->lines_left -= MIN(count, limit);
	return lines &&
	       cJSON_AddNumberToObject(file, "moreLines", (double)(count - MIN(count, limit)));
}

/* A report gets passed on, so what let the agent at a file does not count here. */
static bool is_secret(const struct rules *rules, const char *path)
{
	if (!path)
		return false;

	const struct path_class path_class = rules_walk(rules, path, false);

	return path_class.sensitive || rule_protection(path_class.firm) >= PROTECTION_BLOCKED;
}

static bool add_file(struct collector *collector, const struct file_patch *patch)
{
	const char *change = patch_change(patch);
	const bool is_withheld = is_secret(collector->rules, patch->old_path) ||
				 is_secret(collector->rules, patch->new_path);
	cJSON *file = cJSON_CreateObject();

	return cJSON_AddItemToArray(collector->rows, file) &&
	       json_add_escaped(file, "path", patch->new_path ?: patch->old_path) &&
	       json_add_escaped(file, "change", change) &&
	       json_add_escaped(file, "from",
				text_equal(change, "moved") ? patch->old_path : NULL) &&
	       json_add_escaped(file, "caveat", patch->caveat) &&
	       cJSON_AddBoolToObject(file, "binary", patch->hunks.is_binary) &&
	       cJSON_AddNumberToObject(file, "addedLines", (double)patch->hunks.added_lines) &&
	       cJSON_AddNumberToObject(file, "deletedLines", (double)patch->hunks.deleted_lines) &&
	       cJSON_AddBoolToObject(file, "withheld", is_withheld) &&
	       add_lines(collector, file, &patch->hunks, is_withheld ? 0 : MAX_LINES_PER_FILE);
}

/* Installed dependencies and build products are only counted, or they would crowd out the rest. */
static int collect(const struct file_patch *patch, void *context)
{
	struct collector *collector = context;

	collector->added_lines += patch->hunks.added_lines;
	collector->deleted_lines += patch->hunks.deleted_lines;
	if (collector->shown == MAX_FILES || budget_is_spare(patch->new_path ?: patch->old_path)) {
		collector->more++;
		return 0;
	}
	collector->shown++;
	return add_file(collector, patch) ? 0 : -ENOMEM;
}

static int read_journal(const char *state_folder, uint64_t run, struct collector *collector,
			struct error *error)
{
	auto_journal struct journal journal = JOURNAL_INIT;
	auto_history struct history *history = NULL;
	const struct history_query query = { .run = run };

	const int r = journal_load(&journal, state_folder, error)
			      ?: history_load(&journal, &query, &history, error);
	return r ?: patch_each(history, &(struct path_filter){ 0 }, collect, collector, error);
}

int facts_add_diffs(cJSON *report, const struct rules *rules, const char *state_folder,
		    uint64_t run, struct error *error)
{
	cJSON *diffs = cJSON_AddObjectToObject(report, "diffs");
	struct collector collector = { .rules = rules,
				       .rows = cJSON_AddArrayToObject(diffs, "rows"),
				       .lines_left = MAX_LINES };

	/* The journal drops old runs sooner than the audit, which is still worth a report. */
	const int r = collector.rows ? read_journal(state_folder, run, &collector, error) : -ENOMEM;
	const bool is_dropped = r == -ENOENT || r == -ENODATA;
	const char *caveat = is_dropped ? "the journal no longer holds this run" : error->message;

	if (r == -ENOMEM || !json_add_escaped(diffs, "caveat", r < 0 ? caveat : NULL) ||
	    !cJSON_AddNumberToObject(diffs, "more", (double)collector.more) ||
	    !cJSON_AddNumberToObject(diffs, "count", (double)(collector.shown + collector.more)) ||
	    !cJSON_AddNumberToObject(diffs, "addedLines", (double)collector.added_lines) ||
	    !cJSON_AddNumberToObject(diffs, "deletedLines", (double)collector.deleted_lines))
		return error_wrap(error, -ENOMEM, "cannot make the report");
	return 0;
}
