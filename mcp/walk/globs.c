#include "mcp/walk/globs.h"

#include <limits.h>

#include "mcp/walk/braces.h"
#include "shared/base/array.h"
#include "shared/text/text.h"

struct pattern {
	struct glob glob;
	bool takes_contents; /* it ends in **, for which a glob matches only the first level */
};

struct addition {
	struct globs *globs;
	enum globs_style style;
	bool anywhere;
	struct error *error;
};

static int add_glob(const struct addition *addition, const char *text, enum glob_flags flags)
{
	struct globs *globs = addition->globs;

	if (globs->count == GLOBS_MAX_COUNT)
		return error_set(addition->error, -EINVAL,
				 "there are more than %d patterns, once braces are expanded",
				 GLOBS_MAX_COUNT);

	if (!ARRAY_MAKE_ROOM(globs->items, globs->count))
		return -ENOMEM;

	struct pattern *pattern = &globs->items[globs->count];
	pattern->takes_contents = text_ends_with(text, "/**") || text_equal(text, "**");

	const int r = glob_compile(&pattern->glob, text,
				   flags | GLOB_AS_WRITTEN | GLOB_BY_CHARACTER, addition->error);
	globs->count += r == 0;
	return r;
}

static int add_choice(const char *choice, void *context)
{
	const struct addition *addition = context;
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
	struct addition addition = {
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

static bool pattern_matches(const struct pattern *pattern, const char *path, bool is_folder)
{
	return pattern->takes_contents ? glob_covers(&pattern->glob, path)
				       : glob_matches(&pattern->glob, path, is_folder);
}

static bool pattern_leads_through(const struct pattern *pattern, const char *folder)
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
