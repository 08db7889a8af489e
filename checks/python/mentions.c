/* Searches the text for the words, and descends the tree only to where they stand. */
#include "checks/python/mentions.h"

#define MAX_DEPTH 1000

struct mention_search {
	const struct word_set *words;
	int (*visit)(const struct mention *mention, void *context);
	void *context;
	struct mention mention; /* the next one; its span is empty at the file's end */
	char initials[MENTIONS_MAX_WORDS + 1];
	TSNode trail[MAX_DEPTH];
	int outcome;
};

const char *word_end(const char *at)
{
	while (is_in_name(*at))
		at++;
	return at;
}

static bool words_have(const struct word_set *words, struct slice word)
{
	for (size_t i = 0; i < words->count; i++) {
		if (slice_equal(words->items[i], word))
			return true;
	}
	return false;
}

int words_add(struct word_set *words, struct slice word)
{
	if (words_have(words, word))
		return 0;
	if (words->count == MENTIONS_MAX_WORDS)
		return -E2BIG;
	words->items[words->count++] = word;
	return 0;
}

static bool is_wanted(const struct mention_search *search, struct slice word)
{
	return word.length > 0 &&
	       (word.start == search->mention.file->text || !is_in_name(word.start[-1])) &&
	       words_have(search->words, word);
}

static void find_next(struct mention_search *search)
{
	struct mention *mention = &search->mention;
	const char *text = mention->file->text;
	const char *at = text + mention->span.end;

	do {
		at += strcspn(at, search->initials);
		mention->word = (struct slice){ at, word_end(at) - at };
		at += MAX(mention->word.length, 1);
	} while (*mention->word.start && !is_wanted(search, mention->word));
	at = mention->word.start;
	mention->span = (struct span){ at - text, at - text + mention->word.length };
}

static bool descend_to_mention(TSNode node, void *context)
{
	static const char *const leaves[] = { "identifier", "string_content", "comment", NULL };
	struct mention_search *search = context;
	struct mention *mention = &search->mention;
	const struct span span = node_span(node);

	while (mention->span.start < span.start)
		find_next(search);
	if (search->outcome < 0 || mention->span.start >= span.end)
		return false;

	while (mention->depth > 0 && ts_node_end_byte(mention_node(mention, 0)) <= span.start)
		mention->depth--;
	if (mention->depth == MAX_DEPTH) {
		search->outcome = -ELOOP;
		return false;
	}
	search->trail[mention->depth++] = node;
	if (!node_is_any(node, leaves))
		return true;

	for (; search->outcome >= 0 && mention->span.start < span.end; find_next(search))
		search->outcome = search->visit(mention, search->context);
	return false;
}

int mentions_visit(const struct source_file *file, const struct word_set *words,
		   int (*visit)(const struct mention *mention, void *context), void *context)
{
	struct mention_search search = { words, visit, context, .mention.file = file };

	for (size_t i = 0; i < words->count; i++)
		strncat(search.initials, words->items[i].start, 1);
	search.mention.trail = search.trail;
	find_next(&search);
	if (search.mention.word.length > 0)
		node_walk(ts_tree_root_node(file->tree), descend_to_mention, &search);
	return MIN(search.outcome, 0);
}
