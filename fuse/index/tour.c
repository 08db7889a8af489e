#include "fuse/index/tour.h"

#include <strings.h>

#include "shared/fs/path.h"
#include "shared/text/text.h"

/* What is left, at one folder, of the query's path and of the one that it starts after. */
struct way {
	const char *target;
	const char *after;
};

static int visit_folder(struct tour *tour, struct inventory_folder *parent,
			struct inventory_folder **place, struct way way);

/* NOLINTBEGIN(misc-no-recursion): PATH_MAX bounds the depth */
static int visit_entry(struct tour *tour, struct inventory_folder *folder,
		       struct inventory_entry *entry, struct way way)
{
	if (!entry->is_folder) {
		tour->folder = folder;
		return tour->at_file && !*way.target ? tour->at_file(tour, entry) : 0;
	}

	/* No tool could open what has so long a path. */
	const int length = path_push(tour->path, entry->name);
	if (length < 0)
		return 0;

	const int r = visit_folder(tour, folder, &entry->folder, way);
	tour->path[length] = '\0';
	return r;
}

/* Whatever the query names is visited, even if it is ignored. */
static int visit_entries(struct tour *tour, struct inventory_folder *folder, struct way way)
{
	char target[NAME_MAX + 1];
	char after[NAME_MAX + 1];
	const bool has_target = path_next(&way.target, target);
	const bool has_after = path_next(&way.after, after);
	const bool takes_ignored = has_target || (tour->query->flags & QUERY_IGNORED);
	const size_t first = has_after ? inventory_position(folder, after) : 0;
	int r = 0;

	for (size_t i = has_target ? MAX(first, inventory_position(folder, target)) : first;
	     r == 0 && i < folder->count; i++) {
		struct inventory_entry *entry = &folder->entries[i];
		const bool is_after = has_after && i == first && text_equal(entry->name, after);

		if (has_target && !text_equal(entry->name, target))
			break;
		if ((takes_ignored || !entry->ignored) && (entry->is_folder || !is_after))
			r = visit_entry(tour, folder, entry,
					(struct way){ way.target, is_after ? way.after : "" });
	}
	return r;
}

static int visit_folder(struct tour *tour, struct inventory_folder *parent,
			struct inventory_folder **place, struct way way)
{
	const int r = tour->at_folder ? tour->at_folder(tour, parent, place) : 0;

	return r == 0 && *place ? visit_entries(tour, *place, way) : r;
}
/* NOLINTEND(misc-no-recursion) */

int tour_run(struct tour *tour)
{
	*tour->path = '\0';
	return visit_folder(tour, NULL, &tour->inventory->root,
			    (struct way){ tour->query->path, tour->query->after });
}

static bool has_suffix(const char *name, const char *suffixes)
{
	const size_t name_length = strlen(name);

	for (const char *end = suffixes; *end; suffixes = end + 1) {
		end = strchrnul(suffixes, '\n');

		const size_t length = (size_t)(end - suffixes);
		if (length <= name_length &&
		    strncasecmp(name + name_length - length, suffixes, length) == 0)
			return true;
	}
	return false;
}

bool tour_admits(const struct tour *tour, const struct inventory_entry *file)
{
	const struct query *query = tour->query;

	return !file->missing && !file->barred && file->stamp.size >= query->min_size &&
	       file->stamp.size <= query->max_size &&
	       file->stamp.modified_ns / NS_PER_MS > query->modified_after_ms &&
	       (!*query->suffixes || has_suffix(file->name, query->suffixes));
}
