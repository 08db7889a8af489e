#include <strings.h>

#include "audit/query.h"
#include "cli/audit/audit.h"
#include "cli/audit/report/facts.h"
#include "cli/audit/report/template.h"
#include "cli/output.h"
#include "cli/run_selection.h"
#include "shared/text/digest.h"
#include "shared/text/log.h"
#include "shared/text/terminal.h"

extern const struct embedded_file report_page[];

static int gather(const struct audit *audit, int64_t run, cJSON *report, struct error *error)
{
	auto_progress struct progress progress = { 0 };
	scoped(rules_free_scoped) struct rules *rules = NULL;

	progress_start(&progress, "reading the run");

	const int r = rules_compile(audit->config, &rules, error)
			      ?: facts_add_audit(report, audit->store, run, error);
	if (r < 0)
		return r;

	const cJSON *number = json_member(json_member(report, "run"), "id");

	return facts_add_diffs(report, rules, audit->folder, (uint64_t)number->valuedouble, error);
}

/* The page's security policy admits this style sheet, by its hash, and nothing else. */
static enum exit_code print_page(cJSON *report)
{
	const struct embedded_file *style = template_find(report_page, "style.css");
	unsigned char digest[SHA256_BYTES];
	char base64[2 * sizeof(digest)];

	if (sha256_sum(style->bytes, style->size, digest) < 0)
		return EXIT_EXECUTION;
	EVP_EncodeBlock((unsigned char *)base64, digest, sizeof(digest));
	if (!cJSON_AddStringToObject(report, "styleHash", base64)) {
		log_line("cannot make the report: out of memory");
		return EXIT_EXECUTION;
	}
	template_fill(stdout, report_page, "report.html", report);
	return EXIT_OK;
}

static enum exit_code run(const struct invocation *invocation)
{
	const char *name = invocation->operands[0] ?: "last";
	const bool is_last = strcasecmp(name, "last") == 0;
	const int64_t number = (int64_t)MIN(parse_run_number(name), INT64_MAX);
	auto_audit struct audit audit = { 0 };
	auto_json cJSON *report = cJSON_CreateObject();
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

	const enum exit_code code = audit_locate(invocation, &audit) ?: audit_open(&audit);
	if (code != EXIT_OK)
		return code;

	const int r = gather(&audit, is_last ? AUDIT_RUN_LAST : number, report, &error);
	if (r < 0)
		return r == -ENOENT ? command_fail(EXIT_USAGE, &error) : audit_fail(r, &error);
	if (invocation->json)
		return print_json_line(report) < 0 ? EXIT_EXECUTION : EXIT_OK;
	return print_page(report);
}

const struct command command_audit_report = {
	.name = "audit report",
	.operands = "[RUN]",
	.max_operands = 1,
	.summary = "Write one self-contained web page about a run, by default the latest",
	.example = "wardfs audit report 12 > ~/run-12.html",
	.run = run,
};
