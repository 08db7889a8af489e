/* The tools enforce-file, list-agents and get-applicable-agents. */
#include "checks/checks.h"
#include "checks/checkers.h"
#include "checks/result.h"
#include "mcp/tools/call.h"
#include "mcp/tools/replace.h"
#include "mcp/tools/workspace.h"
#include "run/workspace_view.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/fs/path_map.h"
#include "shared/json/json.h"

#define VIOLATION_FRAME_BYTES 150 /* its keys and numbers */

static bool add_count(cJSON *object, const char *key, size_t count)
{
	return cJSON_AddNumberToObject(object, key, (double)count);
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
		cJSON *entry = json_append_object(entries);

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
	cJSON *object = json_append_object(violations);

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

/*
 * The reply of enforce-file. FILE is in the escaped form. Cuts RESULT to LIMIT of each severity.
 * NULL when out of memory.
 */
static cJSON *check_result_to_json(const char *file, struct check_result *result, size_t limit)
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

#define DEFAULT_LIMIT 10

struct enforced_file {
	char path[PATH_MAX];
	char resolved[PATH_MAX];
	struct bytes content;
	int fixed; /* how many findings the fixes removed */
};

static void enforced_file_release(struct enforced_file *subject)
{
	bytes_clear(&subject->content);
}

static struct check_request request_for(const struct enforced_file *subject,
					struct check_host *host)
{
	return (struct check_request){ subject->resolved, subject->content.data,
				       subject->content.length, host };
}

/* Code may be meant for a folder that is not there yet. */
static int resolve(struct call *call, struct enforced_file *subject)
{
	const int r = workspace_resolve_existing(call, subject->path, subject->resolved);

	return r < 0 ? call_fail_errno(call, r, subject->path) : 0;
}

static int take_code(const struct call *call, struct bytes *ret_content)
{
	ret_content->data = strdup(call_string(call, "code"));
	if (!ret_content->data)
		return -ENOMEM;
	ret_content->length = json_restore_nuls(ret_content->data);
	return 0;
}

static int read_content(struct call *call, int fd, struct enforced_file *subject)
{
	const ssize_t length = file_read_all(fd, SOURCE_MAX_BYTES, &subject->content.data);

	subject->content.length = (size_t)MAX(length, 0);
	if (length == -EFBIG)
		return call_fail(call, "FILE_SIZE_EXCEEDED",
				 "split the file, or leave it unchecked",
				 "%.300s: only files of up to %zu MiB can be checked",
				 subject->path, SOURCE_MAX_BYTES / MIB);
	return length < 0 ? call_fail_errno(call, (int)length, subject->path) : 0;
}

static int read_file(struct call *call, struct enforced_file *subject)
{
	struct stat status;

	auto_close const int fd = workspace_open_file(call, subject->path, &status);

	return fd < 0 ? fd : read_content(call, fd, subject);
}

static int fix_held_file(struct call *call, const struct held_file *file, void *context)
{
	struct enforced_file *subject = context;
	struct bytes fixed;
	struct error error;

	enforced_file_release(subject);

	const int r = held_file_exists(file) ? read_content(call, file->fd, subject) : -ENOENT;
	if (r < 0)
		return r;

	const struct check_request request = request_for(subject, NULL);

	subject->fixed = checks_fix(call->checks, &request, &fixed, &error);
	if (subject->fixed < 0)
		return call_fail(call, "FIX_FAILED", "leave out fix, and edit the file yourself",
				 "%.300s: %s", subject->path, error.message);
	if (!fixed.data)
		return 0;

	enforced_file_release(subject);
	subject->content = fixed;
	return replace_held_file(call, file, fixed.data, fixed.length);
}

static int load(struct call *call, struct enforced_file *subject)
{
	const bool has_code = call_string(call, "code");

	if (!call_flag(call, "fix"))
		return has_code ? take_code(call, &subject->content) : read_file(call, subject);
	if (has_code)
		return call_fail(call, "VALIDATION_ERROR", "save the code, then leave \"code\" out",
				 "\"fix\" changes the saved file, so it cannot go with \"code\"");
	return hold_file(call, subject->path, HOLD_TO_REVISE, fix_held_file, subject);
}

static int reply_unchecked(struct call *call, const char *file, const char *why)
{
	auto_json cJSON *reply = cJSON_CreateObject();

	return cJSON_AddStringToObject(reply, "message", why) &&
			       cJSON_AddStringToObject(reply, "filePath", file)
		       ? call_add_json(call, reply)
		       : -ENOMEM;
}

static int check(struct call *call, const struct enforced_file *subject)
{
	struct check_host host = { call->root_fd, &call->view->view_namespace, &call->cancelled };
	const struct check_request request =
		request_for(subject, call_flag(call, "quick") ? NULL : &host);
	const struct shown_path file = workspace_show(call, subject->path);
	auto_check_result struct check_result result = { 0 };
	struct error error;

	const int r = checks_run(call->checks, &request, &result, &error);
	if (r == -EILSEQ)
		return reply_unchecked(call, file.text, "No checker takes a binary file.");
	if (r < 0)
		return r;
	if (call->cancelled)
		return -ECANCELED;

	auto_json cJSON *reply = check_result_to_json(
		file.text, &result, (size_t)call_integer(call, "limitPerSeverity", DEFAULT_LIMIT));

	if (call_flag(call, "fix") && !cJSON_AddNumberToObject(reply, "fixed", subject->fixed))
		return -ENOMEM;
	return reply ? call_add_json(call, reply) : -ENOMEM;
}

static int fail_without_checks(struct call *call)
{
	return call_fail(call, "CHECKS_UNAVAILABLE", "tell the user, and go on without them", "%s",
			 checks_absence);
}

static int enforce_file(struct call *call)
{
	if (checks_absence)
		return fail_without_checks(call);

	scoped(enforced_file_release) struct enforced_file subject = { 0 };

	int r = workspace_file_argument(call, "filePath", subject.path);
	if (r < 0)
		return r;
	r = resolve(call, &subject);
	if (r < 0)
		return r;
	r = load(call, &subject);
	if (r < 0)
		return r;
	return check(call, &subject);
}

const struct tool tool_enforce_file = {
	.name = "enforce-file",
	.description = "Check a file for secrets and injection, and Python also for types (with "
		       "Pyright), docstrings and test coverage (with pytest). Gives the gravest "
		       "findings. What is under notRun was not checked.",
	.effect = TOOL_OVERWRITES,
	.writes_only_with = "fix",
	.path_argument = "filePath",
	.run = enforce_file,
};

/* In the names and replies of these tools, a checker is called an agent. */

static bool append_text(cJSON *array, const char *text)
{
	return array && cJSON_AddItemToArray(array, cJSON_CreateString(text));
}

static bool add_file_types(cJSON *types, const struct checker *checker)
{
	bool built = true;

	for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
		const char *const *extension = languages[language].extensions;

		for (; *extension && (checker->languages & LANGUAGE_BIT(language)); extension++)
			built &= append_text(types, *extension);
	}
	if (checker->languages & LANGUAGE_BIT(LANGUAGE_TEXT))
		built &= append_text(types, "*");
	return built;
}

static bool add_agent(cJSON *agents, const struct checker *checker)
{
	cJSON *agent = cJSON_CreateObject();

	return cJSON_AddItemToArray(agents, agent) &&
	       cJSON_AddStringToObject(agent, "name", checker->name) &&
	       cJSON_AddStringToObject(agent, "description", checker->description) &&
	       add_file_types(cJSON_AddArrayToObject(agent, "applicableFileTypes"), checker);
}

static int list_agents(struct call *call)
{
	if (checks_absence)
		return fail_without_checks(call);
	auto_json cJSON *reply = cJSON_CreateObject();
	cJSON *agents = cJSON_AddArrayToObject(reply, "agents");
	bool built = agents;

	for (size_t i = 0; built && i < CHECKER_COUNT; i++) {
		if (!check_name_is_disabled(call->config, checkers[i].name))
			built = add_agent(agents, &checkers[i]);
	}
	built = built && cJSON_AddNumberToObject(reply, "totalAgents", cJSON_GetArraySize(agents));
	return built ? call_add_json(call, reply) : -ENOMEM;
}

const struct tool tool_list_agents = {
	.name = "list-agents",
	.description = "List the checkers that enforce-file has, and the file types of each.",
	.effect = TOOL_READS,
	.run = list_agents,
};

static int get_applicable_agents(struct call *call)
{
	if (checks_absence)
		return fail_without_checks(call);
	auto_json cJSON *reply = cJSON_CreateObject();
	char path[PATH_MAX];

	const int r = workspace_path(call, "filePath", path);
	if (r < 0)
		return r;

	bool built = workspace_add_path(call, reply, "filePath", path);
	cJSON *names = cJSON_AddArrayToObject(reply, "applicableAgents");

	for (size_t i = 0; built && i < CHECKER_COUNT; i++) {
		if (checker_applies(&checkers[i], call->config, language_of(path)))
			built = append_text(names, checkers[i].name);
	}
	built = built && cJSON_AddNumberToObject(reply, "count", cJSON_GetArraySize(names));
	return built ? call_add_json(call, reply) : -ENOMEM;
}

const struct tool tool_get_applicable_agents = {
	.name = "get-applicable-agents",
	.description =
		"Name the checkers that enforce-file would run on a file, which need not exist.",
	.effect = TOOL_READS,
	.path_argument = "filePath",
	.run = get_applicable_agents,
};
