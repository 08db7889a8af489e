#include "control/views.h"

#include <fcntl.h>

#include "control/client.h"
#include "control/person.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/state/mounts.h"
#include "shared/state/state.h"
#include "shared/text/text.h"

int views_each(const char *state_folder, int (*visit)(int connection, void *context), void *context)
{
	auto_listing struct listing listing = { 0 };
	char views[PATH_MAX];
	char socket_path[PATH_MAX];
	struct error ignored;
	int r = 0;

	auto_close const int fd =
		path_join(views, state_folder, STATE_VIEWS) ?: open(views, O_PATH | O_CLOEXEC);
	listing_read(fd, "", &listing);
	for (int i = 0; r == 0 && i < listing.count; i++) {
		const char *name = listing.entries[i]->d_name;

		if (!text_ends_with(name, VIEW_SOCKET_SUFFIX) ||
		    path_join(socket_path, views, name) < 0)
			continue;

		auto_close const int connection = control_connect(socket_path, &ignored);
		if (connection >= 0)
			r = visit(connection, context);
	}
	return r;
}

static int ask_guard(const char *views, const char *socket_name, uint64_t number, const char *name)
{
	char path[PATH_MAX];
	struct error error;

	if (!text_ends_with(socket_name, VIEW_SOCKET_SUFFIX) ||
	    path_join(path, views, socket_name) < 0)
		return -ESRCH;

	auto_close const int connection = control_connect(path, &error);
	const int r = connection < 0 ? -ESRCH : control_checkpoint(connection, number, name);
	return r == -ECONNRESET || r == -EOPNOTSUPP || r == -EPERM ? -ESRCH : r;
}

int control_mark_checkpoint(const char *state_folder, uint64_t number, const char *name)
{
	auto_listing struct listing listing = { 0 };
	char views[PATH_MAX];

	auto_close const int fd = path_join(views, state_folder, STATE_VIEWS)
					  ?: checked(open(views, O_PATH | O_DIRECTORY | O_CLOEXEC));
	int r = MIN(fd, 0) ?: listing_read(fd, "", &listing) ?: -ESRCH;

	for (int i = 0; r == -ESRCH && i < listing.count; i++)
		r = ask_guard(views, listing.entries[i]->d_name, number, name);
	return r;
}
