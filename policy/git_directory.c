#include "policy/git_directory.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <strings.h>

#include "policy/git_config.h"
#include "policy/internal.h"
#include "policy/links.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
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

#define HOOK_NAMES                                                                               \
	"@(update|@(pre|post|prepare|commit|applypatch|push|proc|reference|sendemail|fsmonitor|" \
	"p4)-*)"

static bool is_named(const char *path, const char *name)
{
	return strcasecmp(path_name(path), name) == 0;
}

static bool has(int root_fd, const char *folder, const char *name, const char *arriving)
{
	return strcasecmp(name, arriving) == 0 || git_folder_holds(root_fd, folder, name);
}

/* A worktree's record has a HEAD of its own, so the directory that it shares needs none. */
static bool is_complete_with(int root_fd, const char *folder, const char *arriving)
{
	return has(root_fd, folder, "objects", arriving) &&
	       has(root_fd, folder, "refs", arriving) &&
	       (has(root_fd, folder, "HEAD", arriving) ||
		has(root_fd, folder, "worktrees", arriving));
}

bool git_directory_is_complete(int root_fd, const char *folder)
{
	return is_complete_with(root_fd, folder, "");
}

/* The person's own git completes a .git, however little is in it. */
static bool is_git_directory(int root_fd, const char *folder)
{
	return is_named(folder, ".git") || git_directory_is_complete(root_fd, folder);
}

/* It completes a submodule's directory too, whose name may be any path. */
static bool awaits_submodule(const char *folder, const struct path_class *path_class)
{
	return !path_class->in_git_records && strcasestr(folder, ".git/modules/");
}

static bool is_hook(int root_fd, const char *path, const struct path_class *path_class,
		    char *directory)
{
	if (text_ends_with(path, ".sample"))
		return false;

	for (strcpy(directory, path); *directory;) {
		const bool in_hooks = is_named(directory, "hooks");

		path_pop(directory);
		if (in_hooks &&
		    (is_git_directory(root_fd, directory) ||
		     (awaits_submodule(directory, path_class) &&
		      fnmatch("@(hooks|" HOOK_NAMES ")", path_name(path), FNM_EXTMATCH) == 0)))
			return true;
	}
	return false;
}

const struct rule *git_directory_rule(int root_fd, const char *path,
				      const struct path_class *path_class,
				      char ret_directory[static PATH_MAX])
{
	const bool is_of_worktree = is_named(path, "config.worktree");

	if (is_of_worktree || is_named(path, "config")) {
		path_pop(strcpy(ret_directory, path));
		if (is_of_worktree || is_git_directory(root_fd, ret_directory) ||
		    awaits_submodule(ret_directory, path_class))
			return rule_of(RULE_GIT_CONFIG);
	}
	return path_class->in_hooks && is_hook(root_fd, path, path_class, ret_directory)
		       ? rule_of(RULE_GIT_HOOK)
		       : NULL;
}

static int check_hooks(const struct policy *policy, const char *folder, struct refusal *refusal)
{
	auto_listing struct listing listing = { 0 };
	char hooks[PATH_MAX];

	int r = path_join(hooks, folder, "hooks");
	if (r == 0)
		r = listing_read(policy->root_fd, hooks, &listing);
	for (int i = 0; i < listing.count; i++)
		if (!text_ends_with(listing.entries[i]->d_name, ".sample"))
			r = -EEXIST;
	return r == 0 || r == -ENOENT
		       ? 0
		       : refuse_by(refusal, rule_of(RULE_GIT_HOOK), RELATION_PLANTS, hooks);
}

static int check_config(const struct policy *policy, const char *folder, struct refusal *refusal)
{
	auto_content struct content config = { 0 };
	char path[PATH_MAX];
	struct stat status = { 0 };

	int r = path_join(path, folder, "config");
	if (r == 0)
		r = file_stat_beneath(policy->root_fd, path, &status);
	if (r == -ENOENT || (r == 0 && S_ISDIR(status.st_mode)))
		return 0;

	/* With a second name it could be changed afterwards. */
	if (r < 0 || status.st_nlink > 1 || git_file_read(policy->root_fd, path, &config) < 0)
		return refuse_by(refusal, rule_of(RULE_GIT_CONFIG), RELATION_PLANTS, path);
	return git_config_check(policy, path, NULL, &config, refusal);
}

/* Whether a HEAD would bring to life a commondir that was written while it meant nothing. */
static bool is_sent_elsewhere(const struct policy *policy, const char *folder)
{
	char path[PATH_MAX];
	struct stat status;

	return path_join(path, folder, "commondir") == 0 &&
	       git_pointer_accepts(policy, path, NULL) &&
	       file_stat_beneath(policy->root_fd, path, &status) == 0 && !S_ISDIR(status.st_mode);
}

struct git_directory_search {
	int root_fd;
	const char *found;
};

static void find_false_record(void *record, void *context)
{
	const char *path = ((const struct path_key *)record)->path;
	struct git_directory_search *search = context;
	auto_close const int fd = file_open_beneath(search->root_fd, path, O_RDONLY | O_NONBLOCK);

	if (fd >= 0 && git_record_is_plausible(fd))
		search->found = path;
}

/* A blocked file must not come to pass for one of git's records, as a key in hexadecimal would. */
static int check_records(const struct policy *policy, const char *folder, struct refusal *refusal)
{
	static const char *const places[] = { "refs", "logs/refs", "worktrees" };
	struct git_directory_search search = { .root_fd = policy->root_fd };
	char path[PATH_MAX];

	for (size_t i = 0; i < COUNT_OF(places) && path_join(path, folder, places[i]) == 0; i++)
		path_map_each_within(&policy->inodes.names, path, find_false_record, &search);
	return search.found
		       ? refuse_by(refusal, rule_of(RULE_BY_NAME), RELATION_WEAKENS, search.found)
		       : 0;
}

int git_directory_check_arrival(struct policy *policy, const char *path, struct refusal *refusal)
{
	char folder[PATH_MAX];

	if (!is_named(path, "HEAD") && !is_named(path, "objects") && !is_named(path, "refs") &&
	    !is_named(path, "worktrees"))
		return 0;

	path_pop(strcpy(folder, path));
	if (is_named(path, "HEAD") && is_sent_elsewhere(policy, folder))
		return refuse(refusal, RULE_GIT_POINTER);
	if (git_directory_is_complete(policy->root_fd, folder) ||
	    !is_complete_with(policy->root_fd, folder, path_name(path)))
		return 0;

	const int r = check_records(policy, folder, refusal);
	if (r < 0 || is_named(folder, ".git"))
		return r;

	/* Whoever has its config open has to be judged again. */
	policy->epoch++;
	const int hooks = check_hooks(policy, folder, refusal);
	if (hooks < 0)
		return hooks;
	return check_config(policy, folder, refusal);
}
