#include "team/reserve/claim.h"

int claims_compile(struct claims *claims, const struct reservations *reservations)
{
	struct error ignored;

	claims_release(claims);
	claims->items = calloc(reservations->count + 1, sizeof(*claims->items));
	if (!claims->items)
		return -ENOMEM;

	for (; claims->count < reservations->count; claims->count++) {
		const int r = claim_compile(&claims->items[claims->count],
					    reservations->items[claims->count].pattern, &ignored);
		if (r < 0)
			return r;
	}
	return 0;
}

void claims_release(struct claims *claims)
{
	while (claims->count)
		claim_release(&claims->items[--claims->count]);
	free(take_ptr(&claims->items));
}
