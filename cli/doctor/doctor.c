#include "cli/doctor/check.h"
#include "cli/output.h"
#include "jail/jail.h"
#include "shared/text/log.h"
#include "shared/text/terminal.h"

#define PATHS_SHOWN 20
#define MARGIN 25

struct check {
	const char *name;
	check_function *perform;
	unsigned needs; /* enum ground */
	unsigned shows; /* when it is ok */
};

static const struct check checks[] = {
	{ "fuse", check_fuse, .shows = GROUND_FUSE },
	{ "mount", check_mount, .needs = GROUND_FUSE, .shows = GROUND_MOUNT },
	{ "bubblewrap", check_bubblewrap, .shows = GROUND_BUBBLEWRAP },
	{ "namespaces", check_namespaces, .needs = GROUND_BUBBLEWRAP, .shows = GROUND_NAMESPACES },
	{ "jail", check_jail, .needs = GROUND_MOUNT | GROUND_NAMESPACES },
	{ "git", .perform = check_git },
	{ "stale-mounts", .perform = check_stale_mounts },
	{ "launcher", .perform = check_launcher },
	{ "limits", .perform = check_limits },
	{ "config", check_config, .shows = GROUND_WORKSPACE },
	{ "state", check_state, .needs = GROUND_WORKSPACE },
	{ "audit", check_audit, .needs = GROUND_WORKSPACE },
	{ "inotify", check_inotify, .needs = GROUND_WORKSPACE },
	{ "secrets", check_secrets, .needs = GROUND_WORKSPACE },
};

static const struct {
	const char *name;
	const char *colour;
} statuses[] = {
	[STATUS_OK] = { "ok", COLOUR_GREEN },
	[STATUS_WARNING] = { "warning", COLOUR_YELLOW },
	[STATUS_BROKEN] = { "broken", COLOUR_RED },
	[STATUS_SKIPPED] = { "skipped", COLOUR_PLAIN },
};

static void print_text(const struct check *check, enum status status, const struct finding *finding)
{
	const bool is_coloured = terminal_takes_colour(STDOUT_FILENO);
	const cJSON *path = finding->paths->child;

	printf("%s%-9s%s%-14s%s\n", is_coloured ? statuses[status].colour : "",
	       statuses[status].name, is_coloured ? COLOUR_PLAIN : "", check->name,
	       escaped(finding->summary.message).text);
	for (int i = 0; path && i < PATHS_SHOWN; i++, path = path->next)
		printf("%*s%s\n", MARGIN, "", path->valuestring);
	if (path)
		printf("%*sand %d more, which --json lists\n", MARGIN, "",
		       cJSON_GetArraySize(finding->paths) - PATHS_SHOWN);
	if (*finding->fix.message)
		printf("%*s%s\n", MARGIN - 2, "fix: ", escaped(finding->fix.message).text);
}

static int print_json(const struct check *check, enum status status, const struct finding *finding)
{
	auto_json cJSON *row = cJSON_CreateObject();
	const bool is_whole =
		json_add_escaped(row, "check", check->name) &&
		json_add_escaped(row, "status", statuses[status].name) &&
		json_add_escaped(row, "summary", finding->summary.message) &&
		json_add_escaped(row, "fix", *finding->fix.message ? finding->fix.message : NULL) &&
		cJSON_AddItemReferenceToObject(row, "paths", finding->paths);

	return print_json_line(is_whole ? row : NULL);
}

static enum status perform(const struct check *check, unsigned grounds,
			   struct examination *examination, struct finding *finding)
{
	auto_progress struct progress progress = { 0 };

	for (const struct check *earlier = checks; earlier < check; earlier++) {
		if (earlier->shows & check->needs & ~grounds)
			return finding_say(finding, STATUS_SKIPPED, "until \"%s\" is ok",
					   earlier->name);
	}
	progress_start(&progress, "checking");
	return check->perform(examination, finding);
}

static enum exit_code examine(struct examination *examination)
{
	enum exit_code code = EXIT_OK;
	unsigned grounds = 0;

	for (const struct check *check = checks; check < checks + COUNT_OF(checks); check++) {
		auto_json cJSON *paths = cJSON_CreateArray();
		struct finding finding = { .paths = paths };

		if (!paths) {
			log_line("cannot go on: out of memory");
			return EXIT_EXECUTION;
		}

		const enum status status = perform(check, grounds, examination, &finding);

		if (status == STATUS_OK)
			grounds |= check->shows;
		if (status == STATUS_BROKEN)
			code = EXIT_VALIDATION;
		if (!examination->invocation->json)
			print_text(check, status, &finding);
		else if (print_json(check, status, &finding) < 0)
			return EXIT_EXECUTION;
		fflush(stdout);
	}
	return code;
}

static enum exit_code run(const struct invocation *invocation)
{
	struct examination examination = { .invocation = invocation };

	if (jail_encloses_us()) {
		log_line("a jail hides what doctor looks at; run it outside");
		return EXIT_USAGE;
	}

	const enum exit_code code = examine(&examination);

	config_free_scoped(&examination.config);
	return code;
}

const struct command command_doctor = {
	.name = "doctor",
	.operands = "",
	.summary = "Check this system and workspace, and say how to fix what is wrong",
	.example = "wardfs doctor --workspace ~/project",
	.run = run,
};
