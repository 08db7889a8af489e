#include <inttypes.h>

#include "audit/period.h"
#include "audit/prune.h"
#include "cli/audit/audit.h"
#include "cli/output.h"
#include "jail/limits/quantity.h"
#include "shared/base/clock.h"
#include "shared/text/log.h"
#include "shared/text/terminal.h"

#define US_PER_MS 1000
#define READERS_WAIT_MS 250 /* guards wait too meanwhile */

struct outcome {
	bool is_dry_run;
	int64_t rows;
	int64_t bytes_before;
	int64_t bytes_after;
};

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

static int remove_rows(struct store *store, struct prune_state *pruning, int64_t expected,
		       struct error *error)
{
	auto_progress struct progress progress = { 0 };
	int r;

	progress_start(&progress, "pruning the audit");
	while ((r = prune_step(store, pruning, error)) > 0)
		progress_set(&progress, (uint64_t)pruning->removed,
			     (uint64_t)MAX(expected, pruning->removed));
	if (r < 0 && pruning->removed > 0)
		return error_set(error, r, "stopped after %" PRId64 " rows: %s", pruning->removed,
				 error->message);
	return r;
}

static int prune(struct store *store, const struct prune_rule *rule, struct outcome *outcome,
		 struct error *error)
{
	struct prune_state pruning = { .rule = *rule };
	struct prune_plan plan;

	int r = prune_plan(store, rule, &plan, error);
	if (r < 0)
		return r;

	outcome->rows = plan.last_id - plan.cut_id;
	outcome->bytes_before = outcome->bytes_after = plan.bytes;
	if (outcome->rows == 0)
		return 0;
	if (outcome->is_dry_run) {
		outcome->bytes_after =
			plan.bytes / (plan.head_id - plan.cut_id) * (plan.head_id - plan.last_id);
		return 0;
	}

	r = remove_rows(store, &pruning, outcome->rows, error);
	if (r < 0)
		return r;

	outcome->rows = pruning.removed;
	store_set_wait(store, READERS_WAIT_MS);
	if (store_empty_log(store, error) < 0)
		log_line("another program is using the audit, so the space comes back a little "
			 "later");
	return store_size(store, &outcome->bytes_after, error);
}

static enum exit_code print_json(const struct outcome *outcome)
{
	auto_json cJSON *answer = cJSON_CreateObject();
	const bool is_whole =
		cJSON_AddBoolToObject(answer, "dryRun", outcome->is_dry_run) &&
		cJSON_AddNumberToObject(answer, "rows", (double)outcome->rows) &&
		cJSON_AddNumberToObject(answer, "bytesBefore", (double)outcome->bytes_before) &&
		cJSON_AddNumberToObject(answer, "bytesAfter", (double)outcome->bytes_after);

	return print_json_line(is_whole ? answer : NULL) < 0 ? EXIT_EXECUTION : EXIT_OK;
}

static void print_outcome(const struct outcome *outcome)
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
	struct outcome outcome = { .is_dry_run = invocation_option(invocation, "dry-run") };
	auto_audit struct audit audit = { 0 };
	struct prune_rule rule;
	struct error error;

	enum exit_code code = audit_locate(invocation, &audit);
	if (code == EXIT_OK && parse_rule(invocation, audit.config, &rule, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

	code = code ?: audit_open(&audit);
	if (code != EXIT_OK)
		return code;

	const int r = prune(audit.store, &rule, &outcome, &error);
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
