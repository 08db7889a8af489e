#include "policy/outward_links.h"

#include <fnmatch.h>

#include "policy/git/files.h"
#include "policy/internal.h"
#include "policy/links.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

struct removed_link {
	struct path_key key;
	char target[];
};

/* Where a link leads, and what on its way an agent could change. */
struct way {
	const struct policy *policy;
	struct destination destination;
	bool is_resolved;
	struct path_map turns;
	bool has_too_many_turns;
	char unguarded[PATH_MAX]; /* its first link or turn in an --allow-write folder, or "" */
};

static void way_release(struct way *way)
{
	path_map_clear(&way->turns);
}
#define auto_way scoped(way_release)

static bool goes_up(const char *rest)
{
	char name[NAME_MAX + 1];

	while (path_next(&rest, name)) {
		if (text_equal(name, ".."))
			return true;
	}
	return false;
}

static void note_step(const struct destination *at, bool is_link)
{
	struct way *way = at->context;
	const bool turns = goes_up(at->rest);

	if (at->inside) {
		if (turns && !path_map_put(&way->turns, at->inside, sizeof(struct path_key)))
			way->has_too_many_turns = true;
		return;
	}
	if ((!is_link && !turns) || *way->unguarded)
		return;

	/* The folder itself is a mount point in the jail, and cannot be replaced. */
	const struct shown_place place = shown_paths_find(way->policy->shown, at->path);
	if (place.kind == SHOWN_WRITABLE && !text_equal(place.folder, at->path))
		strcpy(way->unguarded, at->path);
}

static void trace(struct way *way, const char *link, const char *text)
{
	way->destination = (struct destination){ .on_step = note_step, .context = way };
	way->is_resolved = links_resolve(way->policy, link, text, &way->destination) == 0;
}

static bool escapes(const struct policy *policy, const char *link, const char *text)
{
	struct refusal unused;
	char shown[PATH_MAX];

	return links_confine(policy, link, strcpy(shown, text), &unused) < 0;
}

static bool exists(const char *path)
{
	return access(path, F_OK) == 0 || errno != ENOENT;
}

static bool is_shown(const struct policy *policy, const char *target)
{
	const struct shown_place place = shown_paths_find(policy->shown, target);

	if (place.kind == SHOWN_NOT || place.holds_masked)
		return false;
	/* Else ../../.ssh could be made to a missing /home/.ssh, and its folder be moved down. */
	return !path_below(policy->config->workspace_root, place.folder) || exists(target);
}

/* A Python that uv fetched into the jail's home, where the host has nothing to overwrite. */
static bool is_jails_interpreter(const struct policy *policy, const char *link, const char *target)
{
	char folder[PATH_MAX];

	path_pop(strcpy(folder, target));
	return policy->jailed && rules_link_target(policy->rules, target) && !exists(folder) &&
	       fnmatch("@(python|pypy)*([0-9.])", path_name(link), FNM_EXTMATCH) == 0;
}

/* Outside the workspace nothing could protect what a link such as .claude leads to. */
static bool lends_protection(const struct policy *policy, const char *link)
{
	return aliases_would_matter(policy, link) ||
	       path_map_any_within(&policy->aliases.targets, link);
}

static bool is_allowed_by_jail(const struct policy *policy, const char *link, const char *target)
{
	if (lends_protection(policy, link))
		return false;
	return is_shown(policy, target) || is_jails_interpreter(policy, link, target);
}

static bool find_target(const struct policy *policy, const char *link,
			struct destination *ret_destination)
{
	char text[PATH_MAX];
	struct stat status;

	return file_stat_beneath(policy->root_fd, link, &status) == 0 &&
	       file_read_link(policy->root_fd, link, text) == 0 &&
	       links_resolve(policy, link, text, ret_destination) == 0;
}

static bool leads_or_led_to(const struct policy *policy, const char *link, const char *target)
{
	const struct removed_link *removed = path_map_get(&policy->outward.removed, link);
	struct destination present = { 0 };

	if (removed && text_equal(removed->target, target))
		return true;
	return find_target(policy, link, &present) && text_equal(present.path, target);
}

/* The same link is checked out again, or in a worktree or clone within the workspace. */
static bool is_persons_own(const struct policy *policy, const char *link, const char *target)
{
	char top[PATH_MAX];

	if (leads_or_led_to(policy, link, target))
		return true;
	if (lends_protection(policy, link))
		return false;
	for (path_pop(strcpy(top, link)); *top; path_pop(top)) {
		if (git_is_checkout(policy->root_fd, top))
			return leads_or_led_to(policy, path_below(link, top), target);
	}
	return false;
}

/* One that was not allowed where it is may move, unless it would then reach something new. */
static bool moves_harmlessly(const struct policy *policy, const char *from, const char *link,
			     const char *text, const struct way *way)
{
	struct destination before = { 0 };

	if (!from || !escapes(policy, from, text))
		return false;
	if (lends_protection(policy, link) && !lends_protection(policy, from))
		return false;
	if (links_resolve(policy, from, text, &before) < 0)
		return !way->is_resolved;
	if (!way->is_resolved || is_allowed_by_jail(policy, from, before.path))
		return false;
	return text_equal(before.path, way->destination.path) || !exists(way->destination.path);
}

static bool remember(struct path_map *map, const char *path)
{
	if (map->count >= OUTWARD_MAX_RECORDS)
		return path_map_get(map, path);
	return path_map_put(map, path, sizeof(struct path_key));
}

static bool remember_target(struct policy *policy, const char *target)
{
	return shown_paths_find(policy->shown, target).kind != SHOWN_WRITABLE ||
	       remember(&policy->outward.writable_targets, target);
}

static bool may_lead_there(struct policy *policy, const char *from, const char *link,
			   const char *text, const struct way *way)
{
	const char *target = way->destination.path;

	if (!*way->unguarded && !escapes(policy, link, text))
		return true;
	if (moves_harmlessly(policy, from, link, text, way))
		return true;
	if (!way->is_resolved || *way->unguarded)
		return false;
	if (is_persons_own(policy, link, target))
		return true;
	return is_allowed_by_jail(policy, link, target) && remember_target(policy, target);
}

struct adoption {
	struct path_map *turns;
	bool is_complete;
};

static void adopt_turn(void *record, void *context)
{
	struct adoption *adoption = context;

	adoption->is_complete &= remember(adoption->turns, ((const struct path_key *)record)->path);
}

int outward_check(struct policy *policy, const char *from, const char *link, const char *text,
		  struct refusal *refusal)
{
	auto_way struct way way = { .policy = policy };

	trace(&way, link, text);
	if (!may_lead_there(policy, from, link, text, &way))
		return refuse(refusal, RULE_LINK_ESCAPE);
	/* Without a jail, a link is judged again whenever it is followed. */
	if (!policy->jailed)
		return 0;
	if (path_map_get(&policy->outward.turns, link) &&
	    !leads_or_led_to(policy, link, way.destination.path))
		return refuse(refusal, RULE_LINK_ESCAPE);

	struct adoption adoption = { &policy->outward.turns, !way.has_too_many_turns };

	path_map_each(&way.turns, adopt_turn, &adoption);
	return adoption.is_complete ? 0 : refuse(refusal, RULE_LINK_ESCAPE);
}

void outward_note_removal(struct policy *policy, const char *link)
{
	struct path_map *all = &policy->outward.removed;
	struct destination destination = { 0 };

	if (!find_target(policy, link, &destination) || destination.inside)
		return;

	struct removed_link *removed = path_map_get(all, link);
	if (removed)
		path_map_remove(all, removed);
	if (all->count >= OUTWARD_MAX_RECORDS)
		return;

	removed = path_map_put(all, link, sizeof(*removed) + strlen(destination.path) + 1);
	if (removed)
		strcpy(removed->target, destination.path);
}

static void check_target(void *record, void *policy)
{
	const char *target = ((const struct path_key *)record)->path;
	auto_way struct way way = { .policy = policy };

	trace(&way, "link", target);
	if (!*way.unguarded)
		return;
	if (way.is_resolved && !way.turns.count &&
	    (way.destination.inside || is_shown(policy, way.destination.path)))
		return;

	const char *outcome = unlink(way.unguarded) == 0 ? "removed" : "could not remove";
	log_line("%s the link %s: through it, one in the workspace would lead to %s", outcome,
		 way.unguarded, way.destination.path);
}

void outward_check_targets(struct policy *policy)
{
	path_map_each(&policy->outward.writable_targets, check_target, policy);
}

void outward_release(struct outward_links *links)
{
	path_map_clear(&links->removed);
	path_map_clear(&links->turns);
	path_map_clear(&links->writable_targets);
}
