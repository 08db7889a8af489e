#include "mcp/walk/braces.h"

#include <stdbool.h>
#include <string.h>

#include "shared/base/macros.h"
#include "shared/base/scope.h"
#include "shared/text/text.h"

#define MAX_DIGITS 9

struct expansion {
	size_t room;
	int (*take)(const char *choice, void *context);
	void *context;
};

/* A pair of braces in a text. */
struct group {
	const char *text;
	const char *open;
	const char *close;
};

struct range {
	long first;
	long last;
	int width; /* to which zeros pad */
};

static int expand(struct expansion *expansion, const char *text);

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

static bool read_range(const struct group *group, struct range *range)
{
	const char *dots = read_number(group->open + 1, &range->first, &range->width);

	return dots && strncmp(dots, "..", 2) == 0 &&
	       read_number(dots + 2, &range->last, &range->width) == group->close;
}

/* NOLINTBEGIN(misc-no-recursion): each level takes a pair of braces out of the text */
static int substitute(struct expansion *expansion, const struct group *group, const char *choice,
		      ptrdiff_t length)
{
	char *text;

	if (asprintf(&text, "%.*s%.*s%s", (int)(group->open - group->text), group->text,
		     (int)length, choice, group->close + 1) < 0)
		return -ENOMEM;

	const int r = expand(expansion, text);
	free(text);
	return r;
}

static int expand_list(struct expansion *expansion, const struct group *group)
{
	int r = 0;

	for (const char *start = group->open, *end; r == 0 && start < group->close; start = end) {
		end = find_outer(start + 1, ",}");
		r = substitute(expansion, group, start + 1, end - start - 1);
	}
	return r;
}

static int expand_range(struct expansion *expansion, const struct group *group,
			const struct range *range)
{
	const long last = MAX(range->first, range->last);
	char digits[MAX_DIGITS + 1];
	int r = 0;

	for (long number = MIN(range->first, range->last); r == 0 && number <= last; number++)
		r = substitute(expansion, group, digits,
			       snprintf(digits, sizeof(digits), "%0*ld", range->width, number));
	return r;
}

static int expand(struct expansion *expansion, const char *text)
{
	for (const char *open = text; (open = find_outer(open, "{")); open++) {
		const struct group group = { text, open, find_outer(open + 1, "}") };
		struct range range = { 0 };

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
	return expand(&(struct expansion){ max_count, take, context }, text);
}
