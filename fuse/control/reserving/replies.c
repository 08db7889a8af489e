#include "fuse/control/reserving/replies.h"

#include "shared/fs/path.h"
#include "shared/text/text.h"
#include "team/reserve/sight.h"

#define MAX_ROWS_BYTES (32 * KIB)

bool replies_is_hidden(const struct reservation *reservation, void *context)
{
	struct guard *guard = context;
	HOLD(&guard->lock);

	return sight_hiding_rule(guard->policy, reservation->pattern);
}

const char *replies_show(const struct exchange *exchange, const char *pattern,
			 char buffer[static PATH_MAX])
{
	const char *below = path_below(pattern, exchange->connection->folder);

	if (below && *below)
		return below;
	return path_join(buffer, exchange->guard->config->workspace_root, pattern) < 0 ? pattern
										       : buffer;
}

static cJSON *make_row(const struct exchange *exchange, struct reservation item)
{
	struct guard *guard = exchange->guard;
	char buffer[PATH_MAX];
	char pattern[sizeof(item.pattern)];
	HOLD(&guard->lock);

	const bool is_veiled = sight_is_veiled(guard->policy, &item);
	text_copy(pattern, sizeof(pattern), item.pattern);
	text_copy(item.pattern, sizeof(item.pattern),
		  is_veiled ? "(hidden)" : replies_show(exchange, pattern, buffer));
	if (is_veiled)
		*item.reason = '\0';

	auto_json cJSON *row = reservation_to_json(&item);
	return item.holder != enforcer_reservation_store(guard->enforcer)->holder ||
			       cJSON_AddTrueToObject(row, "yours")
		       ? take_ptr(&row)
		       : NULL;
}

static int add_total(const struct exchange *exchange, size_t total)
{
	return cJSON_AddNumberToObject(exchange->reply, "total", (double)total) ? 0 : -ENOMEM;
}

int replies_add_rows(const struct exchange *exchange, const char *key,
		     const struct reservations *list, size_t offset)
{
	cJSON *rows = cJSON_AddArrayToObject(exchange->reply, key);
	size_t bytes = 0;
	size_t total = 0;

	for (size_t i = 0; rows && i < list->count; i++) {
		const struct reservation *item = &list->items[i];

		if (replies_is_hidden(item, exchange->guard) || total++ < offset ||
		    bytes > MAX_ROWS_BYTES)
			continue;

		auto_json cJSON *row = make_row(exchange, *item);
		auto_free char *text = cJSON_PrintUnformatted(row);
		if (!text || !cJSON_AddItemToArray(rows, take_ptr(&row)))
			return -ENOMEM;
		bytes += strlen(text);
	}
	return rows ? add_total(exchange, total) : -ENOMEM;
}

int replies_add_patterns(const struct exchange *exchange, const char *key,
			 const struct reservations *list)
{
	cJSON *patterns = cJSON_AddArrayToObject(exchange->reply, key);
	char escaped[TEXT_ESCAPED_SIZE(PATH_MAX)];
	char buffer[PATH_MAX];
	size_t bytes = 0;
	HOLD(&exchange->guard->lock);

	for (size_t i = 0; patterns && i < list->count; i++) {
		const struct reservation *item = &list->items[i];

		if (bytes > MAX_ROWS_BYTES)
			return add_total(exchange, list->count);
		if (sight_is_veiled(exchange->guard->policy, item))
			continue;

		text_escape(replies_show(exchange, item->pattern, buffer), escaped,
			    sizeof(escaped));
		bytes += strlen(escaped);
		if (!cJSON_AddItemToArray(patterns, cJSON_CreateString(escaped)))
			return -ENOMEM;
	}
	return patterns ? 0 : -ENOMEM;
}
