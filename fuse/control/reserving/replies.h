/* Reservations as a view may be told of them. Those that ask policy lock the guard themselves. */
#pragma once

#include "fuse/control/exchange.h"
#include "team/reserve/reservation.h"

/* CONTEXT is the guard. */
bool replies_is_hidden(const struct reservation *reservation, void *context);

/* From the connection's folder; absolute if it lies elsewhere. */
const char *replies_show(const struct exchange *exchange, const char *pattern,
			 char buffer[static PATH_MAX]);

/* Those that are not hidden, from OFFSET on and as many as fit, with their total. */
int replies_add_rows(const struct exchange *exchange, const char *key,
		     const struct reservations *list, size_t offset);

/* Only the patterns, and their total if some do not fit. */
int replies_add_patterns(const struct exchange *exchange, const char *key,
			 const struct reservations *list);
