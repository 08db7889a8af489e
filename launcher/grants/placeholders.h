/* Fills in one word. What the person gave is put in as it is, and never searched for more. */
#pragma once

#include "launcher/grants/grants.h"

#define PLACEHOLDERS_MAX_BYTES (128 * KIB) /* the kernel takes no longer word */

/* Starts zeroed. A word that is one input gives a text for each value; one that lacks any, none. */
struct expansion {
	char *texts; /* an argz vector */
	size_t size;
	size_t count;
	bool is_list;		    /* the word is one input, which takes several values */
	const struct input *secret; /* one whose value the person gave, and that is in a text */
};

int placeholders_expand(const struct manifest *manifest, const struct grants *grants,
			const struct word *word, struct expansion *expansion);

void expansion_release(struct expansion *expansion);
#define auto_expansion scoped(expansion_release)

/* An input's default, with ${HOME} and its like put in. The caller frees it. NULL for ENOMEM. */
char *placeholders_expand_default(const char *text);
