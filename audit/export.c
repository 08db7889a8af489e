/* Events as JSON Lines, and as CSV that no spreadsheet takes for formulas, numbers or dates. */
#include "audit/export.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>
#include <sys/stat.h>
#include <unictype.h>
#include <unistr.h>

#include "shared/fs/file.h"
#include "shared/text/text.h"

/* The first two say where a row is from. The others are those of audit_query_visit_page. */
static const char *const column_names[] = {
	"machine", "workspace", "id",	 "time",   "run",   "agent", "pid",   "program", "call",
	"op",	   "path",	"path2", "result", "errno", "rule",  "bytes", "tool",	 "hash",
};
#define ORIGIN_COLUMNS 2

/* Text is in its escaped form already (see text.h). */
struct export_cell {
	const char *name;
	struct store_value value; /* NULL, an integer, or text that ends with a NUL */
};

struct export_page {
	enum export_format format;
	struct export_cell cells[COUNT_OF(column_names)];
	FILE *text;
};

#define DATE_SEPARATORS " -./,:"

static void put_json_text(FILE *out, const char *text)
{
	fputc_unlocked('"', out);
	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			fputc_unlocked('\\', out);
		if ((unsigned char)*text < ' ')
			fprintf(out, "\\u%04x", *text);
		else
			fputc_unlocked(*text, out);
	}
	fputc_unlocked('"', out);
}

static void put_json_row(FILE *out, const struct export_cell *cells, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct store_value *value = &cells[i].value;

		fputc_unlocked(i ? ',' : '{', out);
		put_json_text(out, cells[i].name);
		fputc_unlocked(':', out);
		if (value->type == STORE_TEXT)
			put_json_text(out, value->bytes);
		else if (value->type == STORE_INTEGER)
			fprintf(out, "%" PRId64, value->integer);
		else
			fputs_unlocked("null", out);
	}
	fputs_unlocked("}\n", out);
}

/* "SEPT2" and "Mar-1", with the months of the larger European languages. */
static bool is_like_date(const char *text)
{
	static const char months[] = " jan feb mar apr may jun jul aug sep oct nov dec mrz mai okt "
				     "dez ene abr ago dic avr jui gen mag giu lug set ott fev out ";
	const char *number = strpbrk(text, TEXT_DIGITS);
	char start[sizeof(" jan ")];

	if (!number || number[strspn(number, TEXT_DIGITS DATE_SEPARATORS)])
		return false;
	snprintf(start, sizeof(start), " %.3s ", text);
	return strcasestr(months, start);
}

/* Formulas, numbers, amounts and errors begin with something else than a letter or a path does. */
static bool stays_text(const char *text)
{
	ucs4_t first;

	if (*text == '.')
		return !isdigit((unsigned char)text[1]);
	if (*text == '/' || *text == '_')
		return true;
	return u8_strmbtouc(&first, (const uint8_t *)text) > 0 &&
	       uc_is_property_alphabetic(first) && strcasecmp(text, "true") != 0 &&
	       strcasecmp(text, "false") != 0 && !is_like_date(text);
}

/* Where the locale splits cells at semicolons, what follows one could be a formula again. */
static void put_csv_text(FILE *out, const char *text)
{
	fputs_unlocked(stays_text(text) ? "\"" : "\"'", out);
	for (; *text; text++) {
		if (*text == '"')
			fputc_unlocked('"', out);
		if (*text == ';')
			fputs_unlocked("\\x3b", out);
		else
			fputc_unlocked(*text, out);
	}
	fputc_unlocked('"', out);
}

static bool has_fixed_form(const struct export_cell *cell)
{
	return text_equal(cell->name, "time") || text_equal(cell->name, "hash");
}

static void put_csv_row(FILE *out, const struct export_cell *cells, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct store_value *value = &cells[i].value;

		if (value->type == STORE_INTEGER)
			fprintf(out, "%" PRId64, value->integer);
		else if (value->type == STORE_TEXT && has_fixed_form(&cells[i]))
			fputs_unlocked(value->bytes, out);
		else if (value->type == STORE_TEXT)
			put_csv_text(out, value->bytes);
		fputs_unlocked(i + 1 < count ? "," : "\r\n", out);
	}
}

int audit_export_find_workspace(struct audit_export *export, struct store *store,
				const char *workspace_root, struct error *error)
{
	auto_statement sqlite3_stmt *run = NULL;

	const int r = store_query(store, "SELECT workspace FROM runs LIMIT 1", STORE_NO_VALUES,
				  &run, error);
	if (r > 0)
		text_copy(export->workspace, sizeof(export->workspace), store_column_text(run, 0));
	else
		text_escape(workspace_root, export->workspace, sizeof(export->workspace));
	return MIN(r, 0);
}

static bool is_appending(FILE *out)
{
	struct stat status;

	return fstat(fileno(out), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

void audit_export_heading(const struct audit_export *export, FILE *out)
{
	if (export->format != EXPORT_CSV || is_appending(out))
		return;

	fputs(TEXT_BOM, out); /* without it, Excel does not read UTF-8 */
	for (size_t i = 0; i < COUNT_OF(column_names); i++)
		fprintf(out, "%s%s", column_names[i],
			i + 1 < COUNT_OF(column_names) ? "," : "\r\n");
}

static int put_event(sqlite3_stmt *row, void *context)
{
	struct export_page *page = context;

	for (size_t i = ORIGIN_COLUMNS; i < COUNT_OF(page->cells); i++)
		page->cells[i].value = store_column(row, (int)i - ORIGIN_COLUMNS);

	if (page->format == EXPORT_CSV)
		put_csv_row(page->text, page->cells, COUNT_OF(page->cells));
	else
		put_json_row(page->text, page->cells, COUNT_OF(page->cells));
	return 0;
}

/* A page gathers in memory, so that a slow receiver keeps no transaction open. */
int audit_export_page(const struct audit_export *export, struct audit_query *query, FILE *out,
		      struct error *error)
{
	struct export_page page = { .format = export->format };
	auto_free char *text = NULL;
	size_t size;

	for (size_t i = 0; i < COUNT_OF(page.cells); i++)
		page.cells[i].name = column_names[i];
	page.cells[0].value = store_text(export->machine);
	page.cells[1].value = store_text(export->workspace);

	page.text = open_memstream(&text, &size);
	if (!page.text)
		return error_wrap(error, -ENOMEM, "cannot export the audit");

	const int count = audit_query_visit_page(query, put_event, &page, error);
	if (ferror(page.text) | fclose(page.text))
		return error_wrap(error, -ENOMEM, "cannot export the audit");
	if (count <= 0)
		return count;

	/* Stdio would hold back the page's end, and a stopped export would end within a row. */
	int r = checked(fflush(out));
	if (r == 0)
		r = file_write_all(fileno(out), text, size);
	return r < 0 ? error_wrap(error, r, "cannot write the output") : count;
}
