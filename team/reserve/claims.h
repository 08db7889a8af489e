/* The claims of a list of reservations, in the same order. */
#pragma once

#include "team/reserve/claim.h"
#include "team/reserve/reservation.h"

struct claims {
	struct claim *items;
	size_t count;
};

/* CLAIMS may hold earlier ones, which it releases. */
int claims_compile(struct claims *claims, const struct reservations *reservations);
void claims_release(struct claims *claims);
