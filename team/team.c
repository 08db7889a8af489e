#include "team/team.h"

#include <fcntl.h>

#include "shared/fs/path.h"
#include "shared/state/state.h"
#include "team/internal.h"

/* A workspace's folder ends in a hash, so none has this name. */
#define FOLDER "team"
#define DATABASE FOLDER "/team.db"

extern const struct embedded_file team_migrations[];

static const struct store_format format = {
	.application_id = 0x7774656d, /* "wtem" */
	.migrations = team_migrations,
	.shrinks = true,
};

int64_t team_random_number(void)
{
	const int64_t top = INT64_C(1) << 48;
	int64_t bits;

	sqlite3_randomness(sizeof(bits), &bits);
	return top | (bits & (top - 1));
}

static int open_store(struct team *team, const char *state_dir, struct error *error)
{
	char path[PATH_MAX];

	int r = path_join(path, state_dir, DATABASE);
	if (r < 0)
		return error_wrap(error, r, "state directory %s", state_dir);

	r = store_open(path, &format, &team->store, error);
	if (r < 0)
		return r;

	store_wait_keenly(team->store);
	return team_ready_sql(team, error);
}

static int open_signals(struct team *team, const char *folder)
{
	auto_close const int folder_fd = checked(open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (folder_fd < 0)
		return folder_fd;

	team->wakeups_fd = checked(openat(folder_fd, "bells", O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (team->wakeups_fd < 0)
		return team->wakeups_fd;
	return presence_open(&team->presence, folder_fd)
		       ?: presence_hold(&team->presence, team->holder);
}

int team_open(const char *state_dir, struct team **ret_team, struct error *error)
{
	char folder[PATH_MAX];

	auto_team struct team *team = malloc(sizeof(*team));
	if (!team)
		return error_wrap(error, -ENOMEM, "cannot open the team's store");
	*team = (struct team){
		.presence = PRESENCE_CLOSED,
		.wakeups_fd = -EBADF,
		.holder = team_random_number(),
	};

	int r = path_join(folder, state_dir, FOLDER);
	if (r < 0)
		return error_wrap(error, r, "state directory %s", state_dir);

	r = state_make_private(folder, "bells", error) ?: open_store(team, state_dir, error);
	if (r < 0)
		return r;

	r = open_signals(team, folder);
	if (r < 0)
		return error_wrap(error, r, "cannot use %s", folder);

	*ret_team = take_ptr(&team);
	return 0;
}

bool team_exists(const char *state_dir)
{
	char path[PATH_MAX];

	return path_join(path, state_dir, DATABASE) == 0 && access(path, F_OK) == 0;
}

void team_close(struct team *team)
{
	presence_close(&team->presence);
	for (const struct prepared *prepared = team->prepared; prepared->name; prepared++)
		sqlite3_finalize(prepared->statement);
	store_close_scoped(&team->store);
	close_scoped(&team->wakeups_fd);
	free(team);
}
