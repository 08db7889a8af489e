/* The client's end of the control protocol's operations for watches. */
#include "control/watch_client.h"

#include "control/client.h"
#include "shared/base/clock.h"

/* So that the reply, which may hold a long name for each, fits too. */
#define MAX_QUESTIONS 64

static int ask(struct watch_client *client, const struct control_request *request,
	       struct control_reply *reply)
{
	return control_ask(client->connection, request, reply, &client->notified);
}

static int change_interest(struct watch_client *client, enum control_op op, const char *folder,
			   bool recursive)
{
	const struct control_request request = { .op = op,
						 .path = folder,
						 .watch.is_recursive = recursive };
	auto_control_reply struct control_reply reply = { 0 };

	return ask(client, &request, &reply);
}

int watch_client_add(struct watch_client *client, const char *folder, bool recursive)
{
	return change_interest(client, CONTROL_WATCH_ADD, folder, recursive);
}

int watch_client_remove(struct watch_client *client, const char *folder, bool recursive)
{
	return change_interest(client, CONTROL_WATCH_REMOVE, folder, recursive);
}

int watch_client_read(struct watch_client *client, bool catch_up,
		      void (*take)(const struct watch_event *event, void *context), void *context,
		      int *ret_trouble)
{
	/* What comes while the first backlog is read waits, or a busy tree would never let go. */
	for (int owed = -1; owed != 0; catch_up = false) {
		const struct control_request request = { .op = CONTROL_WATCH_READ,
							 .watch.catches_up = catch_up };
		auto_control_reply struct control_reply reply = { 0 };
		const struct watch_reply *got = &reply.watch;

		const int r = ask(client, &request, &reply);
		if (r < 0)
			return r;

		for (const struct watch_event *event = got->events;
		     event < got->events + got->count; event++)
			if ((event->kind == WATCH_EVENT_RENAME) == (event->old_path != NULL))
				take(event, context);
		if (catch_up)
			*ret_trouble = -got->catch_up_errno;

		if (owed < 0)
			owed = got->left_count;
		else
			owed = MIN(got->left_count, MAX(owed - got->taken_count, 0));
		client->notified |= owed == 0 && got->left_count > 0;
	}
	return 0;
}

/* Asks as many of the questions as fit one request, and returns how many that was. */
static int find_some_authors(struct watch_client *client, const struct authorship *questions,
			     size_t count, int64_t since_ns)
{
	struct author_question rows[MAX_QUESTIONS];
	auto_control_reply struct control_reply reply = { 0 };
	size_t asked = 0;

	for (size_t bytes = 0; asked < MIN(count, MAX_QUESTIONS); asked++) {
		bytes += wire_row_bytes(questions[asked].path);
		if (bytes > WIRE_MAX_ROWS_BYTES)
			break;
		rows[asked] =
			(struct author_question){ questions[asked].path, questions[asked].change };
	}

	const struct control_request request = { .op = CONTROL_WATCH_AUTHORS,
						 .authors = { rows, asked, since_ns / NS_PER_US } };
	const int r = ask(client, &request, &reply);
	if (r < 0)
		return r;

	for (size_t i = 0; i < MIN(asked, reply.authors.count); i++)
		if (reply.authors.rows[i].agent)
			*questions[i].ret_agent = strdup(reply.authors.rows[i].agent);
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
