/* `wardfs audit path`: prints where the database is. */
#include "cli/audit/audit.h"
#include "cli/output.h"

static enum exit_code run(const struct invocation *invocation)
{
	auto_audit struct audit audit = { 0 };

	const enum exit_code code = audit_locate(invocation, &audit);
	if (code != EXIT_OK)
		return code;

	if (!audit_exists(&audit))
		audit_explain_absence(&audit);
	if (!invocation->json) {
		puts(audit.database);
		return EXIT_OK;
	}

	auto_json cJSON *answer = cJSON_CreateObject();
	const bool is_whole = json_add_escaped(answer, "path", audit.database);

	return print_json_line(is_whole ? answer : NULL) < 0 ? EXIT_EXECUTION : EXIT_OK;
}

const struct command command_audit_path = {
	.name = "audit path",
	.summary = "Print the path of the audit's SQLite database",
	.example = "sqlite3 \"$(wardfs audit path)\" 'select * from denials'",
	.options = (const struct command_option[]){ AUDIT_OPTION_LAUNCHER, { 0 } },
	.run = run,
};
