#include "team/reserve/claim.h"

#include <strings.h>
#include <uninorm.h>

#include "shared/base/scope.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

static void add_trigram(uint32_t hash, void *context)
{
	struct trigram_bits *bits = context;

	bits->words[hash >> 30] |= UINT64_C(1) << (hash >> 24 & 63);
}

static bool is_ascii(const char *text)
{
	while (*text && !(*text & 0x80))
		text++;
	return !*text;
}

/* TEXT with each accent joined to its letter: in BUFFER, or TEXT itself. */
static const char *compose(const char *text, char buffer[static PATH_MAX])
{
	if (is_ascii(text))
		return text;

	auto_free char *composed = (char *)u8_normalize(UNINORM_NFC, (const uint8_t *)text,
							strlen(text) + 1, NULL, &(size_t){ 0 });
	text_copy(buffer, PATH_MAX, composed ?: text);
	return buffer;
}

size_t claim_stem_length(const char *pattern)
{
	const size_t plain = strcspn(pattern, "*?");
	const char *slash = memrchr(pattern, '/', plain);

	if (!pattern[plain])
		return plain;
	return slash ? (size_t)(slash - pattern) : 0;
}

static size_t length_through_git(const char *path)
{
	for (const char *at = path; (at = strstr(at, ".git")); at++) {
		const char *end = at + strlen(".git");

		if ((at == path || at[-1] == '/') && (!*end || *end == '/'))
			return (size_t)(end - path);
	}
	return 0;
}

static int add_reading(struct claim *claim, const char *text, struct error *error)
{
	const int r = glob_compile(&claim->readings[claim->reading_count], text,
				   GLOB_ANCHORED | GLOB_IGNORE_CASE | GLOB_AS_WRITTEN, error);

	claim->reading_count += r == 0;
	return r;
}

static int add_plain_reading(struct claim *claim, const char *text, struct error *error)
{
	char escaped[2 * PATH_MAX];
	char *end = escaped;

	for (; *text; text++) {
		if (*text == '[' || *text == '\\')
			*end++ = '\\';
		*end++ = *text;
	}
	*end = '\0';
	return add_reading(claim, escaped, error);
}

int claim_compile(struct claim *ret_claim, const char *pattern, struct error *error)
{
	char composed[PATH_MAX];
	char text[PATH_MAX];

	text_copy(text, sizeof(text), compose(pattern, composed));
	*ret_claim = (struct claim){ .stem = strndup(text, claim_stem_length(text)),
				     .spells_git = length_through_git(text) };
	if (!ret_claim->stem)
		return error_wrap(error, -ENOMEM, "cannot compile it");

	while (text_equal(path_name(text), "**")) {
		path_pop(text);
		ret_claim->is_whole = true;
	}

	int r = add_reading(ret_claim, *text ? text : "*", error);
	if (r == 0 && strpbrk(text, "[\\"))
		r = add_plain_reading(ret_claim, text, error);
	if (r < 0) {
		claim_release(ret_claim);
		return r;
	}

	/* The second reading holds all that the first does. */
	glob_each_trigram(&ret_claim->readings[0], add_trigram, &ret_claim->needed);
	return 0;
}

void claim_release(struct claim *claim)
{
	while (claim->reading_count)
		glob_release(&claim->readings[--claim->reading_count]);
	free(take_ptr(&claim->stem));
}

void trail_prepare(struct trail *ret_trail, const char *path)
{
	ret_trail->path = compose(path, ret_trail->composed);
	ret_trail->name_bytes = glob_bytes_of(path_name(ret_trail->path));
	ret_trail->git_length = length_through_git(ret_trail->path);
	ret_trail->trigrams = (struct trigram_bits){ 0 };
	for (const char *at = ret_trail->path; at[0] && at[1] && at[2]; at++)
		add_trigram(glob_trigram(at), &ret_trail->trigrams);
}

static bool reading_covers(const struct glob *glob, bool is_whole, const struct trail *trail)
{
	if (is_whole)
		return glob_covers(glob, trail->path);
	return glob_is_possible(glob, trail->name_bytes) && glob_matches(glob, trail->path, false);
}

static bool covers_git_folder(const struct claim *claim, const struct trail *trail)
{
	char folder[PATH_MAX];

	text_copy(folder, trail->git_length + 1, trail->path);
	for (unsigned i = 0; claim->is_whole && i < claim->reading_count; i++)
		if (glob_covers(&claim->readings[i], folder))
			return true;
	return false;
}

bool claim_covers(const struct claim *claim, const struct trail *trail)
{
	if (!claim_is_possible(claim, trail))
		return false;
	if (trail->git_length && trail->path[trail->git_length] && !claim->spells_git)
		return covers_git_folder(claim, trail);
	for (unsigned i = 0; i < claim->reading_count; i++)
		if (reading_covers(&claim->readings[i], claim->is_whole, trail))
			return true;
	return false;
}

bool claim_leads_through(const struct claim *claim, const struct trail *folder)
{
	if (folder->git_length && !claim->spells_git)
		return covers_git_folder(claim, folder);
	for (unsigned i = 0; i < claim->reading_count; i++)
		if (glob_leads_through(&claim->readings[i], folder->path))
			return true;
	return claim->is_whole && claim_covers(claim, folder);
}

bool claim_rests_on(const struct claim *claim, const struct trail *trail)
{
	const size_t length = strlen(trail->path);

	return strncasecmp(claim->stem, trail->path, length) == 0 &&
	       (!claim->stem[length] || claim->stem[length] == '/');
}
