#include "mcp/files/batch/report.h"

#include "shared/text/text.h"

/* Past this, results keep their order but no longer repeat their paths. */
#define MAX_ECHOED_BYTES (CALL_MAX_TEXT_BYTES / 2)

static bool add_echo(cJSON *row, const struct operation *operation, size_t *echoed)
{
	cJSON *echo = cJSON_AddObjectToObject(row, "operation");
	const cJSON *member;

	cJSON_ArrayForEach(member, operation->given) {
		if (!cJSON_IsString(member) || text_equal(member->string, "content"))
			continue;

		*echoed += strlen(member->valuestring);
		if (*echoed <= MAX_ECHOED_BYTES &&
		    !cJSON_AddStringToObject(echo, member->string, member->valuestring))
			return false;
	}
	return echo;
}

/* It is escaped anew, since it may have been cut inside a character. */
static bool add_text(cJSON *row, const char *key, const char *text)
{
	char bytes[sizeof(struct denial)];

	text_copy(bytes, sizeof(bytes), text);
	return !*text || json_add_escaped(row, key, text_unescape(bytes));
}

static bool add_count(cJSON *row, const char *key, int64_t count)
{
	return count == 0 || cJSON_AddNumberToObject(row, key, (double)count);
}

static bool add_outcome(cJSON *row, const struct operation *operation)
{
	const struct denial *failure = &operation->failure;

	if (!cJSON_AddBoolToObject(row, "success", !operation_has_failed(operation)))
		return false;
	if (operation_has_failed(operation))
		return add_text(row, "error", failure->reason) &&
		       add_text(row, "code", failure->code) &&
		       add_text(row, "rule", failure->rule) &&
		       add_text(row, "remediation", failure->remedy);
	return add_count(row, "entries", operation->entries > 1 ? operation->entries : 0) &&
	       add_count(row, "overwrites", operation->overwrites);
}

static const char *status_of(const struct call *call, const struct operations *operations)
{
	size_t failures = 0;

	for (size_t i = 0; i < operations->count; i++)
		failures += operation_has_failed(&operations->items[i]);
	if (failures == 0)
		return "success";
	return failures == operations->count || call_flag(call, "atomic") ? "failed" : "partial";
}

int report_operations(struct call *call, const struct operations *operations)
{
	auto_json cJSON *report = cJSON_CreateObject();
	size_t echoed = 0;

	bool is_whole = cJSON_AddStringToObject(report, "status", status_of(call, operations)) &&
			(!call_flag(call, "dryRun") || cJSON_AddTrueToObject(report, "dryRun"));
	cJSON *results = cJSON_AddArrayToObject(report, "results");

	for (size_t i = 0; is_whole && results && i < operations->count; i++) {
		cJSON *row = cJSON_CreateObject();

		is_whole = cJSON_AddItemToArray(results, row) &&
			   add_echo(row, &operations->items[i], &echoed) &&
			   add_outcome(row, &operations->items[i]);
	}
	return is_whole && results ? call_add_json(call, report) : -ENOMEM;
}
