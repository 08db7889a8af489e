#include "shared/policy/aliases.h"

#include "shared/base/file.h"
#include "shared/base/path.h"
#include "shared/policy/internal.h"
#include "shared/policy/links.h"

struct route {
	struct route *next;
	char link[];
};

struct target {
	struct path_key key;
	struct route *routes;
};

struct rebuild {
	struct policy *policy;
	const char *link;
	int result;
};

const struct rule *aliases_rule(const struct policy *policy, const char *path,
				const struct subject *target)
{
	struct subject alias = { path, rules_walk(policy->rules, path, target->is_folder),
				 target->is_folder, NULL };

	/* What lifts a rule for the target does so under every name, but for where it happens to
	 * lie. */
	alias.standing.granted = target->standing.granted;
	if (target->standing.lifted && target->standing.lifted->kind != RULE_DEPENDENCY)
		alias.standing.lifted = target->standing.lifted;

	const struct rule *rule = policy_own_rule(policy, &alias);

	/* A link from outside the allowed subdirectories must not hide what is in them. */
	return rule && rule->kind == RULE_SUBDIRECTORIES ? NULL : rule;
}

bool aliases_would_matter(const struct policy *policy, const char *path)
{
	const struct standing as_folder = rules_walk(policy->rules, path, true);

	return standing_rule(&as_folder, true) || as_folder.in_git_directory ||
	       (as_folder.sensitive && !as_folder.lifted) ||
	       aliases_rule(policy, path, &(struct subject){ .is_folder = false }) ||
	       rules_reach_into(policy->rules, path);
}

int aliases_note_link(struct policy *policy, const char *path)
{
	struct aliases *aliases = &policy->aliases;

	if (!aliases_would_matter(policy, path)) {
		/* It may lie on the way of one that does. */
		aliases->outdated |= path_map_any_within(&aliases->targets, path) != NULL;
		return 0;
	}
	if (aliases->links.count >= SURVEY_MAX_RECORDS)
		return -E2BIG;

	aliases->outdated = true;
	return path_map_put(&aliases->links, path, sizeof(struct path_key)) ? 0 : -ENOMEM;
}

void aliases_note_gone(struct aliases *aliases, const char *path)
{
	aliases->outdated |= path_map_any_within(&aliases->targets, path) != NULL;
	for (void *link; (link = path_map_any_within(&aliases->links, path));) {
		path_map_remove(&aliases->links, link);
		aliases->outdated = true;
	}
}

static void add_route(const char *path, void *context)
{
	struct rebuild *rebuild = context;

	/* A link to a folder above it would put the whole of that folder under its own rule. */
	if (path_below(rebuild->link, path))
		return;

	struct target *target =
		path_map_put(&rebuild->policy->aliases.targets, path, sizeof(*target));
	struct route *route = target ? malloc(sizeof(*route) + strlen(rebuild->link) + 1) : NULL;
	if (!route) {
		rebuild->result = -ENOMEM;
		return;
	}
	strcpy(route->link, rebuild->link);
	route->next = target->routes;
	target->routes = route;
}

static void add_routes(void *record, void *context)
{
	struct rebuild *rebuild = context;
	struct destination destination = { .on_link = add_route, .context = rebuild };
	char text[PATH_MAX];

	rebuild->link = ((const struct path_key *)record)->path;
	if (file_read_link(rebuild->policy->root_fd, rebuild->link, text) == 0 &&
	    links_resolve(rebuild->policy, rebuild->link, text, &destination) == 0 &&
	    destination.inside)
		add_route(destination.inside, rebuild);
}

static void free_routes(void *record, UNUSED void *context)
{
	for (struct route *route = ((struct target *)record)->routes, *next; route; route = next) {
		next = route->next;
		free(route);
	}
}

static void clear_targets(struct aliases *aliases)
{
	path_map_each(&aliases->targets, free_routes, NULL);
	path_map_clear(&aliases->targets);
}

int aliases_rebuild(struct policy *policy)
{
	struct aliases *aliases = &policy->aliases;
	struct rebuild rebuild = { .policy = policy };

	clear_targets(aliases);
	path_map_each(&aliases->links, add_routes, &rebuild);
	aliases->outdated = rebuild.result < 0;
	policy->epoch++;
	return rebuild.result;
}

void aliases_release(struct aliases *aliases)
{
	clear_targets(aliases);
	path_map_clear(&aliases->links);
}

bool aliases_lead_to(const struct aliases *aliases, const char *path)
{
	return path_map_get(&aliases->targets, path) != NULL;
}

/* Of two rules that are equally strong, these allow more. */
static bool is_lenient(const struct rule *rule)
{
	return rule_is_gits(rule) || (rule && rule->kind == RULE_BY_NAME);
}

static void weigh_route(const struct policy *policy, const struct subject *subject,
			const char *link, const char *rest, struct verdict *verdict)
{

	char alias[PATH_MAX];

	if (path_join(alias, link, rest) < 0)
		return;

	const struct rule *rule = aliases_rule(policy, alias, subject);
	const enum protection held = rule_protection(verdict->rule);
	if (rule_protection(rule) > held ||
	    (rule_protection(rule) == held && is_lenient(verdict->rule) && !is_lenient(rule)))
		*verdict =
			(struct verdict){ .rule = rule, .bearing = BEARING_SYMLINK, .other = link };
}

void aliases_strengthen(const struct policy *policy, const struct subject *subject,
			struct verdict *verdict)
{
	char prefix[PATH_MAX];

	strcpy(prefix, subject->path);
	for (const struct target *target;
	     (target = path_map_nearest(&policy->aliases.targets, prefix));
	     path_pop(strcpy(prefix, target->key.path)))
		for (const struct route *route = target->routes; route; route = route->next)
			weigh_route(policy, subject, route->link,
				    path_below(subject->path, target->key.path), verdict);
}
