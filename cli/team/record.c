#include "cli/team/record.h"

#include "journal/recorder.h"
#include "shared/fs/path_map.h"
#include "shared/state/state.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

struct report {
	const char *state_folder;
	const char *workspace;
	struct audit_event event;
	const struct reservations *broken; /* if there are any, the event is made for each */
};

static int add_events(struct audit_log *log, const struct report *report)
{
	struct audit_event event = report->event;
	int r = 0;

	event.pid = getpid();
	if (!report->broken)
		return audit_log_event(log, &event);

	for (size_t i = 0; r == 0 && i < report->broken->count; i++) {
		event.path = report->broken->items[i].pattern;
		event.path2 = report->broken->items[i].agent;
		r = audit_log_event(log, &event);
	}
	return r;
}

static int write_run(const struct report *report, struct error *error)
{
	const struct run_plan plan = { report->workspace, TEAM_PERSON, "team", 0 };
	scoped(recorder_close_scoped) struct recorder *recorder = NULL;
	struct audit_log *log;

	int r = recorder_open_with_audit(report->state_folder, &plan, &recorder, &log, error);
	if (r < 0)
		return r;

	r = add_events(log, report);
	return audit_log_close(log, error) ?: (r < 0 ? error_wrap(error, r, "the spool") : 0);
}

static void record(const struct desk *desk, const struct report *report)
{
	struct error error;

	if (desk->config->enable_audit_log && write_run(report, &error) < 0)
		log_line("this is missing from the audit: %s", error.message);
}

void record_broken(const struct desk *desk, const struct reservations *broken)
{
	record(desk, &(struct report){ desk->state_folder,
				       desk->config->workspace_root,
				       { .op = "unreserve", .bytes = -1 },
				       broken });
}

static void record_once(const struct desk *desk, const struct report *report, struct path_map *done)
{
	if (!reservation_store_exists(report->state_folder) ||
	    path_map_get(done, report->state_folder))
		return;

	path_map_put(done, report->state_folder, sizeof(struct path_key));
	record(desk, report);
}

void record_for_project(const struct desk *desk, const cJSON *members, struct audit_event event)
{
	auto_path_map struct path_map done = { 0 };
	struct config theirs = *desk->config;
	char state_dir[PATH_MAX];
	char workspace[TEXT_ESCAPED_SIZE(PATH_MAX)];
	char folder[PATH_MAX];
	struct error ignored;
	const cJSON *member;

	theirs.state_dir = strcpy(state_dir, desk->state_dir);
	theirs.workspace_root = workspace;
	cJSON_ArrayForEach(member, members) {
		text_copy(workspace, sizeof(workspace), json_string(member, "workspace") ?: "");
		text_unescape(workspace);
		if (state_locate(&theirs, folder, &ignored) == 0)
			record_once(desk, &(struct report){ folder, workspace, event, NULL },
				    &done);
	}
	record_once(
		desk,
		&(struct report){ desk->state_folder, desk->config->workspace_root, event, NULL },
		&done);
}
