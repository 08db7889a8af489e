#include "policy/explain.h"
#include "cli/command.h"
#include "control/client.h"
#include "shared/fs/path.h"
#include "shared/state/mounts.h"
#include "shared/state/state.h"
#include "shared/text/terminal.h"
#include "shared/text/text.h"
#include "team/reserve/enforcer.h"

/* The policy for paths that lie in no view, made when the first such path comes. */
struct local_policy {
	struct config *config;
	struct policy *policy;
};

static void local_policy_release(struct local_policy *local_policy)
{
	policy_free_scoped(&local_policy->policy);
	config_free_scoped(&local_policy->config);
}

/*
 * Follows links only as far as a view or the workspace. From there policy follows them, and may
 * have something to say about one.
 */
static int locate(const char *typed, const char *workspace, char ret_path[static PATH_MAX],
		  struct view_mount *ret_view)
{
	char name[NAME_MAX + 1];
	char next[PATH_MAX];

	int r = path_resolve(*typed == '/' ? "/" : ".", ret_path);
	while (r >= 0 && path_next(&typed, name)) {
		const bool arrived = mounts_find_view(ret_path, ret_view) > 0 ||
				     (workspace && path_below(ret_path, workspace));

		if (arrived && !path_is_dots(name)) {
			r = path_push(ret_path, name);
			continue;
		}
		r = path_join(next, ret_path, name);
		if (r == 0)
			r = path_resolve(next, ret_path);
	}
	return r < 0 ? r : mounts_find_view(ret_path, ret_view);
}

static int ask_guard(const struct view_mount *view, const char *path, cJSON **ret_explanation,
		     struct error *error)
{
	auto_close const int connection = control_connect(view->control_socket, error);
	const int r = connection < 0
			      ? connection
			      : control_explain(connection, path_below(path, view->mountpoint),
						ret_explanation);

	if (r == -EPERM)
		return error_set(error, r,
				 "a sandbox keeps this command from the guard's socket; run it "
				 "outside that sandbox");
	if (r < 0)
		return error_set(error, r, "the guard of %s does not answer (%s); mount it again",
				 view->mountpoint, strerror(-r));
	return 0;
}

struct view_query {
	const char *path;
	cJSON *views;
};

static int add_view(int connection, void *context)
{
	const struct view_query *view_query = context;
	auto_json cJSON *explanation = NULL;

	if (control_explain(connection, view_query->path, &explanation) == 0 &&
	    cJSON_AddItemToArray(view_query->views, explanation))
		take_ptr(&explanation);
	return 0;
}

/* As for an agent that holds nothing. */
static int add_reservation(struct policy *policy, const char *state_folder, const char *path,
			   cJSON *explanation, struct error *error)
{
	scoped(enforcer_close_scoped) struct enforcer *enforcer = NULL;

	if (!reservation_store_exists(state_folder))
		return 0;

	const int r = enforcer_open(policy, state_folder, &enforcer, error);
	if (r == 0 && !enforcer_explain(enforcer, path, explanation))
		return error_wrap(error, -ENOMEM, "%s", path);
	return r;
}

/* By the settings as they are now, and by each live view, which may have been given others. */
static int explain_in_workspace(struct local_policy *local_policy, const char *path,
				cJSON **ret_explanation, struct error *error)
{
	auto_progress struct progress progress = { 0 };
	char state_folder[PATH_MAX];

	progress_start(&progress, "scanning the workspace");
	int r = state_locate(local_policy->config, state_folder, error);
	if (r == 0 && !local_policy->policy) {
		r = policy_new(local_policy->config, &local_policy->policy, error);
		if (r == 0)
			r = policy_start(local_policy->policy, &(struct surroundings){ 0 }, error);
	}
	if (r < 0)
		return r;

	*ret_explanation = explain_path(local_policy->policy, path);
	r = add_reservation(local_policy->policy, state_folder, path, *ret_explanation, error);
	if (r < 0)
		return r;

	struct view_query view_query = { path, cJSON_AddArrayToObject(*ret_explanation, "views") };
	return view_query.views ? control_each_guard(state_folder, add_view, &view_query)
				: error_wrap(error, -ENOMEM, "%s", path);
}

static int explain(const struct invocation *invocation, struct local_policy *local_policy,
		   const char *typed, cJSON **ret_explanation, struct error *error)
{
	struct view_mount view;
	char path[PATH_MAX];

	int r = locate(typed, NULL, path, &view);
	if (r == 0 && !local_policy->config &&
	    (r = invocation_load_config(invocation, NULL, &local_policy->config, error)) < 0)
		return r;
	if (r == 0)
		r = locate(typed, local_policy->config->workspace_root, path, &view);
	if (r < 0)
		return error_wrap(error, r, "%s", typed);
	if (r > 0)
		return ask_guard(&view, path, ret_explanation, error);

	const char *workspace = local_policy->config->workspace_root;
	const char *inside = path_below(path, workspace);
	/* With --workspace, a relative path that is not in it from here is meant from its root. */
	if (!inside && *typed != '/' && path_join(path, workspace, typed) == 0 &&
	    !text_after(typed, ".."))
		inside = path_below(path, workspace);
	if (!inside)
		return error_set(error, -EXDEV,
				 "%s is in no view, and outside the workspace %s; name its "
				 "workspace with --workspace",
				 typed, workspace);

	return explain_in_workspace(local_policy, inside, ret_explanation, error);
}

static void print_rule(const cJSON *denial)
{
	printf("    rule:   %s\n    source: %s\n", json_string(denial, "rule"),
	       json_string(denial, "source"));
	if (json_string(denial, "remedy"))
		printf("    remedy: %s\n", json_string(denial, "remedy"));
}

static void print_answers(const cJSON *explanation)
{
	static const char *const questions[] = { "list", "read", "write" };
	const cJSON *denials[COUNT_OF(questions) + 1] = { 0 };

	for (size_t i = 0; i < COUNT_OF(questions); i++)
		denials[i] = json_member(json_member(explanation, questions[i]), "denial");

	/* One rule that refuses several things is spelled out once, after the last of them. */
	for (size_t i = 0; i < COUNT_OF(questions); i++) {
		const bool goes_on = cJSON_Compare(denials[i], denials[i + 1], true);

		printf("  %-6s %s", questions[i], denials[i] ? "refused" : "allowed");
		if (!denials[i] || goes_on) {
			putchar('\n');
			continue;
		}
		printf(": %s\n", json_string(denials[i], "reason"));
		print_rule(denials[i]);
	}
}

static void print_findings(const cJSON *explanation)
{
	const cJSON *exemption = json_member(explanation, "exemption");
	const cJSON *latest = json_member(explanation, "latestRefusal");
	const cJSON *refusal = json_member(latest, "denial");

	print_answers(explanation);

	if (exemption) {
		printf("  Its name suggests a secret, but %s\n", json_string(exemption, "reason"));
		print_rule(exemption);
	}
	/* What was refused for another reason than the path's own: a size, a rate, a rename. */
	if (refusal &&
	    !cJSON_Compare(refusal, json_member(json_member(explanation, "write"), "denial"),
			   true)) {
		printf("  Refused %d s ago (%s): %s\n", json_member(latest, "secondsAgo")->valueint,
		       json_string(latest, "op"), json_string(refusal, "reason"));
		print_rule(refusal);
	}
}

static bool says_more(const cJSON *view, const cJSON *explanation)
{
	static const char *const keys[] = { "list", "read", "write", "latestRefusal" };

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (json_member(view, keys[i]) &&
		    !cJSON_Compare(json_member(view, keys[i]), json_member(explanation, keys[i]),
				   true))
			return true;
	return false;
}

static void print_text(const cJSON *explanation)
{
	const cJSON *view;

	printf("%s", json_string(explanation, "path"));
	if (json_string(explanation, "leadsTo"))
		printf(" -> %s", json_string(explanation, "leadsTo"));
	printf("  (in %s)\n", json_string(explanation, "workspace"));
	print_findings(explanation);

	cJSON_ArrayForEach(view, json_member(explanation, "views")) {
		if (says_more(view, explanation)) {
			printf("In the live view of %s:\n", json_string(view, "agent"));
			print_findings(view);
		}
	}
}

static enum exit_code run(const struct invocation *invocation)
{
	scoped(local_policy_release) struct local_policy local_policy = { 0 };
	struct error error;

	for (int i = 0; i < invocation->operand_count; i++) {
		auto_json cJSON *explanation = NULL;

		if (explain(invocation, &local_policy, invocation->operands[i], &explanation,
			    &error) < 0)
			return command_fail(EXIT_USAGE, &error);

		auto_free char *line =
			invocation->json ? cJSON_PrintUnformatted(explanation) : NULL;
		if (invocation->json && !line)
			return EXIT_EXECUTION;
		if (line)
			puts(line);
		else
			print_text(explanation);
	}
	return EXIT_OK;
}

const struct command command_explain = {
	.name = "explain",
	.operands = "PATH...",
	.min_operands = 1,
	.max_operands = INT_MAX,
	.summary = "Say what is allowed on a path, by which rule, and where that rule came from",
	.example = "wardfs explain /tmp/project-view/.env",
	.run = run,
};
