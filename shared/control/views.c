#include "shared/control/views.h"

#include <fcntl.h>

#include "shared/base/folder.h"
#include "shared/base/path.h"
#include "shared/base/text.h"
#include "shared/control/client.h"
#include "shared/state/mounts.h"
#include "shared/state/state.h"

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
