/* One pattern that an agent holds, or waits for. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shared/json/json.h"

#define MAX_RESERVATIONS 1000 /* of a workspace, waiting ones included */
#define RESERVATION_MAX_PATTERN_BYTES 511
#define RESERVATION_MAX_REASON_BYTES 511
#define RESERVATION_MAX_TTL_SECONDS 86400
#define RESERVATION_MAX_WAIT_SECONDS 300
#define HOLDER_NAME_SIZE 160

/* As it is stored. Times are by the wall clock, which goes on while the machine sleeps. */
struct reservation {
	uint64_t holder;
	uint64_t liveness_byte; /* the byte of the store whose lock keeps it alive */
	uint64_t ticket;	/* 0 once it is held; while it waits, its request's number */
	uint64_t generation;	/* of the first table in which it was held; renewing keeps it */
	int64_t since_ns;
	int64_t expires_ns;
	char agent[HOLDER_NAME_SIZE];
	char pattern[RESERVATION_MAX_PATTERN_BYTES + 1];
	char reason[RESERVATION_MAX_REASON_BYTES + 1];
};

/* Oldest first. */
struct reservations {
	struct reservation *items;
	size_t count;
};

int reservations_add(struct reservations *list, const struct reservation *reservation);
void reservations_release(struct reservations *list);
#define auto_reservations scoped(reservations_release)

/* Whether PATTERN is its own, or that of the folder which it holds whole. */
bool reservation_is_named(const struct reservation *reservation, const char *pattern);

/* The form that tools and commands show; NULL when out of memory. */
cJSON *reservation_to_json(const struct reservation *reservation);

/* Adds LIST to OBJECT as an array in that form. False when out of memory. */
bool reservations_to_json(cJSON *object, const char *key, const struct reservations *list);
