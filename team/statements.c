/* The statements of sql/, and the functions that they call. */
#include <assert.h>

#include "shared/base/clock.h"
#include "shared/text/digest.h"
#include "shared/text/text.h"
#include "team/internal.h"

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

int team_ready_sql(struct team *team, struct error *error)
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
