#include "shared/text/hunks.h"

#include <git2.h>

#include "shared/base/library.h"
#include "shared/base/scope.h"
#include "shared/text/text.h"

#define FUNCTIONS(each)                                                            \
	each(git_libgit2_init) each(git_patch_from_buffers) each(git_patch_to_buf) \
		each(git_patch_free) each(git_patch_line_stats) each(git_buf_dispose)

static bool start(void);
DEFINE_LIBRARY(git, "libgit2.so." LIBGIT2_SOVERSION, FUNCTIONS, start);

static bool start(void)
{
	return git.git_libgit2_init() > 0;
}

/* libgit2's header is about the made-up name "f", so only the ids are taken from it. */
static int take_body(const git_buf *patch, struct hunks *hunks)
{
	const char *text = patch->size ? patch->ptr : "";
	const char *index = strstr(text, "\nindex ");
	const char *after = index ? strchr(index + 1, '\n') + 1 : "";

	if (index)
		text_copy(hunks->ids, sizeof(hunks->ids), index + strlen("\nindex "));
	hunks->is_binary = text_after(after, "GIT binary patch");

	const char *body = hunks->is_binary ? after : strstr(after, "@@ -");
	hunks->size = body ? patch->size - (size_t)(body - text) : 0;
	hunks->text = calloc(hunks->size + 1, 1);
	if (!hunks->text)
		return -ENOMEM;
	memcpy(hunks->text, body ?: "", hunks->size);
	return 0;
}

int hunks_make(const struct version *old, const struct version *new, enum hunks_style style,
	       struct hunks *ret_hunks, struct error *error)
{
	const git_diff_options options = {
		.version = GIT_DIFF_OPTIONS_VERSION,
		.flags = style == HUNKS_AS_GIT ? GIT_DIFF_SHOW_BINARY | GIT_DIFF_INDENT_HEURISTIC
					       : GIT_DIFF_FORCE_TEXT,
		.context_lines = style == HUNKS_AS_GIT ? 3 : 4,
		.id_abbrev = 40,
	};
	git_patch *patch = NULL;
	git_buf text = { 0 };

	int r = library_load(&git_library, error);
	if (r < 0)
		return r;

	const bool made = git.git_patch_from_buffers(&patch, old->bytes, old->size, "f", new->bytes,
						     new->size, "f", &options) == 0 &&
			  git.git_patch_to_buf(&text, patch) == 0 &&
			  git.git_patch_line_stats(NULL, &ret_hunks->added_lines,
						   &ret_hunks->deleted_lines, patch) == 0;

	r = made ? take_body(&text, ret_hunks) : -ENOMEM;
	git.git_buf_dispose(&text);
	git.git_patch_free(patch);
	return r < 0 ? error_wrap(error, r, "cannot compare two versions of a file") : 0;
}
