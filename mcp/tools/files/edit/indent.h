/*
 * After a loose match, gives the new text the file's indentation.
 *
 * The matched lines tell which of the file's indentations each of the old text's stands for, and a
 * new line gets the one for its own. Depths that the old text lacks are scaled from the nearest.
 * Going by depth rather than by position keeps blocks whole when lines come and go.
 */
#pragma once

#include "shared/text/slice.h"

struct reindent_input {
	struct slice content;
	struct slice matched; /* a part of the content, with as many lines as OLD */
	struct slice old;
	struct slice new;
};

/* -EDOM if the old text has lost a difference in depth that a new line would need. */
int indent_like_file(const struct reindent_input *job, struct buffer *ret_text);
