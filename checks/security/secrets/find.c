#include "checks/security/secrets/find.h"

#include <fnmatch.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "checks/security/secrets/plausible.h"
#include "shared/base/array.h"
#include "shared/base/macros.h"
#include "shared/base/tree.h"
#include "shared/fs/path.h"

DEFINE_SCOPED(pcre2_match_data, pcre2_match_data_free)

static pthread_once_t compiled_once = PTHREAD_ONCE_INIT;
static pcre2_code *compiled[SECRET_FORMATS_MAX];

static void compile_formats(void)
{
	for (size_t i = 0; secret_formats[i].name; i++) {
		PCRE2_SIZE offset;
		int code;

		compiled[i] = pcre2_compile((PCRE2_SPTR)secret_formats[i].pattern,
					    PCRE2_ZERO_TERMINATED, 0, &code, &offset, NULL);
		/* Where a system forbids this, matching is only slower. */
		pcre2_jit_compile(compiled[i], PCRE2_JIT_COMPLETE);
	}
}

static bool holds_settings(const char *path)
{
	static const char *const names[] = {
		"*.env",  ".env*",	  "*.yaml", "*.yml",  "*.ini", "*.cfg",	      "*.cnf",
		"*.conf", "*.properties", "*.sh",   "*.bash", ".*rc",  "Dockerfile*", "credentials",
	};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (fnmatch(names[i], path_name(path), FNM_CASEFOLD) == 0)
			return true;
	return false;
}

static int add(struct secrets *secrets, struct secret secret)
{
	if (!ARRAY_MAKE_ROOM(secrets->items, secrets->count))
		return -ENOMEM;
	secrets->items[secrets->count++] = secret;
	return 0;
}

static int find_format(size_t index, const char *text, size_t size, pcre2_match_data *match,
		       struct secrets *secrets)
{
	const struct secret_format *format = &secret_formats[index];
	const PCRE2_SIZE *found = pcre2_get_ovector_pointer(match);

	if (!compiled[index])
		return -ENOMEM;

	for (size_t from = 0;; from = found[1]) {
		int r = pcre2_match(compiled[index], (PCRE2_SPTR)text, size, from, 0, match, NULL);
		if (r < 0)
			return r == PCRE2_ERROR_NOMATCH ? 0 : -ENOMEM;
		if (!secret_is_plausible(text + found[2], found[3] - found[2], format->evidence))
			continue;

		r = add(secrets, (struct secret){ found[2], found[3], found[0], format });
		if (r < 0)
			return r;
	}
}

static int compare_secrets(const void *left, const void *right)
{
	const struct secret *a = left;
	const struct secret *b = right;

	return TREE_COMPARE(a->start, b->start);
}

/* Overlapping matches are one secret, which takes the name of the most telling. */
static void merge_overlaps(struct secrets *secrets)
{
	struct secret *kept = secrets->items;

	qsort(secrets->items, secrets->count, sizeof(*kept), compare_secrets);
	for (const struct secret *next = kept + 1; next < secrets->items + secrets->count; next++) {
		if (next->start >= kept->end) {
			*++kept = *next;
			continue;
		}
		kept->end = MAX(kept->end, next->end);
		kept->format = MIN(kept->format, next->format);
	}
	secrets->count = (size_t)(kept - secrets->items) + 1;
}

int secrets_find(const char *path, const char *text, size_t size, struct secrets *ret_secrets)
{
	scoped(pcre2_match_data_free_scoped) pcre2_match_data *match =
		pcre2_match_data_create(2, NULL);
	const bool is_settings = holds_settings(path);
	int r = match ? 0 : -ENOMEM;

	*ret_secrets = (struct secrets){ .text = text };
	pthread_once(&compiled_once, compile_formats);
	for (size_t i = 0; r == 0 && secret_formats[i].name; i++)
		if (is_settings || !secret_formats[i].is_for_settings)
			r = find_format(i, text, size, match, ret_secrets);
	if (ret_secrets->count > 1)
		merge_overlaps(ret_secrets);
	return r;
}

void secrets_release(struct secrets *secrets)
{
	free(secrets->items);
}
