#include "run/home/store.h"

#include <fcntl.h>
#include <sys/file.h>

#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/state/state.h"
#include "shared/text/text.h"

#define FORMAT "1"
#define MAX_SLOTS 1024

static int check_format(const char *state, struct error *error)
{
	char path[PATH_MAX];
	char format[PATH_MAX];

	int r = path_join(path, state, "jail");
	if (r == 0)
		r = folder_make_all(AT_FDCWD, path, 0700);
	if (r >= 0)
		r = path_push(path, "format");
	if (r >= 0 && symlink(FORMAT, path) < 0 && errno != EEXIST)
		r = last_error();
	if (r >= 0)
		r = file_read_link(AT_FDCWD, path, format);
	if (r < 0)
		return error_wrap(error, r, "cannot keep the jail's files in %s", state);
	if (!text_equal(format, FORMAT))
		return error_set(error, -EPROTO,
				 "%s/jail has format %.20s, and this wardfs knows " FORMAT
				 "; upgrade wardfs",
				 state, format);
	return 0;
}

static int make_folder(const char *state, const char *name, char ret_path[static PATH_MAX])
{
	const int r = path_join(ret_path, state, name);

	return r < 0 ? r : MIN(folder_make_all(AT_FDCWD, ret_path, 0700), 0);
}

static int claim_slot(const char *state, struct jail_store *store)
{
	for (int number = 0; number < MAX_SLOTS; number++) {
		char name[32];

		snprintf(name, sizeof(name), "jail/slots/%d", number);
		const int r = make_folder(state, name, store->slot);
		if (r < 0)
			return r;

		auto_close int fd = checked(open(store->slot, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
		if (fd < 0)
			return fd;
		if (flock(fd, LOCK_EX | LOCK_NB) == 0) {
			store->slot_fd = take_fd(&fd);
			return 0;
		}
		if (errno != EWOULDBLOCK)
			return last_error();
	}
	return -EUSERS;
}

int jail_store_open(const struct config *config, struct jail_store *ret_store, struct error *error)
{
	char state[PATH_MAX];

	int r = state_create(config, state, error);
	if (r == 0)
		r = check_format(state, error);
	if (r < 0)
		return r;

	r = path_join(ret_store->home, state, "home");
	if (r == 0)
		r = make_folder(state, "jail/folders", ret_store->folders);
	if (r == 0)
		r = make_folder(state, "jail/originals", ret_store->originals);
	if (r == 0)
		r = claim_slot(state, ret_store);
	if (r == -EUSERS)
		return error_set(error, r, "this workspace has %d live runs; end one", MAX_SLOTS);
	return r < 0 ? error_wrap(error, r, "cannot keep the jail's files in %s", state) : 0;
}
