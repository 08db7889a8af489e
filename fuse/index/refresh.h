/* Asks the disk about what is doubted in the part of the inventory that a query covers. */
#pragma once

#include "fuse/index/inventory.h"

/* Lists folders and applies ignore rules. -E2BIG past QUERY_MAX_ENTRIES. */
int refresh_names(struct inventory *inventory, const struct query *query);

/*
 * A file whose stamp has changed loses its place in the index. Returns whether any has turned out
 * to have another name.
 */
int refresh_stamps(struct inventory *inventory, const struct query *query);
