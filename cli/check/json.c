#include "cli/check/report.h"
#include "shared/fs/path.h"

int json_list_print(struct json_list *list, cJSON *item, bool is_whole)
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

static int print_omission(const struct omission *omission, void *list)
{
	cJSON *item = cJSON_CreateObject();

	return json_list_print(list, item,
			       json_add_escaped(item, "file", path_or_dot(omission->file->path)) &&
				       json_add_escaped(item, "checker", omission->checker) &&
				       json_add_escaped(item, "program", omission->program) &&
				       cJSON_AddStringToObject(item, "reason", omission->reason));
}

static int print_findings(const struct checked_files *files)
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

int report_as_json(const struct report *report)
{
	const struct totals *totals = &report->totals;
	const size_t *counts = totals->of_severity;

	printf("{\"statistics\":{\"files\":%zu,\"total\":%zu,\"errors\":%zu,\"warnings\":%zu,"
	       "\"info\":%zu,\"autoFixable\":%zu,\"fixed\":%zu},\n\"violations\":[",
	       totals->checked,
	       counts[SEVERITY_ERROR] + counts[SEVERITY_WARNING] + counts[SEVERITY_INFO],
	       counts[SEVERITY_ERROR], counts[SEVERITY_WARNING], counts[SEVERITY_INFO],
	       totals->fixable, totals->fixed);
	int r = print_findings(report->files);
	printf("],\n\"notRun\":[");
	r = r ?: files_each_omission(report->files, print_omission, &(struct json_list){ 0 });
	printf("],\n\"blocked\":[");
	r = r ?: print_paths(report->files, FILE_BLOCKED);
	printf("],\n\"ignored\":[");
	r = r ?: print_paths(report->files, FILE_IGNORED);
	puts("]}");
	return r;
}
