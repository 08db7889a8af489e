#include "checks/core/check.h"

#include <stdarg.h>

#include "checks/core/silence.h"
#include "shared/text/text.h"

#define MAX_TEXT_BYTES 500

bool check_wants(const struct check *check, const struct check_rule *rule, struct span span)
{
	return check_rule_is_enabled(check->config, rule) &&
	       !silence_covers(check->file, rule, span);
}

bool check_report(struct check *check, const struct offence *offence, const char *format, ...)
{
	char raw[2 * MAX_TEXT_BYTES];
	char message[MAX_TEXT_BYTES];
	char suggestion[MAX_TEXT_BYTES];
	va_list arguments;

	if (check->failure < 0 || !check_wants(check, offence->rule, offence->span))
		return false;

	va_start(arguments, format);
	vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);

	const struct finding finding = {
		.rule = (char *)offence->rule->name,
		.severity = check_rule_severity(check->config, offence->rule),
		.is_from_program = check->host != NULL,
		.start = source_position(check->file, offence->span.start),
		.end = source_position(check->file, offence->span.end),
		.message = text_escape(raw, message, sizeof(message)),
		.suggestion = offence->suggestion ? text_escape(offence->suggestion, suggestion,
								sizeof(suggestion))
						  : NULL,
		.replaced = offence->replaced,
		.replacement = (char *)offence->replacement,
	};

	check->failure = check->findings.count < CHECK_MAX_FINDINGS
				 ? findings_add(&check->findings, &finding)
				 : -E2BIG;
	return check->failure == 0;
}
