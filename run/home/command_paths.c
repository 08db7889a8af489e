#include "run/home/command_paths.h"

#include <stdlib.h>
#include <unistd.h>

#include "shared/config/places.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define WORD_ENDS " \t\r\n;|&()<>=,:`[]{}"
#define MAX_SPACES_IN_PATH 4

struct word {
	char text[PATH_MAX];
	size_t length;
	int open_braces; /* of each ${NAME:-default} whose default is being read */
};

static void append(struct word *word, const char *text)
{
	text_copy(word->text + word->length, sizeof(word->text) - word->length, text);
	word->length += strlen(word->text + word->length);
}

/* AT is the dollar sign. An unknown variable is kept, and so makes no path. */
static const char *read_variable(struct word *word, const char *at)
{
	const bool is_braced = at[1] == '{';
	const char *start = at + 1 + is_braced;
	const char *end = start + strspn(start, TEXT_ALPHANUMERIC "_");
	char name[128];

	text_copy(name, MIN(sizeof(name), (size_t)(end - start) + 1), start);

	const char *value = getenv(name);

	if (is_braced && !value && text_after(end, ":-")) {
		word->open_braces++;
		return end + strlen(":-");
	}
	append(word, value ?: "$");
	return is_braced ? strchr(end, '}') ?: end : end;
}

/* Adds to WORD up to its end, which is returned. */
static const char *read_word(struct word *word, const char *at)
{
	while (*at) {
		if (*at == '$') {
			const bool is_braced = at[1] == '{';

			at = read_variable(word, at);
			at += is_braced && *at == '}';
		} else if (*at == '}' && word->open_braces > 0) {
			word->open_braces--;
			at++;
		} else if (strchr(WORD_ENDS, *at)) {
			break;
		} else {
			if (!strchr("\"'\\", *at))
				append(word, (char[]){ *at, '\0' });
			at++;
		}
	}
	return at;
}

static bool locate(const char *word, const char *folder, char ret_path[static PATH_MAX])
{
	const char *upward = folder ? strstr(word, "../") : NULL;
	struct error ignored;

	if ((*word == '/' || text_after(word, "~/")) &&
	    places_locate(word, NULL, ret_path, &ignored) == 0 && access(ret_path, F_OK) == 0)
		return true;
	return upward && places_locate(upward, folder, ret_path, &ignored) == 0 &&
	       access(ret_path, F_OK) == 0;
}

/* A path that does not exist may go on after a space. */
static bool locate_with_spaces(struct word *word, const char *rest, const char *folder,
			       char ret_path[static PATH_MAX])
{
	for (int spaces = 0; !locate(word->text, folder, ret_path); spaces++) {
		if (*rest != ' ' || spaces == MAX_SPACES_IN_PATH || !strchr(word->text, '/'))
			return false;
		append(word, " ");
		rest = read_word(word, rest + 1);
	}
	return true;
}

void command_paths_each(const char *text, const char *folder,
			void (*visit)(const char *path, void *context), void *context)
{
	struct word word;
	char path[PATH_MAX];

	for (const char *at = text; *(at += strspn(at, WORD_ENDS));) {
		word.length = 0;
		word.open_braces = 0;
		*word.text = '\0';
		at = read_word(&word, at);
		if (locate_with_spaces(&word, at, folder, path))
			visit(path, context);
	}
}
