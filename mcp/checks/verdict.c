#include "mcp/checks/verdict.h"

#include "mcp/call.h"
#include "shared/fs/path_map.h"

#define VIOLATION_FRAME_BYTES 150 /* its keys and numbers */

static bool add_count(cJSON *object, const char *key, size_t count)
{
	return cJSON_AddNumberToObject(object, key, (double)count);
}

static cJSON *add_object(cJSON *array)
{
	cJSON *object = array ? cJSON_CreateObject() : NULL;

	return cJSON_AddItemToArray(array, object) ? object : NULL;
}

static bool add_executed(cJSON *reply, const struct check_result *result)
{
	cJSON *names = cJSON_AddArrayToObject(reply, "agentsExecuted");
	bool built = names;

	for (size_t i = 0; built && i < CHECKER_COUNT; i++) {
		if (result->has_run[i])
			built = cJSON_AddItemToArray(names, cJSON_CreateString(checkers[i].name));
	}
	return built;
}

static bool add_not_run(cJSON *reply, const struct check_result *result)
{
	cJSON *entries = result->not_run_count ? cJSON_AddArrayToObject(reply, "notRun") : NULL;
	bool built = true;

	for (size_t i = 0; built && i < result->not_run_count; i++) {
		const struct not_run *part = &result->not_run[i];
		cJSON *entry = add_object(entries);

		built = cJSON_AddStringToObject(entry, "agent", part->checker) &&
			(!part->program ||
			 cJSON_AddStringToObject(entry, "program", part->program)) &&
			cJSON_AddStringToObject(entry, "reason", part->reason);
	}
	return built;
}

static bool add_statistics(cJSON *reply, const struct statistics *statistics)
{
	cJSON *object = cJSON_AddObjectToObject(reply, "statistics");

	return add_count(object, "total", statistics->total) &&
	       add_count(object, "errors", statistics->of_severity[SEVERITY_ERROR]) &&
	       add_count(object, "warnings", statistics->of_severity[SEVERITY_WARNING]) &&
	       add_count(object, "info", statistics->of_severity[SEVERITY_INFO]) &&
	       add_count(object, "autoFixable", statistics->fixable) &&
	       add_count(object, "uniqueFiles", statistics->total > 0) &&
	       add_count(object, "uniqueRules", statistics->unique_rules);
}

static bool add_filtered(cJSON *reply, size_t shown, size_t total)
{
	cJSON *object = cJSON_AddObjectToObject(reply, "filtered");
	char reduction[24];

	snprintf(reduction, sizeof(reduction), "%zu%%",
		 (100 * (total - shown) + total / 2) / MAX(total, 1));
	return add_count(object, "shown", shown) && add_count(object, "total", total) &&
	       cJSON_AddStringToObject(object, "reduction", reduction) &&
	       (shown == total ||
		cJSON_AddStringToObject(object, "rest", "fix these, or raise limitPerSeverity"));
}

/* Advice is given once. */
static bool has_new_suggestion(struct path_map *given, const struct finding *finding)
{
	if (!finding->suggestion || path_map_get(given, finding->suggestion))
		return false;

	path_map_put(given, finding->suggestion, sizeof(struct path_key));
	return true;
}

static bool add_violation(cJSON *violations, const char *file, const struct finding *finding,
			  struct path_map *suggestions)
{
	cJSON *object = add_object(violations);

	return cJSON_AddStringToObject(object, "file", file) &&
	       finding_add_to_json(object, finding, has_new_suggestion(suggestions, finding));
}

static size_t count_fitting(const char *file, const struct findings *findings)
{
	size_t bytes = 0;

	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = &findings->items[i];

		bytes += VIOLATION_FRAME_BYTES + strlen(file) + strlen(finding->rule) +
			 strlen(finding->message) + strlen(finding->suggestion ?: "");
		if (bytes > CALL_MAX_TEXT_BYTES)
			return i;
	}
	return findings->count;
}

cJSON *verdict_to_json(const char *file, struct check_result *result, size_t limit)
{
	const struct statistics statistics = findings_count(&result->findings);
	auto_json cJSON *reply = cJSON_CreateObject();
	auto_path_map struct path_map suggestions = { 0 };

	findings_cut(&result->findings, limit);

	const size_t shown = count_fitting(file, &result->findings);
	bool built = cJSON_AddStringToObject(reply, "filePath", file) &&
		     add_executed(reply, result) && add_not_run(reply, result) &&
		     add_statistics(reply, &statistics) &&
		     add_filtered(reply, shown, statistics.total);
	cJSON *violations = cJSON_AddArrayToObject(reply, "violations");

	for (size_t i = 0; built && i < shown; i++)
		built = add_violation(violations, file, &result->findings.items[i], &suggestions);
	return built && violations ? take_ptr(&reply) : NULL;
}
