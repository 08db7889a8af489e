/* Lists of reservations, and the JSON form of one. */
#include "team/reserve/reservation.h"

#include "shared/base/clock.h"
#include "shared/text/text.h"

int reservations_add(struct reservations *list, const struct reservation *reservation)
{
	struct reservation *items = reallocarray(list->items, list->count + 1, sizeof(*items));
	if (!items)
		return -ENOMEM;

	items[list->count++] = *reservation;
	list->items = items;
	return 0;
}

void reservations_release(struct reservations *list)
{
	free(list->items);
	*list = (struct reservations){ 0 };
}

bool reservation_is_named(const struct reservation *reservation, const char *pattern)
{
	const char *rest = text_after(reservation->pattern, pattern);

	return rest && (!*rest || text_equal(rest, "/**"));
}

static bool add_time(cJSON *object, const char *key, int64_t time_ns)
{
	return cJSON_AddStringToObject(object, key, clock_format(timespec_from_ns(time_ns)).text);
}

cJSON *reservation_to_json(const struct reservation *reservation)
{
	auto_json cJSON *row = cJSON_CreateObject();
	const bool is_whole =
		json_add_escaped(row, "pattern", reservation->pattern) &&
		json_add_escaped(row, "agent", reservation->agent) &&
		(!*reservation->reason || json_add_escaped(row, "reason", reservation->reason)) &&
		add_time(row, "since", reservation->since_ns) &&
		add_time(row, "expires_at", reservation->expires_ns) &&
		(!reservation->ticket || cJSON_AddTrueToObject(row, "waiting"));

	return is_whole ? take_ptr(&row) : NULL;
}

bool reservations_to_json(cJSON *object, const char *key, const struct reservations *list)
{
	cJSON *rows = cJSON_AddArrayToObject(object, key);

	for (size_t i = 0; rows && i < list->count; i++)
		if (!cJSON_AddItemToArray(rows, reservation_to_json(&list->items[i])))
			return false;
	return rows != NULL;
}
