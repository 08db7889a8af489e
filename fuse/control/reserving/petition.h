/* Reads what a request wants to reserve or release. These lock the guard themselves. */
#pragma once

#include "fuse/control/exchange.h"
#include "team/reserve/ledger.h"

/* The reply has been given the pattern that cannot be used, and why. */
#define PETITION_FAULTY (-EILSEQ)

/* Adds a copy of MODEL to WANTED for each pattern that the request's stand for. */
int petition_read_patterns(struct exchange *exchange, const struct reservation *model,
			   struct reservations *wanted);

int petition_read(struct exchange *exchange, struct petition *petition);

static inline void petition_release(struct petition *petition)
{
	reservations_release(&petition->wanted);
}
#define auto_petition scoped(petition_release)
