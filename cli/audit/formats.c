#include "cli/audit/formats.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>
#include <unictype.h>
#include <unistr.h>

#include "shared/text/text.h"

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

static void put_json_row(FILE *out, const struct cell *cells, size_t count)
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

const struct export_format export_json_lines = { "jsonl", NULL, put_json_row };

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

static bool has_fixed_form(const struct cell *cell)
{
	return text_equal(cell->name, "time") || text_equal(cell->name, "hash");
}

static void put_csv_row(FILE *out, const struct cell *cells, size_t count)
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

static void put_csv_heading(FILE *out, const struct cell *cells, size_t count)
{
	fputs(TEXT_BOM, out); /* without it, Excel does not read UTF-8 */
	for (size_t i = 0; i < count; i++)
		fprintf(out, "%s%s", cells[i].name, i + 1 < count ? "," : "\r\n");
}

const struct export_format export_csv = { "csv", put_csv_heading, put_csv_row };
