#include "policy/rules.h"

#include <assert.h>
#include <strings.h>

#include "policy/names.h"
#include "policy/patterns.h"
#include "shared/config/places.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define MAX_FOUND_READ_ONLY_DEFAULTS 1024

struct rules {
	bool strict;
	const char *own_state; /* as a workspace path, or NULL */
	const char *root;
	struct patterns protecting;
	struct patterns asking;
	struct patterns read_only_defaults;
	struct patterns found; /* presets that git's configuration names */
	struct patterns allowed;
	struct patterns large;
	struct patterns link_targets;
	struct patterns
		subdirectories[3]; /* the person's, and those of the workspace's two files */
};

static int add_subdirectories(struct rules *rules, const struct config *config, struct error *error)
{
	const struct config_list *all = &config->allowed_subdirectories;
	size_t next = 0;
	int r = 0;

	for (size_t i = 0; r == 0 && next < all->count; i++) {
		struct config_list list = { .items = all->items + next };
		const struct pattern_source source = { &list, SETTING_ALLOWED_SUBDIRECTORIES,
						       RULE_SUBDIRECTORIES, GLOB_ANCHORED };

		for (; next < all->count && all->items[next].source == list.items->source; next++)
			list.count++;
		assert(i < COUNT_OF(rules->subdirectories));
		r = patterns_add(&rules->subdirectories[i], &source, config->workspace_root, error);
	}
	return r;
}

static int add_own_path(struct rules *rules, const struct config *config, const char *path,
			enum rule_kind kind, struct error *error)
{
	const char *inside = path_below(path, config->workspace_root);

	return inside ? patterns_add_literal(&rules->protecting, inside, kind, error) : 0;
}

static int add_own_paths(struct rules *rules, const struct config *config, struct error *error)
{
	char other[PATH_MAX];

	int r = add_own_path(rules, config, config->state_dir, RULE_OWN_STATE, error);
	if (r == 0 && places_other_state(config->state_dir, other))
		r = add_own_path(rules, config, other, RULE_OWN_STATE, error);
	for (size_t i = 0; r == 0 && i < config->own_paths.count; i++)
		r = add_own_path(rules, config, config->own_paths.items[i].text, RULE_OWN_CONFIG,
				 error);
	return r;
}

static int add_all(struct rules *rules, const struct config *config, struct error *error)
{
	const char *root = config->workspace_root;
	/* clang-format off */
	const struct {
		struct patterns *patterns;
		struct pattern_source source;
		const char *root;
	} lists[] = {
		{ &rules->protecting, { &config->hidden_paths, SETTING_HIDDEN_PATHS,
					RULE_HIDDEN_PATH, GLOB_IGNORE_CASE }, root },
		{ &rules->protecting, { &config->blocked_paths, SETTING_BLOCKED_PATHS,
					RULE_BLOCKED_PATH, GLOB_IGNORE_CASE }, root },
		{ &rules->protecting, { &config->blocked_patterns, SETTING_BLOCKED_PATTERNS,
					RULE_BLOCKED_PATTERN, GLOB_IGNORE_CASE }, root },
		{ &rules->protecting, { &config->read_only_paths, SETTING_READ_ONLY_PATHS,
					RULE_READ_ONLY_PATH, GLOB_IGNORE_CASE }, root },
		{ &rules->asking, { &config->ask_paths, SETTING_ASK_PATHS,
				    RULE_ASK, GLOB_IGNORE_CASE }, root },
		{ &rules->read_only_defaults, { &code_paths, SETTING_READ_ONLY_PATHS,
				     RULE_RUNS_CODE, GLOB_IGNORE_CASE | GLOB_ANCHORED }, root },
		{ &rules->allowed, { &config->allowed_patterns, SETTING_ALLOWED_PATTERNS,
				     RULE_ALLOWED_PATTERN, 0 }, root },
		{ &rules->large, { &config->large_file_paths, SETTING_LARGE_FILE_PATHS,
				   RULE_MAX_FILE_SIZE, 0 }, root },
		{ &rules->link_targets, { &config->allowed_link_targets, SETTING_ALLOWED_LINK_TARGETS,
					  RULE_LINK_ESCAPE, GLOB_ANCHORED }, "/" },
	};
	/* clang-format on */

	int r = add_own_paths(rules, config, error);
	for (size_t i = 0; r == 0 && i < COUNT_OF(lists); i++)
		r = patterns_add(lists[i].patterns, &lists[i].source, lists[i].root, error);
	return r < 0 ? r : add_subdirectories(rules, config, error);
}

int rules_compile(const struct config *config, struct rules **ret_rules, struct error *error)
{
	scoped(rules_free_scoped) struct rules *rules = calloc(1, sizeof(*rules));
	if (!rules)
		return error_wrap(error, -ENOMEM, "cannot compile the policy");

	rules->root = config->workspace_root;
	rules->own_state = path_below(config->state_dir, rules->root);
	rules->strict = config->profile == PROFILE_STRICT;
	const int r = add_all(rules, config, error);
	if (r < 0)
		return r;

	*ret_rules = take_ptr(&rules);
	return 0;
}

int rules_check(const struct config *config, struct error *error)
{
	scoped(rules_free_scoped) struct rules *rules = NULL;

	return rules_compile(config, &rules, error);
}

void rules_free(struct rules *rules)
{
	patterns_release(&rules->protecting);
	patterns_release(&rules->asking);
	patterns_release(&rules->read_only_defaults);
	patterns_release(&rules->found);
	patterns_release(&rules->allowed);
	patterns_release(&rules->large);
	patterns_release(&rules->link_targets);
	for (size_t i = 0; i < COUNT_OF(rules->subdirectories); i++)
		patterns_release(&rules->subdirectories[i]);
	free(rules);
}

int rules_add_read_only_default(struct rules *rules, const char *path, enum rule_kind kind)
{
	struct error ignored;

	if (patterns_find(&rules->found, glob_covers, path))
		return 0;
	if (rules->found.count >= MAX_FOUND_READ_ONLY_DEFAULTS)
		return -E2BIG;
	return patterns_add_literal(&rules->found, path, kind, &ignored) ?: 1;
}

struct path_class rules_root(const struct rules *rules)
{
	struct path_class root = { 0 };

	for (size_t i = 0; i < COUNT_OF(rules->subdirectories); i++)
		if (rules->subdirectories[i].count)
			root.outside |= 1U << i;
	return root;
}

static void protect(struct path_class *path_class, const struct rule *rule)
{
	if (rule_protection(rule) > rule_protection(path_class->firm))
		path_class->firm = rule;
}

static void step_subdirectories(const struct rules *rules, struct path_class *path_class,
				const struct candidate *candidate)
{
	for (size_t i = 0; i < COUNT_OF(rules->subdirectories); i++) {
		const struct patterns *allowed = &rules->subdirectories[i];

		if (!(path_class->outside & (1U << i)))
			continue;
		if (patterns_match(allowed, candidate))
			path_class->outside &= ~(1U << i);
		else if (!candidate->is_folder ||
			 !patterns_find(allowed, glob_leads_through, candidate->path))
			protect(path_class, &allowed->as_a_whole);
	}
}

static void step_read_only_defaults(const struct rules *rules, struct path_class *path_class,
				    const struct candidate *candidate)
{
	const struct rule *found = patterns_match(&rules->found, candidate);

	/* That list moves as it grows, so nothing may point into it. */
	if (found && !path_class->read_only_default)
		path_class->read_only_default = rule_of(found->kind);
	path_class->read_only_default = patterns_match(&rules->read_only_defaults, candidate)
						?: path_class->read_only_default;
}

static void step_asking(const struct rules *rules, struct path_class *path_class,
			const struct candidate *candidate)
{
	const struct rule *asking = patterns_match(&rules->asking, candidate);

	path_class->asking = path_class->asking ?: asking;
	/* To list .env is to ask to be asked. A file in the workspace can only tighten. */
	if (asking && !path_class->lifted && !path_below(asking->source, rules->root))
		path_class->lifted = asking;
}

static void step_folder(struct path_class *path_class, const char *path)
{
	const char *name = path_name(path);
	const struct rule *dependency = names_dependency_folder(name);

	path_class->sensitive = path_class->sensitive ?: names_word(name);
	path_class->lifted = path_class->lifted ?: dependency;
	path_class->in_tool_cache |= names_tool_cache(path);
	path_class->in_dependency |= dependency != NULL;
	path_class->in_git_directory |= text_ends_with(name, ".git");
	path_class->in_git_records |= text_equal(name, "refs") || text_equal(name, "worktrees");
}

struct path_class rules_step(const struct rules *rules, const struct path_class *folder,
			     const char *path, bool is_folder)
{
	const char *name = path_name(path);
	const struct candidate candidate = { path, is_folder, folder->depth + 1U,
					     glob_bytes_of(name) };
	struct path_class path_class = *folder;

	path_class.depth++;

	protect(&path_class, names_always_blocked(name));
	protect(&path_class, patterns_match(&rules->protecting, &candidate));
	step_subdirectories(rules, &path_class, &candidate);
	path_class.in_own_state |= rules->own_state && text_equal(path, rules->own_state);
	path_class.in_hooks |= strcasecmp(name, "hooks") == 0;
	step_read_only_defaults(rules, &path_class, &candidate);
	step_asking(rules, &path_class, &candidate);
	path_class.large = path_class.large || patterns_match(&rules->large, &candidate);
	path_class.lifted = patterns_match(&rules->allowed, &candidate) ?: path_class.lifted;

	if (is_folder)
		step_folder(&path_class, path);
	else
		path_class.sensitive = names_sensitive_file(name, folder);

	if (rules->strict) {
		protect(&path_class, names_strict(name, is_folder));
		if (!is_folder && path_class.sensitive)
			protect(&path_class, rule_of(RULE_STRICT));
		path_class.lifted = NULL;
	}
	return path_class;
}

struct path_class rules_walk(const struct rules *rules, const char *path, bool is_folder)
{
	struct path_class path_class = rules_root(rules);
	char prefix[PATH_MAX];

	text_copy(prefix, sizeof(prefix), path);
	for (char *slash = prefix; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		path_class = rules_step(rules, &path_class, prefix, true);
	}
	return *path ? rules_step(rules, &path_class, path, is_folder) : path_class;
}

bool rules_reach_into(const struct rules *rules, const char *folder)
{
	for (size_t i = 0; i < COUNT_OF(rules->subdirectories); i++)
		if (patterns_find(&rules->subdirectories[i], glob_reaches_into, folder))
			return true;
	return patterns_find(&rules->protecting, glob_reaches_into, folder) ||
	       patterns_find(&rules->asking, glob_reaches_into, folder) ||
	       patterns_find(&rules->read_only_defaults, glob_reaches_into, folder) ||
	       patterns_find(&rules->found, glob_reaches_into, folder) ||
	       patterns_find(&rules->allowed, glob_reaches_into, folder) ||
	       patterns_find(&rules->large, glob_reaches_into, folder);
}

const struct rule *rules_link_target(const struct rules *rules, const char *target)
{
	return patterns_find(&rules->link_targets, glob_covers, target);
}

const struct rule *path_class_rule(const struct path_class *path_class, bool is_folder)
{
	if (rule_protection(path_class->firm) >= PROTECTION_BLOCKED)
		return path_class->firm;
	if (!is_folder && path_class->sensitive && !path_class->lifted)
		return path_class->sensitive;
	if (path_class->asking && !path_class->granted)
		return path_class->asking;
	return path_class->firm
		       ?: (path_class_is_allowed(path_class) ? NULL
							     : path_class->read_only_default);
}

bool path_class_is_allowed(const struct path_class *path_class)
{
	return path_class->lifted && path_class->lifted->kind == RULE_ALLOWED_PATTERN;
}

bool path_class_equal(const struct path_class *a, const struct path_class *b)
{
	return a->firm == b->firm && a->sensitive == b->sensitive && a->lifted == b->lifted &&
	       a->asking == b->asking && a->read_only_default == b->read_only_default &&
	       a->in_hooks == b->in_hooks && a->outside == b->outside && a->large == b->large &&
	       a->in_tool_cache == b->in_tool_cache && a->in_dependency == b->in_dependency &&
	       a->in_git_directory == b->in_git_directory &&
	       a->in_git_records == b->in_git_records && a->aliased == b->aliased;
}
