#include "policy/git/pointer.h"

#include <strings.h>

#include "policy/internal.h"
#include "policy/links.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

bool git_is_pointer_name(const char *name)
{
	return strcasecmp(name, ".git") == 0 || strcasecmp(name, "commondir") == 0;
}

bool git_pointer_stays_guarded(const struct policy *policy, const char *path, const char *target)
{
	struct destination destination = { 0 };

	return links_resolve(policy, path, target, &destination) == 0 &&
	       (destination.inside ||
		(*policy->companion && path_below(destination.path, policy->companion)));
}

static bool is_in_worktree_record(const char *path)
{
	char folder[PATH_MAX];

	path_pop(strcpy(folder, path));
	path_pop(folder);
	return text_equal(path_name(folder), "worktrees");
}

/* Elsewhere a commondir means nothing to git, and npm has a package of that name. */
static bool is_inert(const struct policy *policy, const char *path,
		     const struct path_class *path_class)
{
	char folder[PATH_MAX];

	path_pop(strcpy(folder, path));
	return strcasecmp(path_name(path), "commondir") == 0 && !path_class->in_git_directory &&
	       !is_in_worktree_record(path) && !git_folder_holds(policy->root_fd, folder, "HEAD");
}

bool git_pointer_accepts(const struct policy *policy, const char *path,
			 const struct content *content)
{
	const struct path_class path_class = rules_walk(policy->rules, path, false);
	char text[PATH_MAX];

	if (path_class_is_allowed(&path_class) || is_inert(policy, path, &path_class) ||
	    (content && content->length == 0))
		return true;
	if (!content || content->length >= sizeof(text) ||
	    memchr(content->bytes, '\0', content->length))
		return false;

	text_copy(text, content->length + 1, content->bytes);
	git_trim_line_ends(text);
	if (strcasecmp(path_name(path), "commondir") == 0)
		return text_equal(text, "../..") && is_in_worktree_record(path);

	const char *target = text_after(text, GIT_POINTER_PREFIX);
	return target && git_pointer_stays_guarded(policy, path, target);
}

bool git_pointer_may_move(const struct policy *policy, const char *from, const char *to,
			  const struct content *content)
{
	if (strcasecmp(path_name(from), "commondir") == 0 && is_in_worktree_record(from))
		return is_in_worktree_record(to);
	return git_pointer_accepts(policy, to, content) ||
	       !git_pointer_accepts(policy, from, content);
}
