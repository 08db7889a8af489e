/* SARIF 2.1.0. It holds no snippets, since the line of a finding may hold a secret. */
#include "checks/custom/custom.h"
#include "cli/check/report.h"
#include "shared/fs/path.h"
#include "shared/text/encoding.h"
#include "shared/text/text.h"

#define SCHEMA                                                                \
	"https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/" \
	"sarif-schema-2.1.0.json"
#define ROOT_ID "WORKSPACE"

static const char *const levels[SEVERITY_COUNT] = { "error", "warning", "note" };

struct uri {
	char text[3 * PATH_MAX];
};

static struct uri uri_of(const char *path)
{
	struct uri uri;

	percent_encode(path, "/", uri.text, sizeof(uri.text));
	return uri;
}

/* To a viewer, {0} is a placeholder and [text](target) a link. */
static bool add_message(cJSON *object, const char *key, const char *text)
{
	auto_free char *escaped = malloc(2 * strlen(text) + 1);
	char *out = escaped;

	if (!escaped)
		return false;
	for (const bool has_link = strstr(text, "]("); *text; *out++ = *text++) {
		if (*text == '{' || *text == '}')
			*out++ = *text;
		else if (has_link && strchr("[]\\", *text))
			*out++ = '\\';
	}
	*out = '\0';
	return cJSON_AddStringToObject(cJSON_AddObjectToObject(object, key), "text", escaped);
}

/* Returns the physical location, or NULL. */
static cJSON *add_location(cJSON *object, const char *path)
{
	cJSON *locations = cJSON_AddArrayToObject(object, "locations");

	if (!locations || !cJSON_AddItemToArray(locations, cJSON_CreateObject()))
		return NULL;

	cJSON *physical = cJSON_AddObjectToObject(locations->child, "physicalLocation");
	cJSON *artifact = cJSON_AddObjectToObject(physical, "artifactLocation");
	const bool is_whole = cJSON_AddStringToObject(artifact, "uri", uri_of(path).text) &&
			      cJSON_AddStringToObject(artifact, "uriBaseId", ROOT_ID);
	return is_whole ? physical : NULL;
}

static bool add_region(cJSON *physical, const struct finding *finding)
{
	cJSON *region = cJSON_AddObjectToObject(physical, "region");

	return cJSON_AddNumberToObject(region, "startLine", finding->start.line) &&
	       cJSON_AddNumberToObject(region, "startColumn", finding->start.column + 1) &&
	       cJSON_AddNumberToObject(region, "endLine", finding->end.line) &&
	       cJSON_AddNumberToObject(region, "endColumn", finding->end.column + 1);
}

static int print_result(struct json_list *list, const char *path, const struct finding *finding)
{
	const char *message = finding->message;
	const char *joint = *message && strchr(".!?", message[strlen(message) - 1]) ? " " : ". ";
	cJSON *item = cJSON_CreateObject();
	char text[2 * sizeof(struct error)];

	snprintf(text, sizeof(text), "%s%s%s", message, finding->suggestion ? joint : "",
		 finding->suggestion ?: "");
	return json_list_print(
		list, item,
		cJSON_AddStringToObject(item, "ruleId", finding->rule) &&
			cJSON_AddStringToObject(item, "level", levels[finding->severity]) &&
			add_message(item, "message", text) &&
			add_region(add_location(item, path), finding));
}

static int print_notification(const struct omission *omission, void *list)
{
	const char *who = omission->program ?: omission->checker;
	cJSON *item = cJSON_CreateObject();
	char text[TEXT_ESCAPED_SIZE(sizeof(struct error)) + 100];

	snprintf(text, sizeof(text), "%s%s%s", who ?: "", who ? " did not run: " : "",
		 omission->reason);
	return json_list_print(list, item,
			       cJSON_AddStringToObject(item, "level", "error") &&
				       add_message(item, "message", text) &&
				       add_location(item, path_or_dot(omission->file->path)));
}

struct rule_printer {
	const struct checks *checks;
	struct json_list list;
	int outcome;
};

/* Pyright's rules have only their names. */
static void print_rule(void *record, void *context)
{
	struct rule_printer *printer = context;
	const char *name = ((const struct path_key *)record)->path;
	const struct check_rule *rule =
		check_rule_find(name) ?: custom_rules_find(printer->checks->custom_rules, name);
	cJSON *item = cJSON_CreateObject();
	char text[sizeof(struct error)];

	text_escape(rule ? rule->description : "", text, sizeof(text));
	const bool is_whole = cJSON_AddStringToObject(item, "id", name) &&
			      (!rule || add_message(item, "shortDescription", text));
	printer->outcome = json_list_print(&printer->list, item, is_whole) ?: printer->outcome;
}

/* Prints the results, and notes which rules they name. */
static int print_results(const struct checked_files *files, struct path_map *rules)
{
	struct json_list list = { 0 };
	int r = 0;

	for (size_t i = 0; i < files->count; i++) {
		const struct findings *findings = &files->items[i].result.findings;

		for (size_t n = 0; r == 0 && n < findings->count; n++)
			r = path_map_put(rules, findings->items[n].rule, sizeof(struct path_key))
				    ? print_result(&list, files->items[i].path, &findings->items[n])
				    : -ENOMEM;
	}
	return r;
}

int report_as_sarif(const struct report *report)
{
	auto_path_map struct path_map rules = { 0 };
	struct rule_printer printer = { .checks = report->checks };

	printf("{\"$schema\":\"" SCHEMA "\",\"version\":\"2.1.0\",\"runs\":[{"
	       "\"columnKind\":\"unicodeCodePoints\",\n"
	       "\"originalUriBaseIds\":{\"" ROOT_ID "\":{\"uri\":\"file://%s/\"}},\n\"results\":[",
	       uri_of(report->checks->config->workspace_root).text);
	int r = print_results(report->files, &rules);

	printf("],\n\"invocations\":[{\"executionSuccessful\":%s,\"toolExecutionNotifications\":[",
	       report->totals.omissions ? "false" : "true");
	r = r ?: files_each_omission(report->files, print_notification, &(struct json_list){ 0 });

	printf("]}],\n\"tool\":{\"driver\":{\"name\":\"wardfs\",\"version\":\"" WARDFS_VERSION
	       "\",\"rules\":[");
	path_map_each(&rules, print_rule, &printer);
	puts("]}}}]}");
	return r ?: printer.outcome;
}
