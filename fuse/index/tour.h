/* A walk of the part of the inventory that a query covers, depth first and in order of name. */
#pragma once

#include "fuse/index/inventory.h"

/* Each callback may be NULL. The first result but 0 ends the tour, and is its result. */
struct tour {
	struct inventory *inventory;
	const struct query *query;
	void *context;

	/* Before its entries, which it may change. *FOLDER may be NULL, before and after. */
	int (*at_folder)(struct tour *tour, struct inventory_folder *parent,
			 struct inventory_folder **folder);
	int (*at_file)(struct tour *tour, struct inventory_entry *file);

	/* The folder at hand, or that of the file at hand. */
	char path[PATH_MAX];
	struct inventory_folder *folder;
};

int tour_run(struct tour *tour);

/* Whether the file is there, and is of the type, size and age that the query asks for. */
bool tour_admits(const struct tour *tour, const struct inventory_entry *file);
