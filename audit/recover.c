#include <fcntl.h>

#include "audit/commit.h"
#include "audit/database.h"
#include "audit/log.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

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
	auto_listing struct listing listing = { 0 };
	auto_close const int fd = checked(open(state_folder, O_PATH | O_DIRECTORY | O_CLOEXEC));

	int r = fd < 0 ? fd : listing_read(fd, "", &listing);
	if (r < 0)
		return r == -ENOENT ? 0 : error_wrap(error, r, "cannot read %s", state_folder);

	for (int i = 0; i < listing.count && r >= 0; i++)
		if (text_ends_with(listing.entries[i]->d_name, SPOOL_SUFFIX))
			r = recover_spool(state_folder, listing.entries[i]->d_name, error);
	return MIN(r, 0);
}
