#include "fuse/journal/view_journal.h"

#include "shared/fs/path.h"
#include "shared/text/text.h"

int view_journal_open(struct view_journal *journal, const struct config *config,
		      const struct audit_run *run, struct error *error)
{
	const struct pattern_source source = { &config->journal_exclude, SETTING_JOURNAL_EXCLUDE,
					       RULE_JOURNAL_FULL, 0 };
	const struct run_plan plan = { .workspace = run->workspace,
				       .agent = run->agent,
				       .command = run->command };

	const int r = patterns_add(&journal->excluded, &source, run->workspace, error)
			      ?: recorder_open(run->state_folder, &plan, config->max_journal_bytes,
					       &journal->recorder, error);
	if (r < 0)
		return r;

	journal->run = recorder_run(journal->recorder);
	text_copy(journal->state_folder, PATH_MAX, run->state_folder);
	return 0;
}

int view_journal_refuse(const struct view_journal *journal, int result, struct refusal *refusal)
{
	const int cause = recorder_failure(journal->recorder);

	if (result == RECORDER_FULL)
		return refuse(refusal, RULE_JOURNAL_FULL);
	return refuse(refusal, cause == -ENOSPC || cause == -EDQUOT ? RULE_JOURNAL_DISK
								    : RULE_JOURNAL_FAILED);
}

void view_journal_close(struct view_journal *journal)
{
	recorder_close_scoped(&journal->recorder);
	patterns_release(&journal->excluded);
}

static bool covers(const struct pattern *pattern, const char *path, bool is_folder)
{
	char folder[PATH_MAX];

	text_copy(folder, sizeof(folder), path);
	path_pop(folder);
	return (*path && glob_matches(&pattern->glob, path, is_folder)) ||
	       (*folder && glob_covers(&pattern->glob, folder));
}

bool view_journal_excludes(const struct view_journal *journal, const char *path, bool is_folder)
{
	for (size_t i = 0; i < journal->excluded.count; i++)
		if (covers(&journal->excluded.items[i], path, is_folder))
			return true;
	return false;
}

void view_journal_include(struct view_journal *journal, const char *path, bool is_folder)
{
	struct patterns *excluded = &journal->excluded;

	for (size_t i = excluded->count; i-- > 0;) {
		if (covers(&excluded->items[i], path, is_folder)) {
			glob_release(&excluded->items[i].glob);
			excluded->items[i] = excluded->items[--excluded->count];
		}
	}
}
