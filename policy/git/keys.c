#include "policy/git/keys.h"

#include <fnmatch.h>
#include <string.h>

#include "shared/base/macros.h"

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
} harmless[] = {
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

bool git_key_is_harmless(const char *key, const char *value)
{
	for (size_t i = 0; i < COUNT_OF(harmless); i++)
		if (matches(harmless[i].keys, key))
			return !harmless[i].accepts || harmless[i].accepts(value);
	return false;
}
