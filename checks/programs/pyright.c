/* Runs Pyright for type-enforcer, and turns its diagnostics into findings. */
#include <ctype.h>

#include "checks/programs/program.h"
#include "shared/text/text.h"

#define MAX_RULE_BYTES 64

static const struct program pyright = {
	.name = "Pyright",
	.arguments = { "pyright", "--outputjson" },
	.needs_plain_text = true, /* it takes a BOM for a column, and knows no coding line */
	.marks = (const char *const[]){ "pyrightconfig.json", "pyproject.toml", NULL },
	.max_status = 1, /* with a broken configuration it reports too, but by its defaults */
	.timeout_setting = SETTING_PYRIGHT_TIMEOUT_SECONDS,
	.how_to_install = "install it with npm install pyright, in the project or globally",
};

static bool is_rule_name(const char *name)
{
	size_t length = 0;

	while (isalnum((unsigned char)name[length]))
		length++;
	return length > 0 && length <= MAX_RULE_BYTES && !name[length];
}

static struct check_rule rule_of(const cJSON *diagnostic)
{
	const char *name = json_string(diagnostic, "rule") ?: "";
	const char *severity = json_string(diagnostic, "severity") ?: "";
	struct check_rule rule = check_rules[RULE_TYPE_ERROR];

	if (is_rule_name(name))
		rule.name = name;
	if (text_equal(severity, "warning"))
		rule.severity = SEVERITY_WARNING;
	if (text_equal(severity, "information"))
		rule.severity = SEVERITY_INFO;
	return rule;
}

/* Pyright counts lines from 0, and columns in units of UTF-16. */
static uint32_t offset_of(const struct source_file *file, const cJSON *place)
{
	const struct span line = source_line(file, program_number(json_member(place, "line")) + 1);
	const uint32_t column = program_number(json_member(place, "character"));
	uint32_t offset = line.start;

	if (file->is_ascii)
		return MIN(line.start + column, line.end);

	for (uint32_t units = 0; offset < line.end; offset++) {
		const unsigned char byte = (unsigned char)file->text[offset];

		if ((byte & 0xc0) == 0x80)
			continue;
		if (units >= column)
			break;
		units += byte >= 0xf0 ? 2 : 1;
	}
	return offset;
}

/* The lines after a message's first only give its reasoning, at length. */
static void report_diagnostic(struct check *check, const cJSON *diagnostic)
{
	const char *message = json_string(diagnostic, "message") ?: "";
	const cJSON *range = json_member(diagnostic, "range");
	const struct check_rule rule = rule_of(diagnostic);
	const uint32_t start = offset_of(check->file, json_member(range, "start"));
	const uint32_t end = offset_of(check->file, json_member(range, "end"));

	check_report(check,
		     &(struct violation){ .rule = &rule, .span = { start, MAX(start, end) } },
		     "%.*s", (int)strcspn(message, "\n"), message);
}

int pyright_check(struct check *check, struct error *error)
{
	auto_json cJSON *answer = NULL;
	const cJSON *diagnostic;

	const int r = program_run(&pyright, check, &answer, error);
	if (r < 0)
		return r;

	const cJSON *diagnostics = json_member(answer, "generalDiagnostics");

	if (!cJSON_IsArray(diagnostics))
		return program_fail_report(&pyright, error);
	if (!program_number(json_member(json_member(answer, "summary"), "filesAnalyzed")))
		return error_set(error, -ENODATA,
				 "Pyright skips this file; its setting exclude has hidden folders "
				 "by default");

	cJSON_ArrayForEach(diagnostic, diagnostics)
		report_diagnostic(check, diagnostic);
	return 0;
}
