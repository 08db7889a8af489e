#include "mcp/files/search/names.h"

#include "search/trigrams.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* Its longest plain stretch, as far as that can be told without parsing sets and braces. */
static void needs_of_glob(const char *glob, struct required_literals *ret_literals)
{
	size_t longest = 0;

	for (const char *at = glob;; at++) {
		const size_t length = strcspn(at, "*?[{\\/");

		if (length > longest && strspn(at, ".") < length) {
			longest = length;
			text_copy(ret_literals->clauses[0], length + 1, at);
		}
		at += length;
		if (!*at || strchr("[{\\", *at))
			break;
	}
	ret_literals->count = longest > 0;
}

int names_compile(struct names *names, const struct pattern *pattern, const char *text,
		  enum pattern_flags flags, struct required_literals *ret_literals,
		  struct error *error)
{
	char folded[FOLDED_SIZE(PATTERN_MAX_BYTES)];

	names->pattern = pattern;
	names->exact_case = flags & PATTERN_EXACT_CASE;
	names->whole_path = strchr(text, '/');
	*ret_literals = pattern->required_literals;
	if ((flags & PATTERN_REGEX) || !strpbrk(text, "*?[{"))
		return 0;
	if (strlen(text) > GLOBS_MAX_BYTES)
		return error_set(error, -EINVAL, "it is longer than %d bytes", GLOBS_MAX_BYTES);

	trigrams_fold(text, folded);
	needs_of_glob(text, ret_literals);
	return globs_add(&names->globs, names->exact_case ? text : folded, GLOBS_NAMES_ANYWHERE,
			 error);
}

int names_match(const struct names *names, const char *path, const char *relative)
{
	const char *subject = names->whole_path ? path : path_name(path);
	char folded[FOLDED_SIZE(PATH_MAX)];
	size_t offset;

	const int r = pattern_match(names->pattern, subject, strlen(subject), &offset);
	if (r != 0 || names->globs.count == 0)
		return r;

	trigrams_fold(relative, folded);
	return globs_match(&names->globs, names->exact_case ? relative : folded, false);
}

void names_release(struct names *names)
{
	globs_release(&names->globs);
}
