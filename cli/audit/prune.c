/* `wardfs audit prune`: removes the oldest rows. */
#include <inttypes.h>

#include "audit/period.h"
#include "audit/prune.h"
#include "cli/audit/audit.h"
#include "cli/output.h"
#include "jail/limits.h"
#include "shared/base/clock.h"

#define US_PER_MS 1000

static int parse_rule(const struct invocation *invocation, const struct config *config,
		      struct prune_rule *ret_rule, struct error *error)
{
	const char *size = invocation_option(invocation, "max-size");
	const char *before = invocation_option(invocation, "before");
	const int64_t now_us = clock_wall_ns() / NS_PER_US;
	struct period period;

	if (!size && !before) {
		*ret_rule = prune_rule_of_settings(config->max_audit_bytes, config->min_audit_days,
						   now_us);
		return 0;
	}

	*ret_rule = (struct prune_rule){ .before_us = PRUNE_ANY_AGE };
	if (size && !quantity_parse(&quantity_bytes, size, &ret_rule->max_bytes))
		return error_set(error, -EINVAL, "--max-size: \"%.80s\" must be %s", size,
				 quantity_bytes.wanted);
	if (before && period_parse(before, now_us / US_PER_MS, &period, error) < 0)
		return error_set(error, -EINVAL, "--before: %s", error->message);
	if (before)
		ret_rule->before_us = period.first_ms * US_PER_MS;
	return 0;
}

static enum exit_code print_json(const struct prune_outcome *outcome)
{
	auto_json cJSON *answer = cJSON_CreateObject();
	const bool is_whole =
		cJSON_AddBoolToObject(answer, "dryRun", outcome->is_dry_run) &&
		cJSON_AddNumberToObject(answer, "rows", (double)outcome->rows) &&
		cJSON_AddNumberToObject(answer, "bytesBefore", (double)outcome->bytes_before) &&
		cJSON_AddNumberToObject(answer, "bytesAfter", (double)outcome->bytes_after);

	return print_json_line(is_whole ? answer : NULL) < 0 ? EXIT_EXECUTION : EXIT_OK;
}

static void print_outcome(const struct prune_outcome *outcome)
{
	const double before = (double)outcome->bytes_before / MIB;
	const double after = (double)outcome->bytes_after / MIB;

	if (outcome->rows == 0)
		printf("Nothing to prune; the audit takes %.1f MiB.\n", before);
	else if (outcome->is_dry_run)
		printf("Would prune about %" PRId64 " rows, from %.1f MiB to about %.1f MiB.\n",
		       outcome->rows, before, after);
	else
		printf("Pruned %" PRId64 " rows, from %.1f MiB to %.1f MiB.\n", outcome->rows,
		       before, after);
}

static enum exit_code run(const struct invocation *invocation)
{
	struct prune_outcome outcome = { .is_dry_run = invocation_option(invocation, "dry-run") };
	auto_audit struct audit audit = { 0 };
	struct prune_rule rule;
	struct error error;

	enum exit_code code = audit_locate(invocation, &audit);
	if (code != EXIT_OK)
		return code;
	if (parse_rule(invocation, audit.config, &rule, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

	code = audit_open(&audit);
	if (code != EXIT_OK)
		return code;

	const int r = audit_prune(audit.store, &rule, &outcome, &error);
	if (r < 0)
		return audit_fail(r, &error);
	if (invocation->json)
		return print_json(&outcome);

	print_outcome(&outcome);
	return EXIT_OK;
}

const struct command command_audit_prune = {
	.name = "audit prune",
	.summary = "Remove the oldest rows: by age, by size, or as the settings say",
	.example = "wardfs audit prune --before 30d --dry-run",
	.options =
		(const struct command_option[]){
			{ "before", 0, "TIME",
			  "Only rows older than this date or duration: 2026-03-14, 30d." },
			{ "max-size", 0, "SIZE", "Only until the audit fits in this size: 500M." },
			{ "dry-run", 0, NULL, "Say what would go, and remove nothing." },
			AUDIT_OPTION_LAUNCHER,
			{ 0 },
		},
	.run = run,
};
