#include <criterion/criterion.h>

#include "shared/base/macros.h"
#include "shared/fs/path_map.h"

Test(path_map, finds_what_lies_within_a_folder_and_nothing_beside_it)
{
	static const char *const paths[] = { "a",     "a!",	"a-b",	 "a.c", "a/b",
					     "a/b/c", "a/\xff", "a\x01", "ab",	"b/a" };
	struct path_map map = { 0 };
	size_t removed = 0;

	for (size_t i = 0; i < COUNT_OF(paths); i++)
		cr_assert(path_map_put(&map, paths[i], sizeof(struct path_key)));
	for (void *record; (record = path_map_any_within(&map, "a")); removed++)
		path_map_remove(&map, record);

	cr_assert_eq(removed, 4);
	cr_assert_eq(map.count, 6);
	cr_assert(path_map_get(&map, "a-b") && !path_map_get(&map, "a/b"));
	cr_assert(path_map_any_within(&map, "b") && path_map_any_within(&map, ""));
	path_map_clear(&map);
}
