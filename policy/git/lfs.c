#include "policy/git/lfs.h"

#include <fnmatch.h>

#include "shared/base/macros.h"
#include "shared/text/text.h"

#define MAX_HOOK_BYTES 1024
#define OPENING "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { "
#define MESSAGE_CHARACTERS TEXT_ALPHANUMERIC " '().,/;-"

bool git_lfs_installs(const char *hook_name)
{
	return fnmatch("@(pre-push|post-checkout|post-commit|post-merge)", hook_name,
		       FNM_EXTMATCH) == 0;
}

/* The wording changes between versions. None of these characters is special within quotes. */
static const char *skip_message(const char *text)
{
	for (;;) {
		text += strspn(text, MESSAGE_CHARACTERS);
		if (!text_after(text, "\\n"))
			return text;
		text += strlen("\\n");
	}
}

bool git_lfs_is_stock_hook(const char *hook_name, const struct content *content)
{
	static const char *const openings[] = {
		OPENING "echo >&2 \"",
		OPENING "printf >&2 \"\\n%s\\n\\n\" \"",
		OPENING "printf >&2 \"",
	};
	char text[MAX_HOOK_BYTES];
	char ending[MAX_HOOK_BYTES];

	if (!git_lfs_installs(hook_name) || content->length >= sizeof(text) ||
	    memchr(content->bytes, '\0', content->length))
		return false;

	memcpy(text, content->bytes, content->length);
	text[content->length] = '\0';
	snprintf(ending, sizeof(ending), "\"; exit 2; }\ngit lfs %s \"$@\"\n", hook_name);
	for (size_t i = 0; i < COUNT_OF(openings); i++) {
		const char *message = text_after(text, openings[i]);

		if (message)
			return text_equal(skip_message(message), ending);
	}
	return false;
}
