#include "control/watch_client.h"

#include "control/wire.h"
#include "shared/base/clock.h"

/* So that the reply, which may hold a long name for each, fits too. */
#define MAX_QUESTIONS 64

static int ask(struct watch_client *client, const char *op, cJSON *request, cJSON **ret_reply)
{
	int r = cJSON_AddStringToObject(request, "op", op) ? wire_send(client->connection, request)
							   : -ENOMEM;

	while (r == 0 && (r = wire_receive(client->connection, ret_reply)) == 0 &&
	       wire_is_notification(*ret_reply)) {
		client->notified = true;
		cJSON_Delete(take_ptr(ret_reply));
	}
	return r ?: wire_result(*ret_reply);
}

static int change_interest(struct watch_client *client, const char *op, const char *folder,
			   bool recursive)
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;

	if (!json_add_escaped(request, "path", folder) ||
	    !cJSON_AddBoolToObject(request, "recursive", recursive))
		return -ENOMEM;
	return ask(client, op, request, &reply);
}

int watch_client_add(struct watch_client *client, const char *folder, bool recursive)
{
	return change_interest(client, "follow", folder, recursive);
}

int watch_client_remove(struct watch_client *client, const char *folder, bool recursive)
{
	return change_interest(client, "unfollow", folder, recursive);
}

static int ask_for_news(struct watch_client *client, bool catch_up, cJSON **ret_reply)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return cJSON_AddBoolToObject(request, "catchUp", catch_up)
		       ? ask(client, "news", request, ret_reply)
		       : -ENOMEM;
}

static int number_in(const cJSON *reply, const char *key)
{
	const cJSON *number = json_member(reply, key);

	return cJSON_IsNumber(number) ? number->valueint : 0;
}

static void hand_over(const cJSON *rows,
		      void (*take)(const struct watch_event *watch_event, void *context),
		      void *context)
{
	struct watch_event watch_event;
	cJSON *row;

	cJSON_ArrayForEach(row, rows)
		if (watch_event_from_json(row, &watch_event))
			take(&watch_event, context);
}

int watch_client_read(struct watch_client *client, bool catch_up,
		      void (*take)(const struct watch_event *watch_event, void *context),
		      void *context, int *ret_blindness)
{
	/* What comes while the first backlog is read waits, or a busy tree would never let go. */
	for (int owed = -1; owed != 0; catch_up = false) {
		auto_json cJSON *reply = NULL;

		const int r = ask_for_news(client, catch_up, &reply);
		if (r < 0)
			return r;

		hand_over(json_member(reply, "news"), take, context);
		if (catch_up)
			*ret_blindness = -number_in(reply, "blindness");

		const int left = number_in(reply, "left");
		owed = owed < 0 ? left : MIN(left, MAX(owed - number_in(reply, "taken"), 0));
		client->notified |= owed == 0 && left > 0;
	}
	return 0;
}

/* Returns how many it has asked about. */
static int find_some_authors(struct watch_client *client, const struct authorship *questions,
			     size_t count, int64_t since_ns)
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;
	cJSON *rows = cJSON_AddArrayToObject(request, "paths");
	const int64_t since_us = since_ns / NS_PER_US;
	size_t asked = 0;

	for (size_t bytes = 0; asked < MIN(count, MAX_QUESTIONS); asked++) {
		bytes += wire_row_bytes(questions[asked].path);
		if (bytes > WIRE_MAX_ROWS_BYTES)
			break;

		cJSON *row = cJSON_CreateObject();
		if (!cJSON_AddItemToArray(rows, row))
			cJSON_Delete(take_ptr(&row));
		if (!json_add_escaped(row, "path", questions[asked].path) ||
		    !cJSON_AddNumberToObject(row, "deed", questions[asked].fs_change))
			return -ENOMEM;
	}

	const int r = cJSON_AddNumberToObject(request, "sinceUs", (double)since_us)
			      ? ask(client, "authors", request, &reply)
			      : -ENOMEM;
	if (r < 0)
		return r;

	const cJSON *row = cJSON_GetArrayItem(json_member(reply, "authors"), 0);
	for (size_t i = 0; i < asked && row; i++, row = row->next)
		if (json_string(row, "agent"))
			*questions[i].ret_agent = strdup(json_string(row, "agent"));
	return (int)asked;
}

int watch_client_find_authors(struct watch_client *client, const struct authorship *questions,
			      size_t count, int64_t since_ns)
{
	for (size_t done = 0; done < count;) {
		const int r = find_some_authors(client, questions + done, count - done, since_ns);
		if (r < 0)
			return r;
		done += (size_t)r;
	}
	return 0;
}
