#include "policy/patterns.h"

#include <uninorm.h>

#include "shared/fs/path.h"
#include "shared/text/text.h"

#define SPELLINGS 3 /* of a pattern: as it was given, composed and decomposed */
#define CHAIN_BITS 12

static int grow(struct patterns *patterns, size_t extra, struct error *error)
{
	struct pattern *items =
		reallocarray(patterns->items, patterns->count + extra, sizeof(*items));

	patterns->items = items ?: patterns->items;
	patterns->chains = patterns->chains ?: calloc(1 << CHAIN_BITS, sizeof(*patterns->chains));
	return items && patterns->chains ? 0
					 : error_wrap(error, -ENOMEM, "cannot compile the policy");
}

static uint32_t *chain_of(const struct patterns *patterns, uint32_t trigram)
{
	return &patterns->chains[trigram >> (32 - CHAIN_BITS)];
}

struct filing {
	const struct patterns *patterns;
	uint32_t *chain;
	size_t length;
};

static void prefer_shorter_chain(uint32_t trigram, void *context)
{
	struct filing *filing = context;
	uint32_t *chain = chain_of(filing->patterns, trigram);
	size_t length = 0;

	for (uint32_t at = *chain; at; at = filing->patterns->items[at - 1].next)
		length++;
	if (length < filing->length)
		*filing = (struct filing){ filing->patterns, chain, length };
}

static void commit(struct patterns *patterns)
{
	struct pattern *pattern = &patterns->items[patterns->count++];
	struct filing filing = { patterns, &patterns->unfiled, SIZE_MAX };

	glob_each_trigram(&pattern->glob, prefer_shorter_chain, &filing);
	pattern->next = *filing.chain;
	*filing.chain = (uint32_t)patterns->count;

	patterns->max_depth = MAX(patterns->max_depth, glob_max_depth(&pattern->glob));
	patterns->match_files |= !pattern->glob.folders_only;
}

/* An entry may begin with "~/" or with the workspace's own path. */
static void tidy(const char *entry, const char *root, char ret_pattern[static PATH_MAX])
{
	const char *in_home = text_after(entry, "~/");
	const char *home = getenv("HOME");
	char text[PATH_MAX];

	if (!in_home || !home || path_join(text, home, in_home) < 0)
		text_copy(text, sizeof(text), entry);

	const char *inside = path_below(text, root);
	snprintf(ret_pattern, PATH_MAX, "%s%s", inside ? "/" : "", inside ?: text);
}

static int add(struct patterns *patterns, const char *text, const struct pattern_source *source,
	       const struct config_item *item, struct error *error)
{
	struct pattern *pattern = &patterns->items[patterns->count];

	const int r = glob_compile(&pattern->glob, text, source->flags, error);
	if (r < 0)
		return error_set(error, r, "%s: %s: cannot use \"%s\": %s", item->source,
				 setting_key(source->setting), item->text, error->message);

	pattern->rule = (struct rule){ source->kind, item->text, item->source };
	commit(patterns);
	return 0;
}

/* An accented letter is typed as one character, and often saved as two. Both look the same. */
static int add_spellings(struct patterns *patterns, const char *text,
			 const struct pattern_source *source, const struct config_item *item,
			 struct error *error)
{
	const uninorm_t forms[SPELLINGS - 1] = { UNINORM_NFC, UNINORM_NFD };
	int r = add(patterns, text, source, item, error);

	for (size_t i = 0; r == 0 && i < COUNT_OF(forms); i++) {
		auto_free char *other = (char *)u8_normalize(
			forms[i], (const uint8_t *)text, strlen(text) + 1, NULL, &(size_t){ 0 });
		if (!other)
			return error_wrap(error, -ENOMEM, "cannot compile the policy");
		if (!text_equal(other, text))
			r = add(patterns, other, source, item, error);
	}
	return r;
}

int patterns_add(struct patterns *patterns, const struct pattern_source *source, const char *root,
		 struct error *error)
{
	const struct config_list *list = source->list;
	if (list->count == 0)
		return 0;

	int r = grow(patterns, SPELLINGS * list->count, error);

	patterns->as_a_whole = (struct rule){ source->kind, NULL, list->items[0].source };
	for (size_t i = 0; r == 0 && i < list->count; i++) {
		char text[PATH_MAX];

		tidy(list->items[i].text, root, text);
		r = add_spellings(patterns, text, source, &list->items[i], error);
	}
	return r;
}

int patterns_add_literal(struct patterns *patterns, const char *path, enum rule_kind kind,
			 struct error *error)
{
	int r = grow(patterns, 1, error);
	if (r < 0)
		return r;

	struct pattern *pattern = &patterns->items[patterns->count];
	r = glob_compile_literal(&pattern->glob, path, error);
	if (r < 0)
		return error_set(error, r, "cannot protect %s: %s", path, error->message);

	pattern->rule = *rule_of(kind);
	commit(patterns);
	return 0;
}

void patterns_release(struct patterns *patterns)
{
	for (size_t i = 0; i < patterns->count; i++)
		glob_release(&patterns->items[i].glob);
	free(patterns->items);
	free(patterns->chains);
}

static bool outranks(const struct pattern *pattern, const struct pattern *other)
{
	const enum protection own = rule_protection(&pattern->rule);
	const enum protection others = rule_protection(&other->rule);

	return own > others || (own == others && pattern < other);
}

static const struct pattern *better(const struct pattern *pattern,
				    const struct candidate *candidate, const struct pattern *best)
{
	const bool wins = glob_is_possible(&pattern->glob, candidate->name_bytes) &&
			  (!best || outranks(pattern, best)) &&
			  glob_matches(&pattern->glob, candidate->path, candidate->is_folder);

	return wins ? pattern : best;
}

static const struct pattern *best_in_chain(const struct patterns *patterns, uint32_t head,
					   const struct candidate *candidate,
					   const struct pattern *best)
{
	for (uint32_t at = head; at; at = patterns->items[at - 1].next)
		best = better(&patterns->items[at - 1], candidate, best);
	return best;
}

static const struct pattern *best_of(const struct patterns *patterns,
				     const struct candidate *candidate)
{
	const struct pattern *best = NULL;

	/* To hash the whole path at each of its folders would cost the square of its depth. */
	if (patterns->count < candidate->depth) {
		for (size_t i = 0; i < patterns->count; i++)
			best = better(&patterns->items[i], candidate, best);
		return best;
	}

	best = best_in_chain(patterns, patterns->unfiled, candidate, NULL);
	for (const char *at = candidate->path; at[0] && at[1] && at[2]; at++)
		best = best_in_chain(patterns, *chain_of(patterns, glob_trigram(at)), candidate,
				     best);
	return best;
}

const struct rule *patterns_match(const struct patterns *patterns,
				  const struct candidate *candidate)
{
	if (candidate->depth > patterns->max_depth ||
	    (!candidate->is_folder && !patterns->match_files))
		return NULL;

	const struct pattern *best = best_of(patterns, candidate);
	return best ? &best->rule : NULL;
}

const struct rule *patterns_find(const struct patterns *patterns,
				 bool (*test)(const struct glob *glob, const char *path),
				 const char *path)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (test(&patterns->items[i].glob, path))
			return &patterns->items[i].rule;
	return NULL;
}
