#include "launcher/settings/value.h"

#include <ctype.h>
#include <inttypes.h>

#include "jail/limits/quantity.h"
#include "launcher/failure.h"
#include "shared/base/array.h"
#include "shared/config/places.h"
#include "shared/text/text.h"

#define MAX_LIST_ITEMS 4096
#define MAX_URL_BYTES 1024

static int refuse(const char *text, const char *wanted, struct error *error)
{
	return error_set(error, FAILURE_USAGE, "\"%.80s\" will not do; it must be %s", text,
			 wanted);
}

static int keep(char **field, const char *text, struct error *error)
{
	free(*field);
	*field = strdup(text);
	return *field ? 0 : error_set(error, -ENOMEM, "out of memory");
}

/* One spelling for each registry, since its logins and cached answers are filed under it. */
static int set_url(char **field, const char *text, struct error *error)
{
	char url[MAX_URL_BYTES];
	const char *host = strstr(text, "://");

	/* The text is never repeated: it may hold a password. */
	if (!host || (strncasecmp(text, "https:", 6) != 0 && strncasecmp(text, "http:", 5) != 0) ||
	    strcspn(host + 3, "/") == 0 || strpbrk(text, "?# \t\r\n") ||
	    strlen(text) >= sizeof(url))
		return error_set(error, FAILURE_USAGE, "it must be an address like https://HOST");

	const size_t path_at = (size_t)(host + 3 - text) + strcspn(host + 3, "/");

	if (memchr(text, '@', path_at))
		return error_set(error, FAILURE_USAGE,
				 "it must hold no user or password; use wardfs login");

	text_copy(url, sizeof(url), text);
	for (size_t i = 0; i < path_at; i++)
		url[i] = (char)tolower((unsigned char)url[i]);
	for (size_t end = strlen(url); url[end - 1] == '/'; end--)
		url[end - 1] = '\0';
	return keep(field, url, error);
}

static int index_among(const char *choices, const char *text)
{
	for (int i = 0; *choices; i++) {
		const size_t length = strcspn(choices, ",");

		if (strlen(text) == length && strncasecmp(choices, text, length) == 0)
			return i;
		choices += length + strspn(choices + length, ", ");
	}
	return -1;
}

static int set_switch(bool *field, const char *text, struct error *error)
{
	const int index = index_among("false, true, no, yes, off, on, 0, 1", text);
	if (index < 0)
		return refuse(text, "true or false", error);

	*field = index % 2;
	return 0;
}

static int set_choice(const struct key *key, unsigned *field, const char *text, struct error *error)
{
	const int index = index_among(key->choices, text);
	if (index < 0)
		return error_set(error, FAILURE_USAGE, "\"%.80s\" will not do; choose among %s",
				 text, key->choices);

	*field = (unsigned)index;
	return 0;
}

static int set_number(const struct key *key, int64_t *field, const char *text, struct error *error)
{
	char *end;
	const int64_t number = strtoll(text, &end, 10);

	if (end == text || *end || number < key->least || number > key->most)
		return error_set(error, FAILURE_USAGE,
				 "\"%.80s\" will not do; it must be a whole number from %" PRId64
				 " to %" PRId64,
				 text, key->least, key->most);
	*field = number;
	return 0;
}

static int set_amount(const struct key *key, int64_t *field, const char *text, struct error *error)
{
	const struct quantity *quantity =
		key->type == KEY_TIME ? &quantity_nanoseconds : &quantity_bytes;

	if (quantity_parse_or_zero(quantity, text, field) && *field >= key->least)
		return 0;
	return refuse(text, quantity->wanted, error);
}

static int add_word(struct word_list *list, const char *text, struct error *error)
{
	if (list->count == MAX_LIST_ITEMS)
		return error_set(error, FAILURE_USAGE, "it may have %d items at most",
				 MAX_LIST_ITEMS);

	if (!ARRAY_MAKE_ROOM(list->items, list->count))
		return error_set(error, -ENOMEM, "out of memory");

	list->is_set = true;
	list->items[list->count] = NULL;

	const int r = keep(&list->items[list->count], text, error);

	list->count += r == 0;
	return r;
}

int key_set(const struct key *key, struct launcher_settings *settings, const char *text,
	    const char *folder, struct error *error)
{
	void *field = key_field(key, settings);
	char path[PATH_MAX];

	if (!*text)
		return error_set(error, FAILURE_USAGE, "it is empty; give it a value");

	switch (key->type) {
	case KEY_URL:
		return set_url(field, text, error);
	case KEY_PATH:
		return places_locate(text, folder, path, error) ?: keep(field, path, error);
	case KEY_SWITCH:
		return set_switch(field, text, error);
	case KEY_CHOICE:
		return set_choice(key, field, text, error);
	case KEY_NUMBER:
		return set_number(key, field, text, error);
	case KEY_SIZE:
	case KEY_TIME:
		return set_amount(key, field, text, error);
	case KEY_WORDS:
		return add_word(field, text, error);
	case KEY_PATHS:
		return places_locate(text, folder, path, error) ?: add_word(field, path, error);
	}
	return -EINVAL;
}

void key_clear(const struct key *key, struct launcher_settings *settings)
{
	struct word_list *list = key_field(key, settings);

	if (key->type == KEY_URL || key->type == KEY_PATH)
		free(*(char **)key_field(key, settings));
	if (!key_is_list(key))
		return;
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free((void *)list->items);
}
