#include "cli/reference/offer.h"

#include <ctype.h>

#include "shared/text/text.h"

#define SEPARATORS " []|.,"

static const struct {
	const char *name;
	enum offer_kind kind;
} kinds[] = {
	{ "DIR", OFFER_FOLDERS },	 { "FOLDER", OFFER_FOLDERS },
	{ "MOUNTPOINT", OFFER_FOLDERS }, { "WORKSPACE", OFFER_FOLDERS },
	{ "FILE", OFFER_FILES },	 { "PATH", OFFER_FILES },
	{ "PATTERN", OFFER_FILES },
};

static void add_word(struct offer *offer, const char *word)
{
	const size_t used = strlen(offer->words);

	snprintf(offer->words + used, sizeof(offer->words) - used, "%s%s", used ? " " : "", word);
}

static void add_commands(struct offer *offer, const struct command *const *list)
{
	for (; list && *list; list++)
		add_word(offer, command_word(*list));
}

struct offer offer_for_value(const char *names)
{
	struct offer offer = { .kind = OFFER_NOTHING };
	char copy[sizeof(offer.words)];

	text_copy(copy, sizeof(copy), names);
	for (char *rest = copy, *name; (name = strsep(&rest, SEPARATORS));) {
		if (islower((unsigned char)*name))
			add_word(&offer, name);
		if (text_equal(name, "COMMAND"))
			add_commands(&offer, commands);
		for (size_t i = 0; i < COUNT_OF(kinds); i++) {
			if (text_equal(name, kinds[i].name))
				offer.kind = MAX(offer.kind, kinds[i].kind);
		}
	}
	return offer;
}

struct offer offer_for_operands(const struct command *command)
{
	if (command->operands_end_options)
		return (struct offer){ .kind = OFFER_PROGRAM };

	struct offer offer = offer_for_value(command->operands ?: "");

	add_commands(&offer, command->subcommands);
	return offer;
}
