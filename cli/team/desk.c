#include "cli/team/desk.h"

#include <unistr.h>

#include "shared/fs/path.h"
#include "shared/state/state.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

enum exit_code desk_open(const struct invocation *invocation, struct desk *desk)
{
	struct error error;

	if (invocation_load_config(invocation, NULL, &desk->config, &error) < 0 ||
	    state_find(desk->config, desk->state_folder, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

	strcpy(desk->state_dir, desk->state_folder);
	path_pop(desk->state_dir);
	return EXIT_OK;
}

enum exit_code desk_open_reservation_store(struct desk *desk)
{
	struct error error;

	if (reservation_store_exists(desk->state_folder) &&
	    reservation_store_open(&desk->reservation_store, desk->state_folder, &error) < 0)
		return command_fail(EXIT_EXECUTION, &error);
	return EXIT_OK;
}

enum exit_code desk_open_team(struct desk *desk)
{
	struct error error;

	if (team_exists(desk->state_dir) && team_open(desk->state_dir, &desk->team, &error) < 0)
		return command_fail(EXIT_EXECUTION, &error);
	return EXIT_OK;
}

enum exit_code desk_require_team(struct desk *desk)
{
	const enum exit_code code = desk_open_team(desk);
	if (code != EXIT_OK || desk->team)
		return code;

	log_line("there is no project yet; an agent makes one with create_project");
	return EXIT_USAGE;
}

enum exit_code desk_fail(int code, const struct error *error)
{
	return command_fail(code == -EINVAL ? EXIT_USAGE : EXIT_EXECUTION, error);
}

/*
 * JSON lets a string hold most control and direction characters as they are, and a payload keeps
 * the line ends between its values. Returns the length of the character.
 */
static size_t print_character(const char *text)
{
	char bytes[8];
	char escaped[TEXT_ESCAPED_SIZE(sizeof(bytes))];
	ucs4_t character;

	const size_t length =
		(size_t)u8_mbtouc(&character, (const uint8_t *)text, strnlen(text, 4));
	text_copy(bytes, length + 1, text);
	if (character < ' ')
		putchar(' ');
	else if (text_equal(text_escape(bytes, escaped, sizeof(escaped)), bytes))
		fputs(bytes, stdout);
	else
		printf("\\u%04x", character);
	return length;
}

enum exit_code desk_print_json(const cJSON *value)
{
	auto_free char *line = cJSON_PrintUnformatted(value);

	if (!line) {
		log_line("cannot print JSON: %s", strerror(ENOMEM));
		return EXIT_EXECUTION;
	}
	for (const char *at = line; *at;)
		at += print_character(at);
	putchar('\n');
	return EXIT_OK;
}

void desk_release(struct desk *desk)
{
	team_close_scoped(&desk->team);
	reservation_store_close(&desk->reservation_store);
	config_free_scoped(&desk->config);
}

bool desk_add_reservations(cJSON *object, const char *key, const struct reservations *list)
{
	cJSON *rows = cJSON_AddArrayToObject(object, key);

	for (size_t i = 0; rows && i < list->count; i++)
		if (!cJSON_AddItemToArray(rows, reservation_to_json(&list->items[i])))
			return false;
	return rows != NULL;
}
