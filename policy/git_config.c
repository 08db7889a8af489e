#include "policy/git_config.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

#include "policy/git/layout.h"
#include "policy/git_directory.h"
#include "policy/internal.h"
#include "policy/links.h"
#include "shared/base/macros.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/fs/process.h"
#include "shared/text/text.h"

static bool matches(const char *pattern, const char *text)
{
	return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

/* "NAME::" and an unknown scheme start a helper program, and a leading dash is an option. */
static bool is_plain_url(const char *url)
{
	return !matches("@(-*|*([[:alnum:]+.-])::*|*[[:cntrl:]]*)", url) &&
	       (!strstr(url, "://") || matches("@(http|https|git|ssh|git+ssh|file)://[!-]*", url));
}

static bool is_update_mode(const char *mode)
{
	return matches("@(checkout|rebase|merge|none)", mode);
}

/* A whole section is listed only where none of its keys names a program. */
static const struct {
	const char *keys;
	bool (*accepts)(const char *value);
} harmless_keys[] = {
	{ "@(advice|author|color|column|committer|feature|grep|index|pack|rerere|status|user).*",
	  NULL },
	{ "@(branch|remote).*.@(gh-merge-base|gh-resolved|vscode-merge-base)", NULL },
	{ "@(commit|tag).@(cleanup|gpgsign|sort|verbose)", NULL },
	{ "@(remote.*.url|remote.*.pushurl|submodule.*.url)", is_plain_url },
	{ "@(branch.*.remote|branch.*.pushremote|remote.pushdefault)", is_plain_url },
	{ "branch.@(autosetupmerge|autosetuprebase|sort|*.description|*.merge|*.rebase)", NULL },
	{ "checkout.@(defaultremote|guess|workers)", NULL },
	{ "core.@(abbrev|autocrlf|bare|commentchar|commitgraph|compression|eol|excludesfile)",
	  NULL },
	{ "core.@(filemode|ignorecase|logallrefupdates|longpaths|multipackindex|quotepath)", NULL },
	{ "core.@(precomposeunicode|preloadindex|repositoryformatversion|safecrlf|splitindex)",
	  NULL },
	{ "core.@(sharedrepository|sparsecheckout|sparsecheckoutcone|symlinks|trustctime)", NULL },
	{ "core.@(untrackedcache|whitespace)", NULL },
	{ "diff.@(algorithm|colormoved|context|mnemonicprefix|noprefix|renamelimit|renames)",
	  NULL },
	{ "extensions.@(objectformat|refstorage|relativeworktrees|worktreeconfig)", NULL },
	{ "fetch.@(parallel|prune|prunetags|recursesubmodules|writecommitgraph)", NULL },
	{ "gc.@(auto|autodetach|autopacklimit|pruneexpire|reflogexpire|writecommitgraph)", NULL },
	{ "init.defaultbranch", NULL },
	{ "lfs.@(repositoryformatversion|locksverify|*.access|*.locksverify)", NULL },
	{ "log.@(abbrevcommit|date|decorate|follow)", NULL },
	{ "maintenance.auto", NULL },
	{ "merge.@(autostash|conflictstyle|ff|log|renamelimit|renames)", NULL },
	{ "pull.@(ff|rebase)", NULL },
	{ "push.@(autosetupremote|default|followtags|recursesubmodules)", NULL },
	{ "rebase.@(autosquash|autostash|updaterefs)", NULL },
	{ "receive.@(denycurrentbranch|denydeletes|denynonfastforwards)", NULL },
	{ "remote.*.@(fetch|mirror|partialclonefilter|promisor|prune|push|tagopt)", NULL },
	{ "submodule.@(active|recurse|*.active|*.branch|*.ignore|*.shallow)", NULL },
	{ "submodule.*.update", is_update_mode },
};

/* Whether a key, in the spelling that git lists, is known to run nothing with this value. */
static bool git_key_is_harmless(const char *key, const char *value)
{
	for (size_t i = 0; i < COUNT_OF(harmless_keys); i++)
		if (matches(harmless_keys[i].keys, key))
			return !harmless_keys[i].accepts || harmless_keys[i].accepts(value);
	return false;
}

#define PARSE_TIMEOUT_NS (5 * NS_PER_SECOND)
#define MAX_LISTING_BYTES (64 * MIB)
#define MAX_INCLUDE_DEPTH 10 /* as in git */
#define MAX_FILES_FOLLOWED 256

struct git_entry {
	const char *key;
	const char *value;
};

/* Entries of the form "KEY\nVALUE\0", read from the front. */
struct entries {
	char *text;
	size_t length;
	size_t next;
};

static void entries_release(struct entries *entries)
{
	free(entries->text);
}
#define auto_entries scoped(entries_release)

static int parse(const char *git, const struct content *config, struct entries *ret_entries)
{
	auto_close const int input = checked(memfd_create("config", MFD_CLOEXEC));
	if (input < 0 || !*git)
		return -ENOEXEC;

	const struct capture capture = {
		.program = git,
		.arguments = (const char *[]){ "git", "config", "--file", "/dev/stdin",
					       "--no-includes", "--list", "-z", NULL },
		/* So that it looks for no repository, and reads no other config. */
		.environment =
			(const char *[]){ "GIT_DIR=/dev/null", "GIT_CONFIG_NOSYSTEM=1", NULL },
		.folder_fd = -EBADF,
		.input_fd = input,
		.stream = STDOUT_FILENO,
		.timeout_ns = PARSE_TIMEOUT_NS,
		.max_bytes = MAX_LISTING_BYTES,
	};
	if (file_write_all(input, config->bytes, config->length) < 0)
		return -ENOEXEC;

	int status = 0;
	const ssize_t length = process_capture(&capture, &ret_entries->text, &status);
	if (length < 0 || status != 0)
		return -ENOEXEC;

	ret_entries->length = (size_t)length;
	return 0;
}

static bool next_entry(struct entries *entries, struct git_entry *ret_entry)
{
	if (entries->next >= entries->length)
		return false;

	char *rest = entries->text + entries->next;
	entries->next += strlen(rest) + 1;
	char *value = strchr(rest, '\n');
	if (value)
		*value++ = '\0';
	*ret_entry = (struct git_entry){ rest, value ?: "true" };
	return true;
}

/* Moving any other checkout would move its relative hooks path along. */
static bool is_submodule_checkout(const struct policy *policy, const char *path,
				  const char *checkout)
{
	return (text_after(path, "modules/") || strstr(path, "/modules/")) &&
	       git_pointer_stays_guarded(policy, path, checkout);
}

/* Skips what is known to run nothing. */
static bool next_risky(const struct policy *policy, const char *path, struct entries *entries,
		       struct git_entry *ret_entry)
{
	while (next_entry(entries, ret_entry)) {
		const bool harmless =
			text_equal(ret_entry->key, "core.worktree")
				? is_submodule_checkout(policy, path, ret_entry->value)
				: git_key_is_harmless(ret_entry->key, ret_entry->value);
		if (!harmless)
			return true;
	}
	return false;
}

int git_config_check(const struct policy *policy, const char *path, const struct content *before,
		     const struct content *after, struct refusal *refusal)
{
	auto_entries struct entries old = { 0 };
	auto_entries struct entries new = { 0 };
	struct git_entry was;
	struct git_entry is;

	if (parse(policy->git, after, &new) < 0)
		return refuse(refusal, RULE_GIT_UNREADABLE);

	/* One that git cannot read has nothing to keep. */
	if (before)
		parse(policy->git, before, &old);

	for (;;) {
		const bool has_new = next_risky(policy, path, &new, &is);

		const bool has_old = next_risky(policy, path, &old, &was);
		if (!has_new && !has_old)
			return 0;
		if (!has_new || !has_old || !text_equal(was.key, is.key) ||
		    !text_equal(was.value, is.value))
			return refuse_by(refusal, rule_of(RULE_GIT_CONFIG), RELATION_KEY,
					 has_new ? is.key : was.key);
	}
}

struct include_chain {
	struct policy *policy;
	const char *top; /* of the checkout, where git runs its hooks */
	int files_left;
	int depth;
	int result;
	enum rule_kind kind;
};

static void protect(const char *path, void *context)
{
	struct include_chain *trail = context;

	/* A hooks path of "." would put the whole workspace out of use. */
	if (*path && trail->result == 0)
		trail->result = policy_protect(trail->policy, path, trail->kind);
}

bool git_config_locate(const char *folder, const char *value, char ret_path[static PATH_MAX])
{
	const char *in_home = text_after(value, "~/");
	const int r = in_home ? path_join(ret_path, getenv("HOME") ?: "/", in_home)
			      : path_from(ret_path, folder, value);

	return r == 0 && *value && *ret_path == '/';
}

/* Protects where VALUE leads from FOLDER, and every link on the way. */
static bool protect_named(struct include_chain *trail, const char *folder, const char *value,
			  enum rule_kind kind, struct destination *destination)
{
	char path[PATH_MAX];

	*destination = (struct destination){ .on_link = protect, .context = trail };
	trail->kind = kind;
	if (!git_config_locate(folder, value, path) ||
	    links_resolve(trail->policy, "link", path, destination) < 0)
		return false;
	if (destination->inside)
		protect(destination->inside, trail);
	return true;
}

static bool is_include(const char *key)
{
	return text_equal(key, "include.path") ||
	       (text_after(key, "includeif.") && text_ends_with(key, ".path"));
}

/* Git has no escapes in key names, so nearly every file is passed over without asking it. */
static bool may_name_paths(const struct content *config)
{
	return strcasestr(config->bytes, "hookspath") || strcasestr(config->bytes, "include");
}

bool git_config_names_paths(const struct policy *policy, const char *path)
{
	auto_content struct content config = { 0 };
	auto_entries struct entries entries = { 0 };

	if (git_file_read(policy->root_fd, path, &config) < 0 || !may_name_paths(&config))
		return false;
	if (parse(policy->git, &config, &entries) < 0)
		return true;

	for (struct git_entry entry; next_entry(&entries, &entry);)
		if ((is_include(entry.key) || text_equal(entry.key, "core.hookspath")) &&
		    !strchr("/~", *entry.value))
			return true;
	return false;
}

static void protect_hooks(struct include_chain *trail, const char *value)
{
	struct destination destination;
	char directory[PATH_MAX];

	/* Hooks run in the git directory itself once core.bare is set, and for a push. */
	protect_named(trail, trail->top, value, RULE_GIT_HOOK, &destination);
	if (path_join(directory, trail->top, ".git") == 0 && !text_after(value, ".."))
		protect_named(trail, directory, value, RULE_GIT_HOOK, &destination);
}

void git_config_each_path(const char *git, const char *file, git_path_visitor *visit, void *context)
{
	auto_content struct content config = { 0 };
	auto_entries struct entries entries = { 0 };
	char folder[PATH_MAX];

	if (git_file_read(AT_FDCWD, file, &config) < 0 || !may_name_paths(&config) ||
	    parse(git, &config, &entries) < 0)
		return;

	path_pop(strcpy(folder, file));
	for (struct git_entry entry; next_entry(&entries, &entry);) {
		if (text_equal(entry.key, "core.hookspath"))
			visit(GIT_KEY_HOOKS_PATH, folder, entry.value, context);
		else if (is_include(entry.key))
			visit(GIT_KEY_INCLUDE, folder, entry.value, context);
	}
}

static void follow(enum git_path_key key, const char *folder, const char *value, void *context)
{
	struct include_chain *trail = context;
	struct destination destination;

	if (key == GIT_KEY_HOOKS_PATH)
		return protect_hooks(trail, value);
	if (!protect_named(trail, folder, value, RULE_GIT_CONFIG, &destination) ||
	    trail->depth > MAX_INCLUDE_DEPTH || trail->files_left-- <= 0)
		return;

	trail->depth++;
	git_config_each_path(trail->policy->git, destination.path, follow, trail);
	trail->depth--;
}

static int follow_from(struct policy *policy, const char *top, const char *folder, const char *name)
{
	struct include_chain trail = { .policy = policy,
				       .top = top,
				       .files_left = MAX_FILES_FOLLOWED };

	follow(GIT_KEY_INCLUDE, folder, name, &trail);
	return trail.result;
}

int git_config_follow(struct policy *policy, const char *path)
{
	struct include_chain trail = { .policy = policy, .files_left = MAX_FILES_FOLLOWED };
	char file[PATH_MAX];
	char top[PATH_MAX];

	if (path_join(file, policy->config->workspace_root, path) < 0)
		return 0;

	path_pop(strcpy(top, file));
	if (text_equal(path_name(top), ".git"))
		path_pop(top);
	trail.top = top;
	git_config_each_path(policy->git, file, follow, &trail);
	return trail.result;
}

int git_config_follow_outer(struct policy *policy)
{
	const char *root = policy->config->workspace_root;
	const char *config_home = getenv("XDG_CONFIG_HOME");
	char directory[PATH_MAX];

	if (!git_layout_directory(root, directory) || path_below(directory, root))
		*directory = '\0';

	const struct {
		const char *folder;
		const char *name;
	} files[] = {
		{ "/etc", "gitconfig" },
		{ "/", getenv("GIT_CONFIG_GLOBAL") ?: "~/.gitconfig" },
		{ "/", "~/.config/git/config" },
		{ config_home ?: "", "git/config" },
		{ policy->companion, "config" },
		{ directory, "config.worktree" },
	};
	char above[PATH_MAX];
	int r = 0;

	for (size_t i = 0; r == 0 && i < COUNT_OF(files); i++)
		r = follow_from(policy, root, files[i].folder, files[i].name);
	for (strcpy(above, root); r == 0 && !text_equal(above, "/");) {
		path_pop(above);
		r = follow_from(policy, above, above, ".git/config");
	}
	return r;
}
