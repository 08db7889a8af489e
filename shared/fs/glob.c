#include "shared/fs/glob.h"

#include <ctype.h>
#include <fnmatch.h>
#include <unictype.h>
#include <unistr.h>

#include "shared/base/macros.h"
#include "shared/base/scope.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define STRAY_BYTES 0x110000 /* past Unicode, so that they equal no character */

static const struct character_class {
	const char *name;
	bool (*holds)(ucs4_t character);
} classes[] = {
	{ "[:alnum:]", uc_is_alnum }, { "[:alpha:]", uc_is_alpha }, { "[:blank:]", uc_is_blank },
	{ "[:cntrl:]", uc_is_cntrl }, { "[:digit:]", uc_is_digit }, { "[:graph:]", uc_is_graph },
	{ "[:lower:]", uc_is_lower }, { "[:print:]", uc_is_print }, { "[:punct:]", uc_is_punct },
	{ "[:space:]", uc_is_space }, { "[:upper:]", uc_is_upper }, { "[:xdigit:]", uc_is_xdigit },
};

/* The take_ functions move AT, which is not at the end, past what they read. */
static ucs4_t take_character(const char **at)
{
	ucs4_t character;
	const int length = u8_strmbtouc(&character, (const uint8_t *)*at);

	if (length < 0)
		return STRAY_BYTES + (uint8_t) * (*at)++;
	*at += length;
	return character;
}

static ucs4_t take_literal(const char **at)
{
	*at += **at == '\\' && (*at)[1];
	return take_character(at);
}

/* A class, a range or one character of a set. Returns whether it holds CHARACTER. */
static bool take_member(const char **at, ucs4_t character)
{
	for (size_t i = 0; i < COUNT_OF(classes); i++) {
		const char *after = text_after(*at, classes[i].name);

		if (after) {
			*at = after;
			return classes[i].holds(character);
		}
	}

	const ucs4_t first = take_literal(at);
	if (**at != '-' || !(*at)[1] || (*at)[1] == ']')
		return character == first;

	++*at;
	return character <= take_literal(at) && character >= first;
}

/* A bracket that is never closed stands for itself. */
static bool take_set(const char **at, ucs4_t character)
{
	const char *member = ++*at;
	const bool is_negated = *member == '!' || *member == '^';
	bool holds = false;

	for (member += is_negated; *member;) {
		holds |= take_member(&member, character);
		if (*member == ']') {
			*at = member + 1;
			return holds != is_negated;
		}
	}
	return character == '[';
}

/* Anything but a star. Returns whether it stands for CHARACTER. */
static bool take_element(const char **at, ucs4_t character)
{
	if (**at == '[')
		return take_set(at, character);
	return **at == '?' ? take_character(at) : take_literal(at) == character;
}

/* Only the latest star ever has to take more, so the cost is at most the product of the lengths. */
bool wildcard_matches(const char *pattern, const char *name)
{
	const char *after_star = NULL;
	const char *after_taken = NULL;

	while (*name) {
		if (*pattern == '*') {
			after_star = ++pattern;
			after_taken = name;
		} else if (!*pattern || !take_element(&pattern, take_character(&name))) {
			if (!after_star)
				return false;
			take_character(&after_taken);
			pattern = after_star;
			name = after_taken;
		}
	}
	return !pattern[strspn(pattern, "*")];
}

/*
 * A pattern runs as an automaton over a path's components. Bit N of a state set says that the first
 * N parts have been matched, so no pattern makes it backtrack.
 */

#define MAX_PARTS 62
#define STATE(matched) (UINT64_C(1) << (matched))

static const char any_folders[] = "**";

static uint64_t byte_bit(char byte)
{
	const unsigned code = (unsigned char)byte;

	/* A letter's two cases differ in bit 5 alone. */
	return UINT64_C(1) << (code >= 'A' ? code & 31 : (code & 31) + 32);
}

uint64_t glob_bytes_of(const char *name)
{
	uint64_t bytes = 0;

	while (*name)
		bytes |= byte_bit(*name++);
	return bytes;
}

static uint64_t needed_bytes(const char *part)
{
	uint64_t bytes = 0;

	for (; *part && *part != '['; part++)
		if (!strchr("*?\\", *part))
			bytes |= byte_bit(*part);
	return bytes;
}

/* A pattern in another notation would match nothing, and so protect nothing, unnoticed. */
static const char *notation_problem(const char *pattern)
{
	const char *brace = strchr(pattern, '{');

	if (!*pattern)
		return "it is empty; remove it";
	if (*pattern == '!')
		return "negation is not supported; list only what the rule covers";
	if (*pattern == '^' || text_ends_with(pattern, "$") || strstr(pattern, "\\."))
		return "it looks like a regular expression; write a glob, such as *.key";
	if (brace && strchr(brace, ',') && strchr(brace, '}'))
		return "braces are not expanded; write one pattern for each choice";
	for (const char *at = pattern; (at = strchr(at, '\\')); at += 2)
		if (!at[1] || isalnum((unsigned char)at[1]))
			return "a backslash separates nothing; use / between folders";
	return NULL;
}

static const char *split(struct glob *glob, bool anchored)
{
	if (!anchored)
		glob->parts[glob->part_count++] = any_folders;

	for (char *rest = glob->text, *part; (part = strsep(&rest, "/"));) {
		if (text_equal(part, ".."))
			return "\"..\" is not allowed; write the path from the workspace's root";
		if (!*part || text_equal(part, "."))
			continue;
		if (glob->part_count == MAX_PARTS)
			return "it has too many folders; use ** for some of them";
		glob->parts[glob->part_count++] =
			text_equal(part, any_folders) ? any_folders : part;
	}

	/* What matches a folder covers its contents, so a final ** needs only the first level. */
	if (glob->part_count == 0)
		glob->parts[glob->part_count++] = "*";
	else if (glob->parts[glob->part_count - 1] == any_folders)
		glob->parts[glob->part_count - 1] = "*";
	return NULL;
}

static int compile(struct glob *ret_glob, const char *pattern, enum glob_flags flags,
		   struct error *error)
{
	const char *slash = strchr(pattern, '/');
	const bool is_root =
		text_equal(pattern, ".") || text_equal(pattern, "./") || text_equal(pattern, "/");
	struct glob glob = {
		.text = strdup(pattern),
		.parts = calloc(MIN(strlen(pattern) / 2 + 2, MAX_PARTS), sizeof(*glob.parts)),
		.match_flags = flags & GLOB_IGNORE_CASE ? FNM_CASEFOLD : 0,
		.by_character = (flags & GLOB_BY_CHARACTER) && strpbrk(pattern, "?["),
		.folders_only = !is_root && text_ends_with(pattern, "/"),
	};
	if (!glob.text || !glob.parts) {
		glob_release(&glob);
		return error_wrap(error, -ENOMEM, "cannot compile it");
	}

	const char *problem =
		split(&glob, is_root || (flags & GLOB_ANCHORED) || (slash && slash[1]));
	if (problem) {
		glob_release(&glob);
		return error_set(error, -EINVAL, "%s", problem);
	}
	glob.needed_bytes = needed_bytes(glob.parts[glob.part_count - 1]);
	*ret_glob = glob;
	return 0;
}

int glob_compile(struct glob *ret_glob, const char *pattern, enum glob_flags flags,
		 struct error *error)
{
	const char *problem = flags & GLOB_AS_WRITTEN ? NULL : notation_problem(pattern);

	return problem ? error_set(error, -EINVAL, "%s", problem)
		       : compile(ret_glob, pattern, flags, error);
}

int glob_compile_literal(struct glob *ret_glob, const char *path, struct error *error)
{
	char pattern[2 * PATH_MAX];
	char *end = pattern;

	for (; *path; path++) {
		if (strchr("*?[\\", *path))
			*end++ = '\\';
		*end++ = *path;
	}
	*end = '\0';
	return compile(ret_glob, pattern, GLOB_ANCHORED | GLOB_IGNORE_CASE, error);
}

void glob_release(struct glob *glob)
{
	free(glob->text);
	free(glob->parts);
}

static bool part_matches(const struct glob *glob, unsigned part, const char *name)
{
	return glob->by_character ? wildcard_matches(glob->parts[part], name)
				  : fnmatch(glob->parts[part], name, glob->match_flags) == 0;
}

/* Adds the states that lie behind a ** which takes no folder. */
static uint64_t skip_ahead(const struct glob *glob, uint64_t states)
{
	for (unsigned i = 0; i < glob->part_count; i++)
		if ((states & STATE(i)) && glob->parts[i] == any_folders)
			states |= STATE(i + 1);
	return states;
}

static uint64_t advance(const struct glob *glob, uint64_t states, const char *name)
{
	uint64_t next = 0;

	for (unsigned i = 0; i < glob->part_count; i++) {
		if (!(states & STATE(i)))
			continue;
		if (glob->parts[i] == any_folders)
			next |= STATE(i);
		else if (part_matches(glob, i, name))
			next |= STATE(i + 1);
	}
	return skip_ahead(glob, next);
}

/* The states after PATH, or after the first component that reaches one of UNTIL. */
static uint64_t run(const struct glob *glob, const char *path, uint64_t until)
{
	uint64_t states = skip_ahead(glob, STATE(0));
	char name[NAME_MAX + 1];

	while (states && !(states & until) && path_next(&path, name))
		states = advance(glob, states, name);
	return states;
}

void glob_each_trigram(const struct glob *glob, void (*visit)(uint32_t hash, void *context),
		       void *context)
{
	for (unsigned i = 0; i < glob->part_count; i++)
		for (const char *at = glob->parts[i]; *at && *at != '['; at++)
			if (strcspn(at, "*?[\\") >= 3)
				visit(glob_trigram(at), context);
}

unsigned glob_max_depth(const struct glob *glob)
{
	for (unsigned i = 0; i < glob->part_count; i++)
		if (glob->parts[i] == any_folders)
			return UINT_MAX;
	return glob->part_count;
}

bool glob_matches(const struct glob *glob, const char *path, bool is_folder)
{
	if ((glob->folders_only && !is_folder) ||
	    !part_matches(glob, glob->part_count - 1, path_name(path)))
		return false;
	return run(glob, path, 0) & STATE(glob->part_count);
}

bool glob_covers(const struct glob *glob, const char *path)
{
	return run(glob, path, STATE(glob->part_count)) & STATE(glob->part_count);
}

bool glob_reaches_into(const struct glob *glob, const char *folder)
{
	const uint64_t anywhere = glob->parts[0] == any_folders ? skip_ahead(glob, STATE(0)) : 0;

	return run(glob, folder, 0) & ~anywhere & ~STATE(glob->part_count);
}

bool glob_leads_through(const struct glob *glob, const char *folder)
{
	return run(glob, folder, 0) & ~STATE(glob->part_count);
}
