#include <criterion/criterion.h>
#include <sanitizer/asan_interface.h>
#include <string.h>

#include "checks/core/arena.h"

Test(check_arena, keeps_the_content_of_a_block_that_grows)
{
	struct arena arena = { 0 };

	arena_enter(&arena);

	char *text = memcpy(arena_malloc(5), "tree", 5);

	for (size_t size = 6; size < 200000; size *= 3) {
		text = arena_realloc(text, size);
		text[size - 1] = '!';
		cr_expect_str_eq(text, "tree");
	}
	arena_leave();
	arena_clear(&arena);
}

Test(check_arena, shows_the_sanitizer_which_bytes_are_in_use)
{
#ifdef __SANITIZE_ADDRESS__
	struct arena arena = { 0 };

	arena_enter(&arena);

	char *first = arena_malloc(16);
	char *second = arena_malloc(13);

	cr_expect_null(__asan_region_is_poisoned(first, 16));
	cr_expect(__asan_address_is_poisoned(first + 16));
	cr_expect_eq(__asan_region_is_poisoned(second, 16), second + 13);

	cr_expect_eq(arena_realloc(second, 15), second);
	cr_expect_eq(__asan_region_is_poisoned(second, 16), second + 15);

	arena_free(first);
	cr_expect(__asan_address_is_poisoned(first));
	arena_leave();
	arena_clear(&arena);
#else
	cr_skip_test("it needs AddressSanitizer");
#endif
}
