#include "mcp/files/batch/foresight.h"

#include "control/client.h"
#include "shared/text/text.h"

static int ask(struct call *call, struct planned_change planned_change)
{
	struct denial denial;
	const int r = control_check_planned(call->control, &planned_change, &denial);

	return r > 0 ? call_deny(call, &denial, planned_change.path) : r;
}

int foresee_reading(struct call *call, const struct entry *entry)
{
	struct denial denial;

	/* The answer for a link would be about its target. */
	if (!entry->real_path || entry->text || S_ISLNK(entry->mode))
		return 0;

	const int r = control_check(call->control, entry->real_path, false, &denial);
	if (r <= 0)
		return r;

	/* The person is asked when it is opened. */
	return text_after(denial.rule, "askPaths") ? 0 : call_deny(call, &denial, entry->real_path);
}

int foresee_creation(struct call *call, const char *path, const struct entry *model)
{
	return ask(call, (struct planned_change){ PLANNED_CREATE, path, NULL, model->mode & S_IFMT,
						  model->size });
}

/* Policy is asked about the place where it still is, which a move may not make weaker. */
int foresee_deletion(struct call *call, const struct entry *entry)
{
	return entry->is_original ? ask(call, (struct planned_change){ .change = PLANNED_DELETE,
								       .path = entry->real_path })
				  : 0;
}

int foresee_move(struct call *call, const struct entry *entry, const char *to)
{
	if (!entry->is_original || text_equal(entry->real_path, to))
		return foresee_creation(call, to, entry);
	return ask(call, (struct planned_change){ PLANNED_MOVE, entry->real_path, to,
						  entry->mode & S_IFMT, 0 });
}

int foresee_parents(struct call *call, const struct spot *spot)
{
	const char *slash = spot->path + spot->folder_length;
	char folder[PATH_MAX];
	int r = 0;

	if (!spot->folder)
		return call_fail(call, "INVALID_OPERATION", "name something inside it",
				 "the workspace itself cannot be moved, replaced or deleted");
	if (spot->folder->is_locked)
		return call_fail_errno(call, -EACCES, spot->path);

	while (r == 0 && (slash = strchr(slash + 1, '/'))) {
		text_copy(folder, (size_t)(slash - spot->path) + 1, spot->path);
		r = foresee_creation(call, folder, &(struct entry){ .mode = S_IFDIR });
	}
	return r;
}
