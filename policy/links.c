#include "policy/links.h"

#include <fcntl.h>
#include <sys/queue.h>

#include "policy/internal.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

static bool read_link(const struct policy *policy, const struct destination *at,
		      char ret_text[static PATH_MAX])
{
	if (!at->inside)
		return file_read_link(policy->root_fd, at->path, ret_text) == 0;
	if (!at->supposed_link || !text_equal(at->inside, at->supposed_link))
		return file_read_link(policy->root_fd, path_or_dot(at->inside), ret_text) == 0;

	text_copy(ret_text, PATH_MAX, at->supposed_text);
	return true;
}

struct link_way {
	const struct policy *policy;
	struct destination *at;
	size_t own_bytes; /* at the end of what is pending, of the first link's own text */
};

static int inspect_step(const char *name, const char *rest, char ret_text[static PATH_MAX],
			void *context)
{
	struct link_way *way = context;
	const struct policy *policy = way->policy;
	const char *root = policy->config->workspace_root;
	struct destination *at = way->at;

	/* A call into its own mount would hang the guard. */
	if (policy->mountpoint && text_equal(at->path, policy->mountpoint))
		strcpy(at->path, root);

	at->inside = path_below(at->path, root);
	/* Views are mounted there, and in a jail's home an agent could redirect the way. */
	if (path_below(at->path, policy->config->state_dir)) {
		at->strays = true;
		return -EACCES;
	}

	const bool is_link = read_link(policy, at, ret_text);
	const size_t left = strlen(rest);

	at->rest = rest;
	if (at->on_step && !path_is_dots(name))
		at->on_step(at, is_link);
	if (is_link && at->inside && at->on_link)
		at->on_link(at->inside, at->context);
	at->rest = NULL;

	at->strays |= left < way->own_bytes && !at->inside;
	way->own_bytes = MIN(way->own_bytes, left);
	return is_link;
}

int links_resolve(const struct policy *policy, const char *link, const char *text,
		  struct destination *destination)
{
	const char *root = policy->config->workspace_root;
	const char *in_view = policy->mountpoint ? path_below(text, policy->mountpoint) : NULL;
	const char *own = in_view ?: text;

	destination->strays = !in_view && *text == '/';
	if (path_join(destination->path, destination->strays ? "/" : root,
		      *text == '/' ? "" : link) < 0)
		return -ENAMETOOLONG;
	if (*text != '/')
		path_pop(destination->path);

	const int r = path_follow(destination->path, own, inspect_step,
				  &(struct link_way){ policy, destination, strlen(own) });
	if (r < 0)
		return r;

	destination->inside = path_below(destination->path, root);
	return 0;
}

static bool is_allowed_outside(const struct policy *policy, const char *target)
{
	const struct rule *rule = rules_link_target(policy->rules, target);
	struct stat status;

	if (!rule || !text_equal(rule->source, CONFIG_SOURCE_DEFAULT))
		return rule != NULL;

	/* The default patterns stand for interpreters, not for whatever is named like one. */
	return stat(target, &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & 0111);
}

static int write_relative(const char *link, const char *target, char ret_text[static PATH_MAX])
{
	*ret_text = '\0';
	for (const char *slash = link; (slash = strchr(slash, '/')); slash++)
		if (path_push(ret_text, "..") < 0)
			return -ENAMETOOLONG;
	return path_push(ret_text, *ret_text ? target : path_or_dot(target)) < 0 ? -ENAMETOOLONG
										 : 0;
}

int links_confine(const struct policy *policy, const char *link, char text[static PATH_MAX],
		  struct refusal *refusal)
{
	struct destination destination = { 0 };

	/* A loop within the workspace is the kernel's to report. Each link in it is judged too. */
	if (links_resolve(policy, link, text, &destination) < 0)
		return destination.strays ? refuse(refusal, RULE_LINK_ESCAPE) : 0;

	if (destination.inside)
		return destination.strays ? write_relative(link, destination.inside, text) : 0;
	if (!is_allowed_outside(policy, destination.path))
		return refuse(refusal, RULE_LINK_ESCAPE);

	/* From the mountpoint, a relative way out would end somewhere else. */
	if (destination.strays && *text != '/')
		strcpy(text, destination.path);
	return 0;
}

int links_present(const struct policy *policy, const char *link, char text[static PATH_MAX],
		  struct refusal *refusal)
{
	return policy->jailed ? 0 : links_confine(policy, link, text, refusal);
}

/* A link or a target, with the routes that start or end there. */
struct end {
	struct path_key key;
	LIST_HEAD(, route) routes;
};

struct route {
	struct end *link;
	struct end *target;
	LIST_ENTRY(route) of_link;
	LIST_ENTRY(route) of_target;
};

/* A link to a folder above it must not put the whole of that folder under its own rule. */
static const struct rule *beyond_own_rule(const struct policy *policy, const char *link,
					  const struct rule *rule)
{
	const struct path_class own = rules_walk(policy->rules, link, true);

	return rule == path_class_rule(&own, true) || rule == own.sensitive ? NULL : rule;
}

static const struct rule *rule_under_name(const struct policy *policy, const char *name,
					  const struct subject *subject)
{
	struct subject named = { name, rules_walk(policy->rules, name, subject->is_folder),
				 subject->is_folder, NULL };

	/* What lifts a rule for the subject does so under every name, unless its place does. */
	named.path_class.granted = subject->path_class.granted;
	if (subject->path_class.lifted && subject->path_class.lifted->kind != RULE_DEPENDENCY)
		named.path_class.lifted = subject->path_class.lifted;

	/* A link from outside the allowed subdirectories must not hide what is in them. */
	const struct rule *rule = policy_own_rule(policy, &named);
	return rule && rule->kind == RULE_SUBDIRECTORIES ? NULL : rule;
}

const struct rule *aliases_rule(const struct policy *policy, struct alias alias,
				const struct subject *subject)
{
	char name[PATH_MAX];

	if (path_join(name, alias.link, path_below(subject->path, alias.target)) < 0)
		return NULL;

	const struct rule *rule = rule_under_name(policy, name, subject);
	return rule && path_below(alias.link, alias.target)
		       ? beyond_own_rule(policy, alias.link, rule)
		       : rule;
}

bool aliases_would_matter(const struct policy *policy, const char *path)
{
	const struct path_class as_folder = rules_walk(policy->rules, path, true);

	return path_class_rule(&as_folder, true) || as_folder.in_git_directory ||
	       (as_folder.sensitive && !as_folder.lifted) ||
	       rule_under_name(policy, path, &(struct subject){ .is_folder = false }) ||
	       rules_reach_into(policy->rules, path);
}

static void note_change(struct policy *policy, const char *link)
{
	const struct path_class as_file = rules_walk(policy->rules, link, false);
	const struct path_class as_folder = rules_walk(policy->rules, link, true);

	policy->epoch++;
	if (policy->config->hidden_paths.count &&
	    (rule_protection(as_file.firm) == PROTECTION_HIDDEN ||
	     rule_protection(as_folder.firm) == PROTECTION_HIDDEN ||
	     rules_reach_into(policy->rules, link)))
		policy->hiding_epoch++;
}

static void drop_routes(struct aliases *aliases, struct end *link)
{
	for (struct route *route; (route = LIST_FIRST(&link->routes));) {
		LIST_REMOVE(route, of_link);
		LIST_REMOVE(route, of_target);
		if (LIST_EMPTY(&route->target->routes))
			path_map_remove(&aliases->targets, route->target);
		free(route);
	}
}

struct tracing {
	struct policy *policy;
	struct end *link;
	int result;
};

static void add_route(const char *path, void *context)
{
	struct tracing *tracing = context;
	struct aliases *aliases = &tracing->policy->aliases;
	auto_free struct route *route = calloc(1, sizeof(*route));

	if (!route || !path_map_put(&aliases->unscanned, path, sizeof(struct path_key)) ||
	    !(route->target = path_map_put(&aliases->targets, path, sizeof(struct end)))) {
		tracing->result = -ENOMEM;
		return;
	}
	route->link = tracing->link;
	LIST_INSERT_HEAD(&route->link->routes, route, of_link);
	LIST_INSERT_HEAD(&route->target->routes, route, of_target);
	take_ptr(&route);
}

/* Works out anew where the link with this record's path leads. */
static void trace(void *record, void *context)
{
	const char *path = ((const struct path_key *)record)->path;
	struct tracing *tracing = context;
	struct policy *policy = tracing->policy;
	struct destination destination = { .on_link = add_route, .context = tracing };
	char text[PATH_MAX];

	tracing->link = path_map_get(&policy->aliases.links, path);
	drop_routes(&policy->aliases, tracing->link);
	note_change(policy, path);
	if (file_read_link(policy->root_fd, path, text) == 0 &&
	    links_resolve(policy, path, text, &destination) == 0 && destination.inside)
		add_route(destination.inside, tracing);
}

struct alias_search {
	struct path_map *links;
	int result;
};

static void collect_links(void *record, void *context)
{
	const struct end *target = record;
	struct alias_search *search = context;
	const struct route *route;

	LIST_FOREACH(route, &target->routes, of_target)
		if (!path_map_put(search->links, route->link->key.path, sizeof(struct path_key)))
			search->result = -ENOMEM;
}

int aliases_find_through(const struct aliases *aliases, const char *path,
			 struct path_map *ret_links)
{
	struct alias_search search = { ret_links, 0 };

	path_map_each_within(&aliases->targets, path, collect_links, &search);
	return search.result;
}

static int retrace_through(struct policy *policy, const char *path)
{
	auto_path_map struct path_map links = { 0 };
	struct tracing tracing = { .policy = policy,
				   .result = aliases_find_through(&policy->aliases, path, &links) };

	path_map_each(&links, trace, &tracing);
	return tracing.result;
}

int aliases_note_link(struct policy *policy, const char *path)
{
	struct aliases *aliases = &policy->aliases;
	struct tracing tracing = { .policy = policy, .result = retrace_through(policy, path) };

	if (!aliases_would_matter(policy, path))
		return tracing.result;
	if (aliases->links.count >= TREE_SCAN_MAX_RECORDS)
		return -E2BIG;

	struct end *link = path_map_put(&aliases->links, path, sizeof(*link));
	if (!link)
		return -ENOMEM;

	trace(link, &tracing);
	return tracing.result;
}

int aliases_note_gone(struct policy *policy, const char *path)
{
	struct aliases *aliases = &policy->aliases;

	for (struct end *link; (link = path_map_any_within(&aliases->links, path));) {
		note_change(policy, link->key.path);
		drop_routes(aliases, link);
		path_map_remove(&aliases->links, link);
	}
	return retrace_through(policy, path);
}

static void release_routes(void *link, void *aliases)
{
	drop_routes(aliases, link);
}

void aliases_release(struct aliases *aliases)
{
	path_map_each(&aliases->links, release_routes, aliases);
	path_map_clear(&aliases->links);
	path_map_clear(&aliases->unscanned);
}

/* Of two rules that are equally strong, these allow more. */
static bool is_lenient(const struct rule *rule)
{
	return rule_is_gits(rule) || (rule && rule->kind == RULE_BY_NAME);
}

static void weigh_route(const struct policy *policy, const struct subject *subject,
			const struct route *route, struct verdict *verdict)
{
	const struct alias alias = { route->link->key.path, route->target->key.path };
	const struct rule *rule = aliases_rule(policy, alias, subject);
	const enum protection held = rule_protection(verdict->rule);

	if (rule_protection(rule) > held ||
	    (rule_protection(rule) == held && is_lenient(verdict->rule) && !is_lenient(rule)))
		*verdict = (struct verdict){ .rule = rule,
					     .relation = RELATION_SYMLINK,
					     .other = alias.link };
}

void aliases_strengthen(const struct policy *policy, const struct subject *subject,
			struct verdict *verdict)
{
	const struct end *target = path_map_nearest(&policy->aliases.targets, subject->path);
	const struct route *route;
	char above[PATH_MAX];

	while (target) {
		LIST_FOREACH(route, &target->routes, of_target)
			weigh_route(policy, subject, route, verdict);

		path_pop(strcpy(above, target->key.path));
		target = *target->key.path ? path_map_nearest(&policy->aliases.targets, above)
					   : NULL;
	}
}
