/* Finds and opens a workspace's audit, for `wardfs audit` and its subcommands. */
#include "cli/audit/audit.h"

#include <poll.h>

#include "audit/database.h"
#include "audit/log.h"
#include "shared/state/state.h"
#include "shared/text/log.h"

#define FOLLOW_INTERVAL_MS 200

/* What is committed is worth reading even if some is not. */
static void recover(struct audit *audit)
{
	struct error error;
	const bool has_failed = audit_recover(audit->folder, &error) < 0;

	if (has_failed && !audit->has_failed_to_recover)
		log_line("the last events of a run may be missing: %s", error.message);
	audit->has_failed_to_recover = has_failed;
}

enum exit_code audit_locate(const struct invocation *invocation, struct audit *audit)
{
	struct error error;
	const int r = invocation_option(invocation, "launcher")
			      ? invocation_load_launcher_config(invocation, &audit->config, &error)
			      : invocation_load_config(invocation, NULL, &audit->config, &error);

	if (r < 0 || state_find_nearest(audit->config, audit->folder, &error) < 0 ||
	    audit_database_path(audit->folder, audit->database, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

	recover(audit);
	return EXIT_OK;
}

bool audit_exists(const struct audit *audit)
{
	return access(audit->database, F_OK) == 0 || errno != ENOENT;
}

void audit_explain_absence(const struct audit *audit)
{
	log_line("%s has no audit yet; mount it, or name another workspace with --workspace",
		 audit->config->workspace_root);
}

enum exit_code audit_open(struct audit *audit)
{
	struct error error;

	if (!audit_exists(audit)) {
		audit_explain_absence(audit);
		return EXIT_USAGE;
	}

	const int r = audit_database_open(audit->folder, &audit->store, &error);
	return r < 0 ? audit_fail(r, &error) : EXIT_OK;
}

enum exit_code audit_fail(int code, const struct error *error)
{
	return command_fail(code == -EBADMSG ? EXIT_VALIDATION : EXIT_EXECUTION, error);
}

bool audit_pause(struct audit *audit)
{
	struct pollfd output = { .fd = STDOUT_FILENO };

	if (fflush(stdout) != 0 || poll(&output, 1, FOLLOW_INTERVAL_MS) > 0)
		return false;
	recover(audit);
	return true;
}

bool audit_await_first_run(struct audit *audit)
{
	if (!audit_exists(audit))
		log_line("waiting for the first run in %s", audit->config->workspace_root);
	while (!audit_exists(audit))
		if (!audit_pause(audit))
			return false;
	return true;
}

void audit_release(struct audit *audit)
{
	store_close_scoped(&audit->store);
	config_free_scoped(&audit->config);
}
