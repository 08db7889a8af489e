#include "shared/fs/path_map.h"

#include <stdlib.h>

#include "shared/base/tree.h"
#include "shared/fs/path.h"

/* The separator sorts before every other byte, which keeps a folder's contents together. */
static int rank(char byte)
{
	return byte == '/' ? 1 : (unsigned char)byte * 2;
}

static int compare_paths(const void *left, const void *right)
{
	const char *a = ((const struct path_key *)left)->path;
	const char *b = ((const struct path_key *)right)->path;

	while (*a && *a == *b) {
		a++;
		b++;
	}
	return rank(*a) - rank(*b);
}

static int compare_to_folder(const void *folder, const void *record)
{
	if (path_below(((const struct path_key *)record)->path,
		       ((const struct path_key *)folder)->path))
		return 0;
	return compare_paths(folder, record);
}

void *path_map_get(const struct path_map *map, const char *path)
{
	return tree_find(&map->tree, &(struct path_key){ path }, compare_paths);
}

void *path_map_nearest(const struct path_map *map, const char *path)
{
	char prefix[PATH_MAX];

	if (map->count == 0)
		return NULL;

	for (strcpy(prefix, path);; path_pop(prefix)) {
		void *record = path_map_get(map, prefix);

		if (record || !*prefix || strcmp(prefix, "/") == 0)
			return record;
	}
}

void *path_map_any_within(const struct path_map *map, const char *folder)
{
	return tree_find(&map->tree, &(struct path_key){ folder }, compare_to_folder);
}

void *path_map_put(struct path_map *map, const char *path, size_t size)
{
	struct path_key *record = path_map_get(map, path);
	if (record)
		return record;

	record = calloc(1, size + strlen(path) + 1);
	if (!record)
		return NULL;
	record->path = strcpy((char *)record + size, path);
	if (!tsearch(record, &map->tree, compare_paths)) {
		free(record);
		return NULL;
	}
	map->count++;
	return record;
}

void path_map_remove(struct path_map *map, void *record)
{
	tdelete(record, &map->tree, compare_paths);
	map->count--;
	free(record);
}

void path_map_clear(struct path_map *map)
{
	tdestroy(map->tree, free);
	*map = (struct path_map){ 0 };
}

void path_map_each(const struct path_map *map, void (*visit)(void *record, void *context),
		   void *context)
{
	tree_each(map->tree, visit, context);
}

struct selection {
	const char *folder;
	void (*visit)(void *record, void *context);
	void *context;
};

static void visit_if_within(void *record, void *context)
{
	const struct selection *selection = context;

	if (path_below(((const struct path_key *)record)->path, selection->folder))
		selection->visit(record, selection->context);
}

void path_map_each_within(const struct path_map *map, const char *folder,
			  void (*visit)(void *record, void *context), void *context)
{
	/* The first match on the way down is the root of a subtree that holds all the others. */
	const void *subtree = tfind(&(struct path_key){ folder }, &map->tree, compare_to_folder);

	tree_each(subtree, visit_if_within, &(struct selection){ folder, visit, context });
}
