#include <dirent.h>

#include "shared/audit/commit.h"
#include "shared/audit/database.h"
#include "shared/audit/log.h"
#include "shared/base/path.h"
#include "shared/base/text.h"

DEFINE_SCOPED(DIR, closedir)

static int recover_spool(const char *state_folder, const char *name, struct error *error)
{
	auto_spool struct spool *spool = NULL;
	auto_store struct store *store = NULL;
	char path[PATH_MAX];

	int r = path_join(path, state_folder, name);
	if (r < 0)
		return error_wrap(error, r, "cannot read %s in %s", name, state_folder);

	r = spool_adopt(path, &spool, error);
	if (r <= 0)
		return r;
	return audit_database_open(state_folder, &store, error) ?: commit_rest(store, spool, error);
}

int audit_recover(const char *state_folder, struct error *error)
{
	scoped(closedir_scoped) DIR *folder = opendir(state_folder);
	if (!folder && errno == ENOENT)
		return 0;
	if (!folder)
		return error_wrap(error, last_error(), "cannot read %s", state_folder);

	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (!text_ends_with(entry->d_name, SPOOL_SUFFIX))
			continue;

		const int r = recover_spool(state_folder, entry->d_name, error);
		if (r < 0)
			return r;
	}
	return 0;
}
