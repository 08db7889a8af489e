#include <criterion/criterion.h>
#include <errno.h>
#include <unistd.h>

#include "shared/fs/path.h"

Test(path, below_goes_by_whole_components)
{
	cr_expect_str_eq(path_below("/a/b/c", "/a"), "b/c");
	cr_expect_str_eq(path_below("/a", "/a"), "");
	cr_expect_str_eq(path_below("/a", "/"), "a");
	cr_expect_str_eq(path_below("a/b", ""), "a/b");
	cr_expect_null(path_below("/ab", "/a"));
	cr_expect_null(path_below("/a", "/a/b"));
}

Test(path, push_returns_where_to_cut_again)
{
	char path[PATH_MAX] = "";

	cr_expect_eq(path_push(path, "a"), 0);
	cr_expect_eq(path_push(path, "b"), 1);
	cr_expect_eq(path_push(path, ""), 3);
	cr_expect_str_eq(path, "a/b");
}

Test(path, push_past_the_limit_changes_nothing)
{
	char path[PATH_MAX] = "";

	memset(path, 'a', PATH_MAX - 3);
	cr_expect_eq(path_push(path, "bb"), -ENAMETOOLONG);
	cr_expect_eq(strlen(path), PATH_MAX - 3);
	cr_expect_eq(path_push(path, "b"), PATH_MAX - 3);
	cr_expect_eq(strlen(path), PATH_MAX - 1);
}

Test(path, pop_stops_at_the_top)
{
	char absolute[] = "/a";
	char relative[] = "a/b";

	path_pop(absolute);
	path_pop(absolute);
	cr_expect_str_eq(absolute, "/");
	path_pop(relative);
	cr_expect_str_eq(relative, "a");
	path_pop(relative);
	cr_expect_str_eq(relative, "");
}

Test(path, join_puts_one_slash_between)
{
	char path[PATH_MAX];

	cr_assert_eq(path_join(path, "/", "a"), 0);
	cr_expect_str_eq(path, "/a");
	cr_assert_eq(path_join(path, "", "a"), 0);
	cr_expect_str_eq(path, "a");
}

Test(path, resolve_tidies_what_does_not_exist)
{
	char path[PATH_MAX];

	cr_assert_eq(chdir("/"), 0);
	cr_assert_eq(path_resolve("../missing-folder//a/./b/../c/", path), 0);
	cr_expect_str_eq(path, "/missing-folder/a/c");
}

Test(path, resolve_follows_a_link_before_its_parent)
{
	char path[PATH_MAX];

	cr_assert_eq(chdir("/proc/sys"), 0);
	cr_assert_eq(path_resolve("/proc/self/cwd/../missing", path), 0);
	cr_expect_str_eq(path, "/proc/missing");
}
