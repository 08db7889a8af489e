/* A handle on the team's store: its presence file, its prepared statements, opening and closing. */
#include "team/team.h"

#include <assert.h>
#include <fcntl.h>

#include "shared/base/clock.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/state/state.h"
#include "shared/text/digest.h"
#include "shared/text/text.h"
#include "team/internal.h"

static int open_file(int folder_fd)
{
	return checked(
		openat(folder_fd, "presence", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
}

/* PRESENCE is to be closed even after a failure. */
static int presence_open(struct presence *presence, int folder_fd)
{
	*presence = (struct presence){ open_file(folder_fd), open_file(folder_fd) };
	return MIN(MIN(presence->holding_fd, presence->probing_fd), 0);
}

static void presence_close(struct presence *presence)
{
	close_scoped(&presence->holding_fd);
	close_scoped(&presence->probing_fd);
	*presence = PRESENCE_CLOSED;
}

static struct flock lock_on(int64_t byte, short type)
{
	return (struct flock){ .l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1 };
}

static int hold(int fd, int64_t byte)
{
	const struct flock lock = lock_on(byte, F_RDLCK);

	return checked(fcntl(fd, F_OFD_SETLK, &lock));
}

int presence_hold(const struct presence *presence, int64_t byte)
{
	return hold(presence->holding_fd, byte);
}

int presence_hold_apart(const struct presence *presence, int64_t byte)
{
	auto_close int fd = file_reopen(presence->holding_fd, O_RDWR);
	if (fd < 0)
		return fd;

	const int r = hold(fd, byte);
	return r < 0 ? r : take_fd(&fd);
}

void presence_drop(const struct presence *presence, int64_t byte)
{
	const struct flock lock = lock_on(byte, F_UNLCK);

	fcntl(presence->holding_fd, F_OFD_SETLK, &lock);
}

static bool presence_is_held(const struct presence *presence, int64_t byte)
{
	struct flock lock = lock_on(byte, F_WRLCK);

	return fcntl(presence->probing_fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* The statements of sql/, and the functions that they call. */

extern const struct embedded_file team_statements[];

static void sql_now(sqlite3_context *context, UNUSED int count, UNUSED sqlite3_value **arguments)
{
	sqlite3_result_text(context, clock_format(timespec_from_ns(clock_wall_ns())).text, -1,
			    SQLITE_TRANSIENT);
}

static void sql_uuid(sqlite3_context *context, UNUSED int count, UNUSED sqlite3_value **arguments)
{
	unsigned char bytes[16];
	char hex[2 * sizeof(bytes) + 1];

	sqlite3_randomness(sizeof(bytes), bytes);
	bytes[6] = (bytes[6] & 0x0f) | 0x40; /* version 4 */
	bytes[8] = (bytes[8] & 0x3f) | 0x80;
	hex_encode(bytes, sizeof(bytes), hex);
	sqlite3_result_text(context,
			    sqlite3_mprintf("%.8s-%.4s-%.4s-%.4s-%s", hex, hex + 8, hex + 12,
					    hex + 16, hex + 20),
			    -1, sqlite3_free);
}

static void sql_is_alive(sqlite3_context *context, UNUSED int count, sqlite3_value **arguments)
{
	const struct team *team = sqlite3_user_data(context);

	sqlite3_result_int(context,
			   presence_is_held(&team->presence, sqlite3_value_int64(arguments[0])));
}

static void sql_is_in_use(sqlite3_context *context, UNUSED int count, sqlite3_value **arguments)
{
	const struct team *team = sqlite3_user_data(context);
	const int64_t id = sqlite3_value_int64(arguments[0]);

	sqlite3_result_int(context,
			   presence_is_held(&team->presence, id) ||
				   presence_is_held(&team->presence, TEAM_CLAIM_BYTES + id));
}

static void sql_bytes_of(sqlite3_context *context, UNUSED int count, sqlite3_value **arguments)
{
	sqlite3_result_int(context, sqlite3_value_bytes(arguments[0]));
}

static const char *find_statement(const char *name)
{
	char heading[64];

	snprintf(heading, sizeof(heading), "-- @%s\n", name);
	for (const struct embedded_file *file = team_statements; file->name; file++) {
		const char *text = strstr(file->bytes, heading);
		if (text)
			return text;
	}
	return NULL;
}

/* Gives a new connection what the statements need. */
static int set_up_sql(struct team *team, struct error *error)
{
	static const struct {
		const char *name;
		int argument_count;
		store_function *function;
	} functions[] = {
		{ "now", 0, sql_now },		 { "uuid", 0, sql_uuid },
		{ "is_alive", 1, sql_is_alive }, { "is_in_use", 1, sql_is_in_use },
		{ "bytes_of", 1, sql_bytes_of },
	};
	const char *const preparations[] = {
		"PRAGMA foreign_keys = ON",
		"PRAGMA temp_store = MEMORY",
		find_statement("roster"),
	};
	int r = 0;

	for (size_t i = 0; i < COUNT_OF(functions) && r == 0; i++)
		r = store_define_function(team->store, functions[i].name,
					  functions[i].argument_count, functions[i].function, team,
					  error);
	for (size_t i = 0; i < COUNT_OF(preparations) && r == 0; i++)
		r = store_run(team->store, preparations[i], STORE_NO_VALUES, error);
	return r;
}

int team_prepare(struct team *team, const char *name, sqlite3_stmt **ret_statement,
		 struct error *error)
{
	struct prepared *prepared = team->prepared;

	while (prepared->name && !text_equal(prepared->name, name))
		prepared++;

	if (!prepared->name) {
		const char *sql = find_statement(name);

		assert(sql && prepared + 1 < team->prepared + COUNT_OF(team->prepared));
		const int r = store_prepare(team->store, sql, &prepared->statement, error);
		if (r < 0)
			return r;
		prepared->name = name;
	}
	prepared->is_in_use = true;
	*ret_statement = prepared->statement;
	return 0;
}

void team_reset_statements(struct team *team)
{
	for (struct prepared *prepared = team->prepared; prepared->name; prepared++) {
		if (prepared->is_in_use) {
			sqlite3_reset(prepared->statement);
			sqlite3_clear_bindings(prepared->statement);
		}
		prepared->is_in_use = false;
	}
}

/* A workspace's folder ends in a hash, so none has this name. */
#define FOLDER "team"
#define DATABASE FOLDER "/team.db"
#define WAKEUPS_FOLDER "bells"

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
	return set_up_sql(team, error);
}

static int open_presence_and_wakeups(struct team *team, const char *folder)
{
	auto_close const int folder_fd = checked(open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (folder_fd < 0)
		return folder_fd;

	team->wakeups_fd =
		checked(openat(folder_fd, WAKEUPS_FOLDER, O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (team->wakeups_fd < 0)
		return team->wakeups_fd;

	const int r = presence_open(&team->presence, folder_fd);
	if (r < 0)
		return r;
	return presence_hold(&team->presence, team->holder);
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

	r = state_make_private(folder, WAKEUPS_FOLDER, error);
	if (r < 0)
		return r;

	r = open_store(team, state_dir, error);
	if (r < 0)
		return r;

	r = open_presence_and_wakeups(team, folder);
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
