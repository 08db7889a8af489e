#include "policy/names.h"

#include <ctype.h>
#include <strings.h>

#include "shared/fs/path.h"
#include "shared/text/text.h"

#define ALWAYS(text)                                           \
	{                                                      \
		.kind = RULE_ALWAYS_BLOCKED, .pattern = (text) \
	}
#define BY_NAME(text)                                   \
	{                                               \
		.kind = RULE_BY_NAME, .pattern = (text) \
	}
#define STRICT(text)                                   \
	{                                              \
		.kind = RULE_STRICT, .pattern = (text) \
	}
#define DEPENDENCY(text)                                   \
	{                                                  \
		.kind = RULE_DEPENDENCY, .pattern = (text) \
	}

static const struct rule always_blocked[] = {
	ALWAYS(".ssh"),	  ALWAYS(".aws"),   ALWAYS(".kube"),
	ALWAYS(".gnupg"), ALWAYS(".netrc"), ALWAYS(".git-credentials"),
};

static const struct rule dependency_folders[] = {
	DEPENDENCY("node_modules"),
	DEPENDENCY("site-packages"),
	DEPENDENCY("vendor"),
};

static const struct rule key_extensions[] = {
	BY_NAME("*.key"), BY_NAME("*.p12"), BY_NAME("*.pfx"), BY_NAME("*.pem"), BY_NAME("*.env"),
};

static const struct rule words[] = {
	BY_NAME("password"),
	BY_NAME("secret"),
	BY_NAME("token"),
	BY_NAME("credential"),
};

static const struct rule private_key = BY_NAME("id_*");
static const struct rule env_variant = BY_NAME(".env.*");

static const struct rule strict_anywhere[] = {
	STRICT("id_rsa"),
	STRICT("password"),
	STRICT("secret"),
	STRICT("token"),
};

static const struct rule strict_file_endings[] = {
	STRICT(".pem"), STRICT(".key"), STRICT(".p12"), STRICT(".pfx"), STRICT(".env"),
};

static const struct rule strict_folder_endings[] = {
	STRICT(".ssh"),
	STRICT(".aws"),
	STRICT(".kube"),
};

static const char *const data_extensions[] = {
	".json", ".yaml", ".yml", ".toml",   ".ini",	    ".cfg", ".conf",
	".xml",	 ".csv",  ".txt", ".tfvars", ".properties", NULL,
};
static const char *const template_extensions[] = { ".example", ".sample", ".template", NULL };
static const char *const key_algorithms[] = { "rsa", "dsa", "ecdsa", "ed25519", "xmss", NULL };

static const char *const tool_caches[] = { "CMakeFiles",  ".mypy_cache",  ".pytest_cache",
					   ".ruff_cache", "target/debug", "target/release",
					   NULL };

static bool is_named(const char *name, const char *pattern)
{
	/* Nearly all names fail on their second byte, which spares the call. */
	return *name && (name[1] | 0x20) == (pattern[1] | 0x20) && strcasecmp(name, pattern) == 0;
}

static bool starts_with(const char *name, const char *start)
{
	return strncasecmp(name, start, strlen(start)) == 0;
}

static bool ends_with(const char *name, const char *ending)
{
	const size_t length = strlen(name);

	return length >= strlen(ending) && is_named(name + length - strlen(ending), ending);
}

static bool contains(const char *name, const char *text)
{
	return strcasestr(name, text) != NULL;
}

static bool is_extension_of(const char *extension, const char *pattern)
{
	return is_named(extension, pattern + 1);
}

/* Whether LETTERS, which go on to the end of a name, start with the whole WORD or its plural. */
static bool starts_with_word(const char *letters, const char *word)
{
	if (tolower((unsigned char)*letters) != *word || !starts_with(letters, word))
		return false;

	const char *end = letters + strlen(word);
	return !isalpha((unsigned char)end[*end == 's' || *end == 'S']);
}

typedef bool name_test(const char *name, const char *pattern);

static const struct rule *first_of(const struct rule *rules, size_t count, name_test *test,
				   const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (test(name, rules[i].pattern))
			return &rules[i];
	return NULL;
}
#define FIRST_OF(rules, test, name) first_of(rules, COUNT_OF(rules), test, name)

static bool any_of(const char *const *texts, name_test *test, const char *name)
{
	for (; *texts; texts++)
		if (test(name, *texts))
			return true;
	return false;
}

const struct rule *names_always_blocked(const char *name)
{
	return *name == '.' ? FIRST_OF(always_blocked, is_named, name) : NULL;
}

const struct rule *names_strict(const char *name, bool is_folder)
{
	const struct rule *rule = FIRST_OF(strict_anywhere, contains, name);

	if (!rule)
		rule = FIRST_OF(strict_file_endings, ends_with, name);
	if (!rule && is_folder)
		rule = FIRST_OF(strict_folder_endings, ends_with, name);
	return rule;
}

const struct rule *names_dependency_folder(const char *name)
{
	return FIRST_OF(dependency_folders, text_equal, name);
}

static bool ends_in_folders(const char *path, const char *folders)
{
	const size_t start = strlen(path) - strlen(folders);

	return text_ends_with(path, folders) && (start == 0 || path[start - 1] == '/');
}

bool names_tool_cache(const char *path)
{
	return any_of(tool_caches, ends_in_folders, path);
}

const struct rule *names_word(const char *name)
{
	for (const char *at = name; *at; at++) {
		if (at > name && isalpha((unsigned char)at[-1]))
			continue;

		const struct rule *word = FIRST_OF(words, starts_with_word, at);
		if (word)
			return word;
	}
	return NULL;
}

/* id_rsa, id_rsa.bak and id_github are keys; id_rsa.pub and id_generator.py are not. */
static bool is_private_key(const char *name, const char *extension)
{
	if (!starts_with(name, "id_"))
		return false;
	return !*extension || (!is_named(extension, ".pub") &&
			       any_of(key_algorithms, starts_with, name + strlen("id_")));
}

const struct rule *names_sensitive_file(const char *name, const struct path_class *folder)
{
	const char *dot = strrchr(name, '.') ?: "";
	const char *extension = dot == name ? "" : dot;

	const struct rule *key = FIRST_OF(key_extensions, is_extension_of, dot);
	if (key)
		return key;
	if (is_private_key(name, extension))
		return &private_key;
	if (starts_with(name, ".env.") && !any_of(template_extensions, is_named, extension))
		return &env_variant;

	if (folder->in_tool_cache || (*extension && !any_of(data_extensions, is_named, extension)))
		return NULL;

	/* Git's own files have no extension, in folders named after projects and branches. */
	const bool is_gits = !*extension && (folder->in_git_directory || text_equal(name, ".git"));
	return names_word(name) ?: (is_gits ? NULL : folder->sensitive);
}

#define CODE_PATH(path)              \
	{                            \
		(char *)(path), NULL \
	}

static const struct config_item code_path_items[] = {
	CODE_PATH(".wardfs.json"),
	CODE_PATH("mcp-filesystem-config.json"),
	CODE_PATH(".mcp.json"),
	CODE_PATH(".envrc"),
	CODE_PATH(".husky"),

	/* Agents. Their commands and skills can carry hooks too. */
	CODE_PATH(".claude/settings.json"),
	CODE_PATH(".claude/settings.local.json"),
	CODE_PATH(".claude/agents"),
	CODE_PATH(".claude/commands"),
	CODE_PATH(".claude/hooks"),
	CODE_PATH(".claude/skills"),
	CODE_PATH(".codex"),
	CODE_PATH(".gemini/settings.json"),
	CODE_PATH(".gemini/commands"),
	CODE_PATH(".gemini/extensions"),
	CODE_PATH(".gemini/hooks"),
	CODE_PATH(".cursor/cli.json"),
	CODE_PATH(".cursor/hooks"),
	CODE_PATH(".cursor/hooks.json"),
	CODE_PATH(".cursor/mcp.json"),
	CODE_PATH(".windsurf/hooks.json"),
	CODE_PATH(".aider.conf.yml"),
	CODE_PATH(".opencode"),
	CODE_PATH("opencode.json"),
	CODE_PATH("opencode.jsonc"),

	/* Editors. */
	CODE_PATH(".vscode/launch.json"),
	CODE_PATH(".vscode/mcp.json"),
	CODE_PATH(".vscode/settings.json"),
	CODE_PATH(".vscode/tasks.json"),
	CODE_PATH(".devcontainer.json"),
	CODE_PATH(".devcontainer/devcontainer.json"),
	CODE_PATH(".zed/debug.json"),
	CODE_PATH(".zed/settings.json"),
	CODE_PATH(".zed/tasks.json"),
	CODE_PATH(".idea/runConfigurations"),
	CODE_PATH(".idea/watcherTasks.xml"),
	CODE_PATH(".idea/workspace.xml"),
	CODE_PATH(".dir-locals.el"),
	CODE_PATH(".exrc"),
	CODE_PATH(".nvim.lua"),
};

const struct config_list code_paths = { (struct config_item *)code_path_items,
					COUNT_OF(code_path_items) };

static bool starts_with_code_path(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(code_path_items); i++) {
		const size_t length = strlen(code_path_items[i].text);

		if (strncasecmp(path, code_path_items[i].text, length) == 0 &&
		    (!path[length] || path[length] == '/'))
			return true;
	}
	return false;
}

bool code_paths_match_at_any_depth(const char *path)
{
	char name[NAME_MAX + 1];

	for (const char *rest = path; path_next(&path, name) && !names_dependency_folder(name);
	     rest = path + 1)
		if (starts_with_code_path(rest))
			return true;
	return false;
}
