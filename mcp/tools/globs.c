/* Compiles and matches the globs that tools take. */
#include "mcp/tools/globs.h"

#include <limits.h>
#include <stdbool.h>
#include <string.h>

#include "shared/base/array.h"
#include "shared/base/macros.h"
#include "shared/base/scope.h"
#include "shared/text/text.h"

#define MAX_DIGITS 9

struct brace_expansion {
	size_t room;
	int (*take)(const char *choice, void *context);
	void *context;
};

/* A pair of braces in a text. */
struct brace_group {
	const char *text;
	const char *open;
	const char *close;
};

struct brace_range {
	long first;
	long last;
	int width; /* to which zeros pad */
};

static int expand(struct brace_expansion *expansion, const char *text);

/* The first of STOPS that is neither escaped nor inside further braces; or NULL. */
static const char *find_outer(const char *text, const char *stops)
{
	for (unsigned depth = 0; *text; text++) {
		if (depth == 0 && strchr(stops, *text))
			return text;
		if (*text == '\\' && text[1])
			text++;
		else if (*text == '{')
			depth++;
		else if (*text == '}' && depth > 0)
			depth--;
	}
	return NULL;
}

/* Returns what follows the number, or NULL if there is none. */
static const char *read_number(const char *text, long *ret_number, int *width)
{
	const int digits = (int)strspn(text, TEXT_DIGITS);

	if (digits == 0 || digits > MAX_DIGITS)
		return NULL;
	if (*text == '0')
		*width = MAX(*width, digits);
	*ret_number = strtol(text, NULL, 10);
	return text + digits;
}

static bool read_range(const struct brace_group *group, struct brace_range *range)
{
	const char *dots = read_number(group->open + 1, &range->first, &range->width);

	return dots && strncmp(dots, "..", 2) == 0 &&
	       read_number(dots + 2, &range->last, &range->width) == group->close;
}

/* NOLINTBEGIN(misc-no-recursion): each level takes a pair of braces out of the text */
static int substitute(struct brace_expansion *expansion, const struct brace_group *group,
		      const char *choice, ptrdiff_t length)
{
	char *text;

	if (asprintf(&text, "%.*s%.*s%s", (int)(group->open - group->text), group->text,
		     (int)length, choice, group->close + 1) < 0)
		return -ENOMEM;

	const int r = expand(expansion, text);
	free(text);
	return r;
}

static int expand_list(struct brace_expansion *expansion, const struct brace_group *group)
{
	int r = 0;

	for (const char *start = group->open, *end; r == 0 && start < group->close; start = end) {
		end = find_outer(start + 1, ",}");
		r = substitute(expansion, group, start + 1, end - start - 1);
	}
	return r;
}

static int expand_range(struct brace_expansion *expansion, const struct brace_group *group,
			const struct brace_range *range)
{
	const long last = MAX(range->first, range->last);
	char digits[MAX_DIGITS + 1];
	int r = 0;

	for (long number = MIN(range->first, range->last); r == 0 && number <= last; number++)
		r = substitute(expansion, group, digits,
			       snprintf(digits, sizeof(digits), "%0*ld", range->width, number));
	return r;
}

static int expand(struct brace_expansion *expansion, const char *text)
{
	for (const char *open = text; (open = find_outer(open, "{")); open++) {
		const struct brace_group group = { text, open, find_outer(open + 1, "}") };
		struct brace_range range = { 0 };

		if (group.close && find_outer(open + 1, ",}") != group.close)
			return expand_list(expansion, &group);
		if (group.close && read_range(&group, &range))
			return expand_range(expansion, &group, &range);
	}

	if (expansion->room == 0)
		return -E2BIG;
	expansion->room--;
	return expansion->take(text, expansion->context);
}
/* NOLINTEND(misc-no-recursion) */

int braces_expand(const char *text, size_t max_count, int (*take)(const char *, void *context),
		  void *context)
{
	return expand(&(struct brace_expansion){ max_count, take, context }, text);
}

struct globs_item {
	struct glob glob;
	bool takes_contents; /* it ends in **, for which a glob matches only the first level */
};

struct globs_addition {
	struct globs *globs;
	enum globs_style style;
	bool anywhere;
	struct error *error;
};

static int add_glob(const struct globs_addition *addition, const char *text, enum glob_flags flags)
{
	struct globs *globs = addition->globs;

	if (globs->count == GLOBS_MAX_COUNT)
		return error_set(addition->error, -EINVAL,
				 "there are more than %d patterns, once braces are expanded",
				 GLOBS_MAX_COUNT);

	if (!ARRAY_MAKE_ROOM(globs->items, globs->count))
		return -ENOMEM;

	struct globs_item *pattern = &globs->items[globs->count];
	pattern->takes_contents = text_ends_with(text, "/**") || text_equal(text, "**");

	const int r = glob_compile(&pattern->glob, text,
				   flags | GLOB_AS_WRITTEN | GLOB_BY_CHARACTER, addition->error);
	globs->count += r == 0;
	return r;
}

static int add_choice(const char *choice, void *context)
{
	const struct globs_addition *addition = context;
	char text[sizeof("**/") + GLOBS_MAX_BYTES];
	const bool is_rooted = *choice == '/' || text_after(choice, "./");
	const enum glob_flags flags = addition->style & GLOBS_NAMES_ANYWHERE ? 0 : GLOB_ANCHORED;

	if (!*choice)
		return 0;
	snprintf(text, sizeof(text), "%s%s", addition->anywhere && !is_rooted ? "**/" : "", choice);
	text_unescape(text);

	const int r = add_glob(addition, text, flags);
	if (r < 0 || !(addition->style & GLOBS_EXCLUDING) || !text_ends_with(text, "/**"))
		return r;

	text[strlen(text) - strlen("**")] = '\0';
	return add_glob(addition, text, GLOB_ANCHORED);
}

int globs_add(struct globs *globs, const char *text, enum globs_style style, struct error *error)
{
	struct globs_addition addition = {
		.globs = globs,
		.style = style,
		.anywhere = (style & GLOBS_STARLESS_ANYWHERE) && !strchr(text, '*'),
		.error = error,
	};

	if (strlen(text) > GLOBS_MAX_BYTES)
		return error_set(error, -EINVAL, "it is longer than %d bytes", GLOBS_MAX_BYTES);
	if (json_has_nul(text))
		return error_set(error, -EINVAL, "it holds a NUL character");
	if (*text == '!')
		return error_set(error, -EINVAL,
				 "negation is not supported; write \\! for a name's own \"!\"");

	const int r = braces_expand(text, GLOBS_MAX_COUNT, add_choice, &addition);
	if (r == -E2BIG)
		return error_set(error, -EINVAL, "its braces give more than %d choices",
				 GLOBS_MAX_COUNT);
	return r;
}

int globs_add_argument(struct globs *globs, struct call *call, const char *argument,
		       enum globs_style style)
{
	const cJSON *value = json_member(call->arguments, argument);
	const bool is_list = cJSON_IsArray(value);
	struct error error;

	for (const cJSON *item = is_list ? value->child : value; item;
	     item = is_list ? item->next : NULL) {
		const int r = globs_add(globs, item->valuestring, style, &error);

		if (r == -EINVAL)
			return call_fail(call, "VALIDATION_ERROR",
					 "write a glob, such as **/*.{c,h}", "%s \"%.100s\": %s",
					 argument, item->valuestring, error.message);
		if (r < 0)
			return r;
	}
	return 0;
}

static bool pattern_matches(const struct globs_item *pattern, const char *path, bool is_folder)
{
	return pattern->takes_contents ? glob_covers(&pattern->glob, path)
				       : glob_matches(&pattern->glob, path, is_folder);
}

static bool pattern_leads_through(const struct globs_item *pattern, const char *folder)
{
	return glob_leads_through(&pattern->glob, folder) ||
	       (pattern->takes_contents && glob_covers(&pattern->glob, folder));
}

bool globs_match(const struct globs *globs, const char *path, bool is_folder)
{
	for (size_t i = 0; i < globs->count; i++)
		if (pattern_matches(&globs->items[i], path, is_folder))
			return true;
	return false;
}

bool globs_cover(const struct globs *globs, const char *path, bool is_folder)
{
	char folder[PATH_MAX];

	for (const char *slash = path; globs->count && (slash = strchr(slash, '/')); slash++) {
		text_copy(folder, MIN((size_t)(slash - path) + 1, sizeof(folder)), path);
		if (globs_match(globs, folder, true))
			return true;
	}
	return globs_match(globs, path, is_folder);
}

bool globs_lead_through(const struct globs *globs, const char *folder)
{
	for (size_t i = 0; i < globs->count; i++)
		if (pattern_leads_through(&globs->items[i], folder))
			return true;
	return false;
}

void globs_release(struct globs *globs)
{
	for (size_t i = 0; i < globs->count; i++)
		glob_release(&globs->items[i].glob);
	free(globs->items);
	*globs = (struct globs){ 0 };
}
