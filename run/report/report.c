/* Gathers a report from the audit and the journal, and fills the page with it. */
#include "run/report/report.h"

#include <inttypes.h>
#include <stdint.h>

#include "journal/budget.h"
#include "journal/patch.h"
#include "policy/rule.h"
#include "policy/rules.h"
#include "run/report/template.h"
#include "shared/json/json.h"
#include "shared/sqlite/store.h"
#include "shared/text/digest.h"
#include "shared/text/text.h"

#define MAX_ROWS 500

#define MAX_FILES 200
#define MAX_LINES_PER_FILE 400
#define MAX_LINES 10000
#define MAX_LINE_BYTES 400
#define CUT_MARK " [...]"

extern const struct embedded_file report_page[];
extern const struct embedded_file report_queries[];

/* A start that has a number is a copy, made when the run's beginning was pruned. */
static const char run_sql[] =
	"SELECT runs.*, began.number NOT NULL AS pruned FROM runs "
	"JOIN records AS began ON began.kind = 'run_start' AND began.run = runs.id "
	"WHERE ?1 < 0 OR runs.id = ?1 ORDER BY runs.id DESC LIMIT 1";

static const char extent_sql[] =
	"SELECT min(id), max(id), min(time_us), max(time_us) FROM records WHERE run = ?1 AND id "
	"BETWEEN (SELECT coalesce(number, id) FROM records WHERE kind = 'run_start' AND run = ?1) "
	"AND coalesce((SELECT id FROM records WHERE kind = 'run_end' AND run = ?1), "
	"(SELECT id FROM head))";

struct audit_facts {
	cJSON *report;
	int64_t run;
	struct store_value parameters[5];
};

static int fail_for_memory(struct error *error)
{
	return error_wrap(error, -ENOMEM, "cannot make the report");
}

static int add_run(struct store *store, struct audit_facts *facts, struct error *error)
{
	auto_statement sqlite3_stmt *row = NULL;
	const int r =
		store_query(store, run_sql, STORE_VALUES(store_integer(facts->run)), &row, error);

	if (r == 0 && facts->run < 0)
		return error_set(error, -ENOENT, "the audit holds no run; start one first");
	if (r == 0)
		return error_set(error, -ENOENT,
				 "the audit holds no run %" PRId64
				 ": it never was, had the audit off, "
				 "or is pruned; see wardfs runs",
				 facts->run);
	if (r < 0)
		return r;

	facts->run = sqlite3_column_int64(row, 0);
	return cJSON_AddItemToObjectCS(facts->report, "run", store_row_to_json(row))
		       ? 0
		       : fail_for_memory(error);
}

static int find_extent(struct store *store, struct audit_facts *facts, struct error *error)
{
	auto_statement sqlite3_stmt *row = NULL;

	facts->parameters[0] = store_integer(facts->run);

	const int r =
		store_query(store, extent_sql, STORE_VALUES(facts->parameters[0]), &row, error);
	for (size_t i = 1; r > 0 && i < COUNT_OF(facts->parameters); i++)
		facts->parameters[i] = store_integer(sqlite3_column_int64(row, (int)i - 1));
	return MIN(r, 0);
}

/*
 * SQLite does the counting, and sorts on disk what does not fit its cache. In a query, ?1 is the
 * run, ?2 and ?3 bound its ids, and ?4 and ?5 its times in microseconds.
 */
static int add_list(struct store *store, const struct audit_facts *facts,
		    const struct embedded_file *query, struct error *error)
{
	auto_free char *name = strndup(query->name, strcspn(query->name, "."));
	cJSON *list = name ? cJSON_AddObjectToObject(facts->report, name) : NULL;
	cJSON *rows = cJSON_AddArrayToObject(list, "rows");
	auto_statement sqlite3_stmt *row = NULL;
	int64_t count = 0;

	int r = rows ? store_prepare(store, query->bytes, &row, error) : fail_for_memory(error);
	if (r < 0)
		return r;

	const struct store_values values = { facts->parameters,
					     (size_t)sqlite3_bind_parameter_count(row) };

	for (r = store_start(row, values, error); r > 0; r = store_step(row, error))
		if (++count <= MAX_ROWS && !cJSON_AddItemToArray(rows, store_row_to_json(row)))
			return fail_for_memory(error);
	if (r == 0 && !cJSON_AddNumberToObject(list, "more", (double)MAX(count - MAX_ROWS, 0)))
		return fail_for_memory(error);
	return r;
}

static int add_all(struct store *store, void *context, struct error *error)
{
	struct audit_facts *facts = context;
	int r = add_run(store, facts, error);
	if (r == 0)
		r = find_extent(store, facts, error);

	for (const struct embedded_file *query = report_queries; r == 0 && query->name; query++)
		r = add_list(store, facts, query, error);
	return r;
}

static bool describe_rule(sqlite3_value *rule, struct denial *ret_denial)
{
	return rule_describe_named((const char *)sqlite3_value_text(rule) ?: "", ret_denial);
}

static void reason_of(sqlite3_context *context, UNUSED int count, sqlite3_value **arguments)
{
	struct denial denial;

	if (describe_rule(arguments[0], &denial))
		sqlite3_result_text(context, denial.reason, -1, SQLITE_TRANSIENT);
}

static void remedy_of(sqlite3_context *context, UNUSED int count, sqlite3_value **arguments)
{
	struct denial denial;

	if (describe_rule(arguments[0], &denial))
		sqlite3_result_text(context, denial.remedy, -1, SQLITE_TRANSIENT);
}

/* How long something took, from microseconds. */
static void duration_of(sqlite3_context *context, UNUSED int count, sqlite3_value **arguments)
{
	static const struct {
		const char *name;
		double us;
	} units[] = {
		{ "d", 86400e6 }, { "h", 3600e6 }, { "min", 60e6 }, { "s", 1e6 }, { "ms", 1e3 }
	};
	const double us = sqlite3_value_double(arguments[0]);
	size_t i = 0;

	if (sqlite3_value_type(arguments[0]) == SQLITE_NULL)
		return;
	while (i + 1 < COUNT_OF(units) && us < units[i].us)
		i++;
	sqlite3_result_text(context, sqlite3_mprintf("%.1f %s", us / units[i].us, units[i].name),
			    -1, sqlite3_free);
}

/* Adds "run", and a list for each file in queries/. */
static int add_audit(cJSON *report, struct store *store, int64_t run, struct error *error)
{
	struct audit_facts facts = { .report = report, .run = run };

	int r = store_define_function(store, "reason_of", 1, reason_of, NULL, error);
	if (r < 0)
		return r;

	r = store_define_function(store, "remedy_of", 1, remedy_of, NULL, error);
	if (r < 0)
		return r;

	r = store_define_function(store, "duration_of", 1, duration_of, NULL, error);
	if (r < 0)
		return r;

	return store_read(store, add_all, &facts, error);
}

struct diff_collector {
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

static bool add_lines(struct diff_collector *collector, cJSON *file, const struct hunks *hunks,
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

/* A report gets passed on, so a secret is withheld even if the agent was allowed to read it. */
static bool is_secret(const struct rules *rules, const char *path)
{
	if (!path)
		return false;

	const struct path_class path_class = rules_walk(rules, path, false);

	return path_class.sensitive || rule_protection(path_class.firm) >= PROTECTION_BLOCKED;
}

static bool add_file(struct diff_collector *collector, const struct file_patch *patch)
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
	struct diff_collector *collector = context;

	collector->added_lines += patch->hunks.added_lines;
	collector->deleted_lines += patch->hunks.deleted_lines;
	if (collector->shown == MAX_FILES || budget_is_spare(patch->new_path ?: patch->old_path)) {
		collector->more++;
		return 0;
	}
	collector->shown++;
	return add_file(collector, patch) ? 0 : -ENOMEM;
}

static int read_journal(const char *state_folder, uint64_t run, struct diff_collector *collector,
			struct error *error)
{
	auto_journal struct journal journal = JOURNAL_INIT;
	auto_history struct history *history = NULL;
	const struct history_query query = { .run = run };

	int r = journal_load(&journal, state_folder, error);
	if (r < 0)
		return r;

	r = history_load(&journal, &query, &history, error);
	if (r < 0)
		return r;

	return patch_each(history, &(struct path_filter){ 0 }, collect, collector, error);
}

/* Adds "diffs", whose "caveat" says why if the journal cannot give them. RULES tell secrets. */
static int add_diffs(cJSON *report, const struct rules *rules, const char *state_folder,
		     uint64_t run, struct error *error)
{
	cJSON *diffs = cJSON_AddObjectToObject(report, "diffs");
	struct diff_collector collector = { .rules = rules,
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
		return fail_for_memory(error);
	return 0;
}

int report_gather(const struct config *config, struct store *audit, const char *state_folder,
		  int64_t run, cJSON *report, struct error *error)
{
	scoped(rules_free_scoped) struct rules *rules = NULL;

	int r = rules_compile(config, &rules, error);
	if (r < 0)
		return r;

	r = add_audit(report, audit, run, error);
	if (r < 0)
		return r;

	const cJSON *number = json_member(json_member(report, "run"), "id");
	return add_diffs(report, rules, state_folder, (uint64_t)number->valuedouble, error);
}

int report_write_page(FILE *out, cJSON *report, struct error *error)
{
	const struct embedded_file *style = template_find(report_page, "style.css");
	unsigned char digest[SHA256_BYTES];
	char base64[2 * sizeof(digest)];

	/* The page's security policy admits this style sheet, by its hash, and nothing else. */
	if (sha256_sum(style->bytes, style->size, digest) < 0)
		return fail_for_memory(error);
	EVP_EncodeBlock((unsigned char *)base64, digest, sizeof(digest));
	if (!cJSON_AddStringToObject(report, "styleHash", base64))
		return fail_for_memory(error);

	template_fill(out, report_page, "report.html", report);
	return 0;
}
