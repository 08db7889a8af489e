#include <criterion/criterion.h>

#include "checks/cache.h"

#define CAPACITY 128

static struct check_request request_for(const char *path, const char *text)
{
	return (struct check_request){ .path = path, .bytes = text, .length = strlen(text) };
}

static void put(struct check_cache *cache, const char *path, const char *text)
{
	const struct check_request request = request_for(path, text);
	const struct finding finding = { .rule = (char *)"rule", .message = (char *)path };
	auto_check_result struct check_result result = { 0 };

	cr_assert_eq(findings_add(&result.findings, &finding), 0);
	check_cache_put(cache, &request, &result);
}

static bool has(struct check_cache *cache, const char *path, const char *text)
{
	const struct check_request request = request_for(path, text);
	auto_check_result struct check_result result = { 0 };

	if (check_cache_get(cache, &request, &result) != 1)
		return false;
	cr_assert_eq(result.findings.count, 1);
	cr_assert_str_eq(result.findings.items[0].message, path);
	return true;
}

Test(check_cache, answers_only_for_the_same_path_and_content)
{
	struct check_cache *cache = check_cache_new();

	put(cache, "a.py", "one");
	cr_expect(has(cache, "a.py", "one"));
	cr_expect_not(has(cache, "a.py", "two"));
	cr_expect_not(has(cache, "a.py", "on"));
	cr_expect_not(has(cache, "a.pyi", "one"));
	check_cache_free(cache);
}

Test(check_cache, drops_what_was_used_longest_ago)
{
	struct check_cache *cache = check_cache_new();
	char path[16];

	for (int i = 0; i <= CAPACITY; i++) {
		snprintf(path, sizeof(path), "%d", i);
		put(cache, path, "text");
		cr_assert(has(cache, "0", "text"));
	}
	cr_expect_not(has(cache, "1", "text"));
	cr_expect(has(cache, "2", "text"));
	check_cache_free(cache);
}

Test(check_cache, is_bounded_in_bytes_too)
{
	struct check_cache *cache = check_cache_new();
	auto_free char *large = calloc(17 * MIB + 1, 1);

	memset(large, 'x', 17 * MIB);
	put(cache, "a", large);
	put(cache, "b", large);
	cr_expect_not(has(cache, "a", large));
	cr_expect(has(cache, "b", large));
	check_cache_free(cache);
}
