/* Prints the result of `wardfs check` as text, JSON or SARIF. */
#include "cli/check/report.h"

#include "cli/output.h"
#include "shared/fs/path.h"
#include "shared/text/encoding.h"
#include "shared/text/terminal.h"
#include "shared/text/text.h"

/* Text. */

struct text_printer {
	const char *workspace;
	char here[PATH_MAX];
	bool is_coloured;
	struct path_map reasons;
};

/* One cause, such as a missing program, is told once for all its files. */
struct omission_reason {
	struct path_key key;
	const struct checked_file *first;
	size_t count;
};

/* As an editor or a terminal would open it from here. */
static struct shown show(const struct text_printer *printer, const char *path)
{
	char absolute[PATH_MAX];

	if (path_join(absolute, printer->workspace, path) < 0)
		return escaped(path);
	return escaped(path_or_dot(path_below(absolute, printer->here) ?: absolute));
}

static const char *colour(const struct text_printer *printer, const char *sequence)
{
	return printer->is_coloured ? sequence : "";
}

static void print_findings(const struct text_printer *printer, const struct checked_file *file)
{
	static const char *const colours[SEVERITY_COUNT] = { COLOUR_RED, COLOUR_YELLOW,
							     COLOUR_CYAN };
	const struct findings *findings = &file->result.findings;

	if (findings->count == 0)
		return;

	const struct shown name = show(printer, file->path);
	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = &findings->items[i];

		printf("%s:%u:%u: %s%s%s: %s [%s]\n", name.text, finding->start.line,
		       finding->start.column + 1, colour(printer, colours[finding->severity]),
		       severity_names[finding->severity], colour(printer, COLOUR_PLAIN),
		       finding->message, finding->rule);
		if (finding->suggestion)
			printf("    %s\n", finding->suggestion);
	}
}

static int count_reason(const struct check_omission *omission, void *context)
{
	struct text_printer *printer = context;
	const char *who = omission->program ?: omission->checker;
	auto_free char *text = NULL;

	if (asprintf(&text, "%s%s%s", who ?: "", who ? " did not run: " : "", omission->reason) <
	    0) {
		text = NULL;
		return -ENOMEM;
	}

	struct omission_reason *reason = path_map_put(&printer->reasons, text, sizeof(*reason));
	if (!reason)
		return -ENOMEM;
	reason->first = reason->first ?: omission->file;
	reason->count++;
	return 0;
}

static void print_reason(void *record, void *context)
{
	const struct omission_reason *reason = record;
	const struct text_printer *printer = context;

	printf("%s", show(printer, reason->first->path).text);
	if (reason->count > 1)
		printf(" and %zu more", reason->count - 1);
	printf(": %sincomplete%s: %s\n", colour(printer, COLOUR_RED), colour(printer, COLOUR_PLAIN),
	       reason->key.path);
}

static const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

static void print_totals(const struct check_totals *totals)
{
	const size_t *counts = totals->of_severity;

	printf("%zu file%s checked%s: %zu error%s, %zu warning%s", totals->checked,
	       plural(totals->checked), totals->omissions ? ", but not in full" : "",
	       counts[SEVERITY_ERROR], plural(counts[SEVERITY_ERROR]), counts[SEVERITY_WARNING],
	       plural(counts[SEVERITY_WARNING]));
	if (counts[SEVERITY_INFO])
		printf(", %zu info", counts[SEVERITY_INFO]);
	if (totals->fixed)
		printf("; %zu fixed, which wardfs undo takes back", totals->fixed);
	if (totals->fixable)
		printf("; --fix can fix %zu", totals->fixable);
	if (totals->blocked)
		printf("; %zu blocked path%s not read", totals->blocked, plural(totals->blocked));
	if (totals->ignored)
		printf("; %zu ignored path%s changed, which --json lists", totals->ignored,
		       plural(totals->ignored));
	putchar('\n');
}

int report_as_text(const struct check_summary *report)
{
	struct text_printer printer = { .workspace = report->checks->config->workspace_root,
					.is_coloured = terminal_takes_colour(STDOUT_FILENO) };

	if (path_resolve(".", printer.here) < 0)
		text_copy(printer.here, sizeof(printer.here), printer.workspace);
	for (size_t i = 0; i < report->files->count; i++)
		print_findings(&printer, &report->files->items[i]);

	const int r = checked_files_each_omission(report->files, count_reason, &printer);
	path_map_each(&printer.reasons, print_reason, &printer);
	path_map_clear(&printer.reasons);
	print_totals(&report->totals);
	return r;
}

/* JSON. */

/* Prints the items of a JSON array one a line, so that no report is in memory twice. */
struct json_list {
	size_t count;
};

/* Frees ITEM. With IS_WHOLE false, memory ran out while it was made. */
static int json_list_print(struct json_list *list, cJSON *item, bool is_whole)
{
	auto_free char *line = is_whole ? cJSON_PrintUnformatted(item) : NULL;

	cJSON_Delete(item);
	if (!line)
		return -ENOMEM;
	printf("%s\n%s", list->count++ ? "," : "", line);
	return 0;
}

static int print_finding(struct json_list *list, const char *path, const struct finding *finding)
{
	cJSON *item = cJSON_CreateObject();

	return json_list_print(list, item,
			       json_add_escaped(item, "file", path) &&
				       finding_add_to_json(item, finding, true));
}

static int print_omission(const struct check_omission *omission, void *list)
{
	cJSON *item = cJSON_CreateObject();

	return json_list_print(list, item,
			       json_add_escaped(item, "file", path_or_dot(omission->file->path)) &&
				       json_add_escaped(item, "checker", omission->checker) &&
				       json_add_escaped(item, "program", omission->program) &&
				       cJSON_AddStringToObject(item, "reason", omission->reason));
}

static int print_json_findings(const struct checked_files *files)
{
	struct json_list list = { 0 };
	int r = 0;

	for (size_t i = 0; i < files->count; i++) {
		const struct checked_file *file = &files->items[i];

		for (size_t n = 0; r == 0 && n < file->result.findings.count; n++)
			r = print_finding(&list, file->path, &file->result.findings.items[n]);
	}
	return r;
}

static int print_paths(const struct checked_files *files, enum file_state state)
{
	struct json_list list = { 0 };
	int r = 0;

	for (size_t i = 0; r == 0 && i < files->count; i++) {
		if (files->items[i].state != state)
			continue;

		cJSON *item = cJSON_CreateObject();
		r = json_list_print(&list, item,
				    json_add_escaped(item, "file", files->items[i].path));
	}
	return r;
}

int report_as_json(const struct check_summary *report)
{
	const struct check_totals *totals = &report->totals;
	const size_t *counts = totals->of_severity;

	printf("{\"statistics\":{\"files\":%zu,\"total\":%zu,\"errors\":%zu,\"warnings\":%zu,"
	       "\"info\":%zu,\"autoFixable\":%zu,\"fixed\":%zu},\n\"violations\":[",
	       totals->checked,
	       counts[SEVERITY_ERROR] + counts[SEVERITY_WARNING] + counts[SEVERITY_INFO],
	       counts[SEVERITY_ERROR], counts[SEVERITY_WARNING], counts[SEVERITY_INFO],
	       totals->fixable, totals->fixed);
	int r = print_json_findings(report->files);
	printf("],\n\"notRun\":[");
	if (r == 0)
		r = checked_files_each_omission(report->files, print_omission,
						&(struct json_list){ 0 });
	printf("],\n\"blocked\":[");
	if (r == 0)
		r = print_paths(report->files, FILE_BLOCKED);
	printf("],\n\"ignored\":[");
	if (r == 0)
		r = print_paths(report->files, FILE_IGNORED);
	puts("]}");
	return r;
}

/* SARIF 2.1.0. It holds no snippets, since the line of a finding may hold a secret. */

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

static int print_notification(const struct check_omission *omission, void *list)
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
	const struct check_rule *rule = checks_find_rule(printer->checks, name);
	cJSON *item = cJSON_CreateObject();
	char text[sizeof(struct error)];

	text_escape(rule ? rule->description : "", text, sizeof(text));
	const bool is_whole = cJSON_AddStringToObject(item, "id", name) &&
			      (!rule || add_message(item, "shortDescription", text));
	const int r = json_list_print(&printer->list, item, is_whole);
	if (r < 0)
		printer->outcome = r;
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

int report_as_sarif(const struct check_summary *report)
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
	if (r == 0)
		r = checked_files_each_omission(report->files, print_notification,
						&(struct json_list){ 0 });

	printf("]}],\n\"tool\":{\"driver\":{\"name\":\"wardfs\",\"version\":\"" WARDFS_VERSION
	       "\",\"rules\":[");
	path_map_each(&rules, print_rule, &printer);
	puts("]}}}]}");
	return r < 0 ? r : printer.outcome;
}
