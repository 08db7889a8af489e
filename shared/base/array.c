#include "shared/base/array.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_CAPACITY 16

bool array_make_room(void *items_address, size_t count, size_t item_size)
{
	void *items;

	if (count > 0 && (count < FIRST_CAPACITY || (count & (count - 1))))
		return true;

	memcpy(&items, items_address, sizeof(items));
	items = reallocarray(items, count > 0 ? 2 * count : FIRST_CAPACITY, item_size);
	if (items)
		memcpy(items_address, &items, sizeof(items));
	return items;
}
