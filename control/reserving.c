#include "control/reserving.h"

#include "control/client.h"
#include "shared/base/clock.h"

static int ask(int connection, const char *op, const cJSON *request, cJSON **ret_reply)
{
	auto_json cJSON *copy = cJSON_Duplicate(request, true);

	return control_ask(connection, op, NULL, copy, ret_reply);
}

int control_reserve(int connection, const cJSON *request, cJSON **ret_reply)
{
	return ask(connection, "reserve", request, ret_reply);
}

int control_queue(const char *socket_path, const char *folder, const cJSON *request,
		  int64_t wait_ns)
{
	const int64_t wait_ms = wait_ns / NS_PER_MS + 1;
	auto_json cJSON *copy = cJSON_Duplicate(request, true);
	auto_json cJSON *reply = NULL;
	struct error ignored;

	auto_close int connection = control_connect(socket_path, &ignored);
	if (connection < 0)
		return connection;
	/* A guard hangs up on a connection for which it has no place. */
	if (control_enter(connection, folder) < 0)
		return -EUSERS;

	const int r = cJSON_AddNumberToObject(copy, "waitMs", (double)wait_ms)
			      ? control_ask(connection, "queue", NULL, copy, &reply)
			      : -ENOMEM;
	if (r < 0)
		return r;
	return wire_is_ring(reply) ? take_fd(&connection) : -EALREADY;
}

int control_release(int connection, const cJSON *request, cJSON **ret_reply)
{
	return ask(connection, "release", request, ret_reply);
}

int control_reservations(int connection, int offset, cJSON **ret_reply)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return cJSON_AddNumberToObject(request, "offset", offset)
		       ? control_ask(connection, "reservations", NULL, request, ret_reply)
		       : -ENOMEM;
}
