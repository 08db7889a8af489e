/* wardfs doctor: the table of checks, and running and printing them. */
#include <fcntl.h>

#include "cli/doctor/check.h"
#include "cli/output.h"
#include "jail/jail.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/terminal.h"
#include "shared/text/text.h"

#define PATHS_SHOWN 20
#define MARGIN 25

void finding_add_path(struct doctor_finding *finding, const char *path)
{
	char escaped[TEXT_ESCAPED_SIZE(PATH_MAX)];

	cJSON_AddItemToArray(finding->paths,
			     cJSON_CreateString(text_escape(path, escaped, sizeof(escaped))));
}

enum status finding_from_error(struct doctor_finding *finding, const struct error *error)
{
	const char *remedy = NULL;

	for (const char *at = error->message; (at = strstr(at, "; ")); at++)
		remedy = at;
	if (!remedy)
		return finding_say(finding, STATUS_BROKEN, "%s", error->message);

	finding_advise(finding, "%s", remedy + 2);
	return finding_say(finding, STATUS_BROKEN, "%.*s", (int)(remedy - error->message),
			   error->message);
}

long sysctl_read(const char *name)
{
	auto_free char *text = NULL;
	char path[PATH_MAX];

	if (path_join(path, "/proc/sys", name) < 0 || file_read_path(path, KIB, &text) <= 0)
		return -1;

	return strtol(text, NULL, 10);
}

struct doctor_check {
	const char *name;
	check_function *perform;
	unsigned needs; /* enum prerequisite */
	unsigned shows; /* when it is ok */
};

static const struct doctor_check checks[] = {
	{ "fuse", check_fuse, .shows = WORKS_FUSE },
	{ "mount", check_mount, .needs = WORKS_FUSE, .shows = WORKS_MOUNT },
	{ "bubblewrap", check_bubblewrap, .shows = WORKS_BUBBLEWRAP },
	{ "namespaces", check_namespaces, .needs = WORKS_BUBBLEWRAP, .shows = WORKS_NAMESPACES },
	{ "jail", check_jail, .needs = WORKS_MOUNT | WORKS_NAMESPACES },
	{ "git", .perform = check_git },
	{ "stale-mounts", .perform = check_stale_mounts },
	{ "launcher", .perform = check_launcher },
	{ "limits", .perform = check_limits },
	{ "config", check_config, .shows = WORKS_WORKSPACE },
	{ "state", check_state, .needs = WORKS_WORKSPACE },
	{ "audit", check_audit, .needs = WORKS_WORKSPACE },
	{ "inotify", check_inotify, .needs = WORKS_WORKSPACE },
	{ "secrets", check_secrets, .needs = WORKS_WORKSPACE },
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

static void print_text(const struct doctor_check *check, enum status status,
		       const struct doctor_finding *finding)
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

static int print_json(const struct doctor_check *check, enum status status,
		      const struct doctor_finding *finding)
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

static enum status perform(const struct doctor_check *check, unsigned working,
			   struct doctor *doctor, struct doctor_finding *finding)
{
	auto_progress struct progress progress = { 0 };

	for (const struct doctor_check *earlier = checks; earlier < check; earlier++) {
		if (earlier->shows & check->needs & ~working)
			return finding_say(finding, STATUS_SKIPPED, "until \"%s\" is ok",
					   earlier->name);
	}
	progress_start(&progress, "checking");
	return check->perform(doctor, finding);
}

static enum exit_code run_checks(struct doctor *doctor)
{
	enum exit_code code = EXIT_OK;
	unsigned working = 0;

	for (const struct doctor_check *check = checks; check < checks + COUNT_OF(checks);
	     check++) {
		auto_json cJSON *paths = cJSON_CreateArray();
		struct doctor_finding finding = { .paths = paths };

		if (!paths) {
			log_line("cannot go on: out of memory");
			return EXIT_EXECUTION;
		}

		const enum status status = perform(check, working, doctor, &finding);

		if (status == STATUS_OK)
			working |= check->shows;
		if (status == STATUS_BROKEN)
			code = EXIT_VALIDATION;
		if (!doctor->invocation->json)
			print_text(check, status, &finding);
		else if (print_json(check, status, &finding) < 0)
			return EXIT_EXECUTION;
		fflush(stdout);
	}
	return code;
}

static enum exit_code run(const struct invocation *invocation)
{
	struct doctor doctor = { .invocation = invocation };

	if (jail_encloses_us()) {
		log_line("a jail hides what doctor looks at; run it outside");
		return EXIT_USAGE;
	}

	const enum exit_code code = run_checks(&doctor);

	config_free_scoped(&doctor.config);
	return code;
}

const struct command command_doctor = {
	.name = "doctor",
	.operands = "",
	.summary = "Check this system and workspace, and say how to fix what is wrong",
	.example = "wardfs doctor --workspace ~/project",
	.run = run,
};
