/* `wardfs audit report`: writes a web page about a run. */
#include <strings.h>

#include "audit/query.h"
#include "cli/audit/audit.h"
#include "cli/output.h"
#include "cli/run_selection.h"
#include "run/report/report.h"
#include "shared/text/log.h"
#include "shared/text/terminal.h"

static enum exit_code run(const struct invocation *invocation)
{
	const char *name = invocation->operands[0] ?: "last";
	const bool is_last = strcasecmp(name, "last") == 0;
	const int64_t number = (int64_t)MIN(parse_run_number(name), INT64_MAX);
	auto_audit struct audit audit = { 0 };
	auto_json cJSON *report = cJSON_CreateObject();
	struct progress progress = { 0 };
	struct error error;

	if (!is_last && number == 0) {
		log_line("\"%.80s\" is not a run; give its number, from 1, or last", name);
		return EXIT_USAGE;
	}
	if (!invocation->json && isatty(STDOUT_FILENO)) {
		log_line("the report is a web page; save it: wardfs audit report %s > report.html",
			 name);
		return EXIT_USAGE;
	}

	enum exit_code code = audit_locate(invocation, &audit);
	if (code != EXIT_OK)
		return code;

	code = audit_open(&audit);
	if (code != EXIT_OK)
		return code;

	progress_start(&progress, "reading the run");
	const int r = report_gather(audit.config, audit.store, audit.folder,
				    is_last ? AUDIT_RUN_LAST : number, report, &error);
	progress_stop(&progress);
	if (r < 0)
		return r == -ENOENT ? command_fail(EXIT_USAGE, &error) : audit_fail(r, &error);
	if (invocation->json)
		return print_json_line(report) < 0 ? EXIT_EXECUTION : EXIT_OK;
	return report_write_page(stdout, report, &error) < 0 ? command_fail(EXIT_EXECUTION, &error)
							     : EXIT_OK;
}

const struct command command_audit_report = {
	.name = "audit report",
	.operands = "[RUN]",
	.max_operands = 1,
	.summary = "Write one self-contained web page about a run, by default the latest",
	.example = "wardfs audit report 12 > ~/run-12.html",
	.run = run,
};
