/* libgit2 is loaded on first use: with the libraries it needs, it would slow every command's start.
 */
#include "shared/base/hunks.h"

#include <dlfcn.h>
#include <git2.h>

#include "shared/base/scope.h"
#include "shared/base/text.h"

#define LIBRARY "libgit2.so." LIBGIT2_SOVERSION

#define FUNCTIONS(each)                                                                 \
	each(libgit2_init) each(patch_from_buffers) each(patch_to_buf) each(patch_free) \
		each(patch_line_stats) each(buf_dispose)

static struct {
#define DECLARE(name) __typeof__(git_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
	FUNCTIONS(DECLARE)
	bool is_ready;
} git;

static void load(void)
{
	void *library = dlopen(LIBRARY, RTLD_LAZY);
	bool is_whole = library;

#define FIND(name) is_whole = is_whole && (git.name = dlsym(library, "git_" #name));
	FUNCTIONS(FIND)
	git.is_ready = is_whole && git.libgit2_init() > 0;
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
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const git_diff_options options = {
		.version = GIT_DIFF_OPTIONS_VERSION,
		.flags = style == HUNKS_AS_GIT ? GIT_DIFF_SHOW_BINARY | GIT_DIFF_INDENT_HEURISTIC
					       : GIT_DIFF_FORCE_TEXT,
		.context_lines = style == HUNKS_AS_GIT ? 3 : 4,
		.id_abbrev = 40,
	};
	git_patch *patch = NULL;
	git_buf text = { 0 };

	pthread_once(&once, load);
	if (!git.is_ready)
		return error_set(error, -ENOPKG, "cannot load " LIBRARY "; install libgit2");

	const bool made = git.patch_from_buffers(&patch, old->bytes, old->size, "f", new->bytes,
						 new->size, "f", &options) == 0 &&
			  git.patch_to_buf(&text, patch) == 0 &&
			  git.patch_line_stats(NULL, &ret_hunks->added_lines,
					       &ret_hunks->deleted_lines, patch) == 0;

	const int r = made ? take_body(&text, ret_hunks) : -ENOMEM;
	git.buf_dispose(&text);
	git.patch_free(patch);
	return r < 0 ? error_wrap(error, r, "cannot compare two versions of a file") : 0;
}
