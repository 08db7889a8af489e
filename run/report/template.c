/* The template language of the report's page. */
#include "run/report/template.h"

#include <assert.h>
#include <inttypes.h>

#include "shared/text/text.h"

#define SIGNS ",#^>"

struct scope {
	FILE *out;
	const struct embedded_file *files;
	const cJSON *values;
	const struct scope *outer;
};

struct tag {
	char sign;
	char name[32];
	const char *end;
};

const struct embedded_file *template_find(const struct embedded_file *files, const char *name)
{
	for (;; files++) {
		assert(files->name);
		if (text_equal(files->name, name))
			return files;
	}
}

static const cJSON *look_up(const struct scope *scope, const char *name)
{
	const cJSON *value = NULL;

	for (; scope && !value; scope = scope->outer)
		value = json_member(scope->values, name);
	return value;
}

static bool is_something(const cJSON *value)
{
	if (cJSON_IsString(value))
		return *value->valuestring;
	return value && (value->child || value->valuedouble != 0 || cJSON_IsTrue(value));
}

static void put_text(FILE *out, const char *text)
{
	for (; *text; text++) {
		if (strchr("&<>\"'", *text))
			fprintf(out, "&#%d;", *text);
		else
			fputc_unlocked(*text, out);
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): a number has seven groups at most */
static void put_grouped(FILE *out, int64_t number)
{
	if (number >= 1000)
		put_grouped(out, number / 1000);
	fprintf(out, number >= 1000 ? ",%03" PRId64 : "%" PRId64, number % 1000);
}

static void put_value(FILE *out, const cJSON *value, bool is_grouped)
{
	if (cJSON_IsString(value))
		put_text(out, value->valuestring);
	else if (cJSON_IsNumber(value) && is_grouped)
		put_grouped(out, (int64_t)value->valuedouble);
	else if (cJSON_IsNumber(value))
		fprintf(out, "%.15g", value->valuedouble);
}

static struct tag read_tag(const char *text)
{
	const char *end = strstr(text, "}}");
	struct tag tag = { 0 };

	assert(end);
	text += strlen("{{");
	if (strchr(SIGNS, *text))
		tag.sign = *text++;
	snprintf(tag.name, sizeof(tag.name), "%.*s", (int)(end - text), text);
	tag.end = end + strlen("}}");
	return tag;
}

/* NOLINTBEGIN(misc-no-recursion): the depth is that of our own templates */
static void fill(const struct scope *scope, const char *text, const char *end);

static void fill_with(const struct scope *outer, const cJSON *values, const char *text,
		      const char *end)
{
	fill(&(struct scope){ outer->out, outer->files, values, outer }, text, end);
}

/* Returns what follows the section. */
static const char *fill_section(const struct scope *scope, const struct tag *tag)
{
	const cJSON *value = look_up(scope, tag->name);
	char closing[sizeof(tag->name) + sizeof("{{/}}")];
	const cJSON *item;

	snprintf(closing, sizeof(closing), "{{/%s}}", tag->name);

	const char *end = strstr(tag->end, closing);

	assert(end);
	if (tag->sign == '#' && cJSON_IsArray(value)) {
		cJSON_ArrayForEach(item, value)
			fill_with(scope, item, tag->end, end);
	} else if ((tag->sign == '#') == is_something(value)) {
		fill_with(scope, cJSON_IsObject(value) ? value : NULL, tag->end, end);
	}
	return end + strlen(closing);
}

static void fill(const struct scope *scope, const char *text, const char *end)
{
	for (const char *start; (start = memmem(text, (size_t)(end - text), "{{", 2));) {
		const struct tag tag = read_tag(start);

		fwrite(text, 1, (size_t)(start - text), scope->out);
		text = tag.end;
		if (tag.sign == '#' || tag.sign == '^')
			text = fill_section(scope, &tag);
		else if (tag.sign == '>')
			fputs(template_find(scope->files, tag.name)->bytes, scope->out);
		else
			put_value(scope->out, look_up(scope, tag.name), tag.sign == ',');
	}
	fwrite(text, 1, (size_t)(end - text), scope->out);
}
/* NOLINTEND(misc-no-recursion) */

void template_fill(FILE *out, const struct embedded_file *files, const char *name,
		   const cJSON *values)
{
	const struct embedded_file *template = template_find(files, name);

	fill(&(struct scope){ out, files, values, NULL }, template->bytes,
	     template->bytes + template->size);
}
