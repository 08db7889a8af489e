#include "checks/core/finding.h"

#include "shared/base/array.h"
#include "shared/base/tree.h"
#include "shared/fs/path_map.h"
#include "shared/text/text.h"

static void release(struct finding *finding)
{
	free(finding->rule);
	free(finding->message);
	free(finding->suggestion);
	free(finding->replacement);
}

/* Replaces TEXT with a copy of its own. */
static bool own(char **text)
{
	return !*text || (*text = strdup(*text));
}

int findings_add(struct findings *findings, const struct finding *finding)
{
	if (!ARRAY_MAKE_ROOM(findings->items, findings->count))
		return -ENOMEM;

	struct finding copy = *finding;
	char **const texts[] = { &copy.rule, &copy.message, &copy.suggestion, &copy.replacement };
	bool is_whole = true;

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		is_whole &= own(texts[i]);
	if (!is_whole) {
		release(&copy);
		return -ENOMEM;
	}
	findings->items[findings->count++] = copy;
	return 0;
}

int findings_extend(struct findings *findings, const struct findings *more)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < more->count; i++)
		r = findings_add(findings, &more->items[i]);
	return r;
}

static int compare(const void *left, const void *right)
{
	const struct finding *a = left;
	const struct finding *b = right;

	return TREE_COMPARE(a->severity, b->severity)
		?: TREE_COMPARE(a->start.line, b->start.line)
		?: TREE_COMPARE(a->start.column, b->start.column)
		?: strcmp(a->rule, b->rule)
		?: strcmp(a->message, b->message);
}

void findings_sort(struct findings *findings)
{
	if (findings->count > 0)
		qsort(findings->items, findings->count, sizeof(*findings->items), compare);
}

void findings_cut(struct findings *findings, size_t limit)
{
	size_t seen[SEVERITY_COUNT] = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < findings->count; i++) {
		if (seen[findings->items[i].severity]++ < limit)
			findings->items[kept++] = findings->items[i];
		else
			release(&findings->items[i]);
	}
	findings->count = kept;
}

bool finding_add_to_json(cJSON *object, const struct finding *finding, bool with_suggestion)
{
	return cJSON_AddNumberToObject(object, "line", finding->start.line) &&
	       cJSON_AddNumberToObject(object, "column", finding->start.column) &&
	       cJSON_AddStringToObject(object, "severity", severity_names[finding->severity]) &&
	       cJSON_AddStringToObject(object, "rule", finding->rule) &&
	       cJSON_AddStringToObject(object, "message", finding->message) &&
	       (!with_suggestion || !finding->suggestion ||
		cJSON_AddStringToObject(object, "suggestion", finding->suggestion)) &&
	       cJSON_AddBoolToObject(object, "autoFixable", finding->replacement != NULL);
}

struct statistics findings_count(const struct findings *findings)
{
	struct statistics statistics = { .total = findings->count };
	auto_path_map struct path_map rules = { 0 };

	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = &findings->items[i];

		statistics.of_severity[finding->severity]++;
		statistics.fixable += finding->replacement != NULL;
		path_map_put(&rules, finding->rule, sizeof(struct path_key));
	}
	statistics.unique_rules = rules.count;
	return statistics;
}

void findings_clear(struct findings *findings)
{
	findings_cut(findings, 0);
	free(findings->items);
	*findings = (struct findings){ 0 };
}
