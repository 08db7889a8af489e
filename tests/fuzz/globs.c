/* The input is a pattern, a newline and a path. Each short cut must agree with the long way. */
#include "mcp/tools/globs.h"

#include "shared/fs/path.h"
#include "shared/text/text.h"
#include "tests/fuzz/fuzz.h"

/* For globs_add_argument, which is not under test. */
int call_fail(UNUSED struct call *call, UNUSED const char *code, UNUSED const char *remedy,
	      UNUSED const char *format, ...)
{
	abort();
}

/* Gives TEXT as a walk would spell it, or false if no file can have that path. */
static bool tidy(const char *text, char ret_path[static PATH_MAX])
{
	char name[NAME_MAX + 1];

	*ret_path = '\0';
	while (path_next(&text, name))
		if (path_is_dots(name) || path_push(ret_path, name) < 0)
			return false;
	return *ret_path;
}

static void check_trigram(uint32_t hash, void *path)
{
	for (const char *at = path; at[0] && at[1] && at[2]; at++)
		if (glob_trigram(at) == hash)
			return;
	assert(!"a matching path lacks one of the pattern's trigrams");
}

static void check_rule(const char *pattern, const char *path, enum glob_flags flags)
{
	scoped(glob_release) struct glob glob = { 0 };
	char folder[PATH_MAX];
	struct error error;
	unsigned depth = 1;

	if (glob_compile(&glob, pattern, flags, &error) < 0 || !glob_matches(&glob, path, true))
		return;

	assert(glob_covers(&glob, path));
	assert(glob_is_possible(&glob, glob_bytes_of(path_name(path))));
	glob_each_trigram(&glob, check_trigram, (void *)path);
	for (path_pop(strcpy(folder, path)); *folder; path_pop(folder), depth++)
		assert(glob_leads_through(&glob, folder));
	assert(depth <= glob_max_depth(&glob));
}

static void check_literal(const char *path)
{
	scoped(glob_release) struct glob glob = { 0 };
	struct error error;

	if (glob_compile_literal(&glob, path, &error) == 0)
		assert(glob_matches(&glob, path, false));
}

static void check_tool(const char *pattern, const char *path, enum globs_style style)
{
	auto_globs struct globs globs = { 0 };
	char folder[PATH_MAX];
	struct error error;

	if (globs_add(&globs, pattern, style, &error) < 0 || !globs_match(&globs, path, true))
		return;

	assert(globs_cover(&globs, path, true));
	for (path_pop(strcpy(folder, path)); *folder; path_pop(folder))
		assert(globs_lead_through(&globs, folder));
}

static void check_escaping(const char *path)
{
	char escaped[TEXT_ESCAPED_SIZE(PATH_MAX)];
	auto_json cJSON *string = cJSON_CreateString(text_escape(path, escaped, sizeof(escaped)));

	fuzz_check_round_trip(string);
	assert(text_equal(text_unescape(escaped), path));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = fuzz_text(data, size);
	char path[PATH_MAX];
	char *rest = text;

	const char *pattern = strsep(&rest, "\n");
	if (!rest || !tidy(rest, path))
		return 0;

	check_rule(pattern, path, 0);
	check_rule(pattern, path, GLOB_IGNORE_CASE | GLOB_ANCHORED);
	check_literal(path);
	check_tool(pattern, path, GLOBS_ANCHORED);
	check_tool(pattern, path, GLOBS_NAMES_ANYWHERE);
	check_tool(pattern, path, GLOBS_STARLESS_ANYWHERE | GLOBS_EXCLUDING);
	check_escaping(path);
	return 0;
}
