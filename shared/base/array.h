/* Arrays that grow at their end. They keep no capacity: it follows from their count. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Lets ITEMS, which is NULL or grew only here, take one more. False when out of memory. */
#define ARRAY_MAKE_ROOM(items, count) array_make_room(&(items), count, sizeof(*(items)))

bool array_make_room(void *items_address, size_t count, size_t item_size);
