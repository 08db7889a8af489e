#include "shared/policy/moves.h"

#include "shared/base/file.h"
#include "shared/base/folder.h"
#include "shared/base/path.h"
#include "shared/base/text.h"
#include "shared/policy/git_config.h"
#include "shared/policy/git_directory.h"
#include "shared/policy/git_pointer.h"
#include "shared/policy/internal.h"
#include "shared/policy/links.h"

struct carried_exemption {
	struct path_key key;
	const struct rule *why;
};

/* One file or folder under its present name and under a second one. */
struct pair {
	struct subject present;
	struct subject second;
	unsigned type;
};

/* A walk over a tree under two names. The pairs' paths point into its buffers. */
struct comparison {
	struct policy *policy;
	int (*check)(struct comparison *comparison, const struct pair *pair);
	struct carried *carried;
	struct refusal *refusal;
	const char *top;      /* of a rename: what is renamed */
	enum bearing bearing; /* of a link's refusal */
	char present[PATH_MAX];
	char second[PATH_MAX];
};

static int compare_contents(struct comparison *comparison, const struct pair *folder);

/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
static int compare_child(struct comparison *comparison, const struct pair *folder, unsigned type)
{
	const struct policy *policy = comparison->policy;
	const char *present = comparison->present;
	const char *second = comparison->second;
	const bool is_folder = type == DT_DIR;
	const struct pair child = {
		{ present, policy_step(policy, &folder->present.standing, present, is_folder),
		  is_folder, NULL },
		{ second, policy_step(policy, &folder->second.standing, second, is_folder),
		  is_folder, NULL },
		type,
	};
	const int r = comparison->check(comparison, &child);

	return r < 0 || !is_folder ? r : compare_contents(comparison, &child);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int compare_contents(struct comparison *comparison, const struct pair *folder)
{
	auto_listing struct listing listing = { 0 };

	int r = listing_read(comparison->policy->root_fd, comparison->present, &listing);
	if (r == -EACCES)
		return refuse(comparison->refusal, RULE_UNCHECKED);
	if (r == -ENOENT)
		return 0;

	for (int i = 0; r == 0 && i < listing.count; i++) {
		const int present_end = path_push(comparison->present, listing.entries[i]->d_name);
		const int second_end = path_push(comparison->second, listing.entries[i]->d_name);
		if (present_end < 0 || second_end < 0)
			return -ENAMETOOLONG;

		r = compare_child(comparison, folder, listing.entries[i]->d_type);
		comparison->present[present_end] = '\0';
		comparison->second[second_end] = '\0';
	}
	return r;
}

static int compare_trees(struct comparison *comparison, const struct pair *top)
{
	strcpy(comparison->present, top->present.path);
	strcpy(comparison->second, top->second.path);
	return top->type == DT_DIR ? compare_contents(comparison, top) : 0;
}

/* Refuses when the name through a link is better protected than the file's own. */
static int check_linked(struct comparison *comparison, const struct pair *pair)
{
	const struct policy *policy = comparison->policy;
	const struct rule *own = policy_own_rule(policy, &pair->present);
	const struct rule *linked = aliases_rule(policy, pair->second.path, &pair->present);
	const bool plants = comparison->bearing == BEARING_PLANTS;

	/* What git can no longer reach, it no longer runs. */
	if (rule_protection(linked) <= rule_protection(own) || (!plants && rule_is_gits(linked)))
		return 0;
	return refuse_by(comparison->refusal, linked, comparison->bearing,
			 plants ? pair->second.path : pair->present.path);
}

/* Making a link plants the names that run through it; removing it takes their protection away. */
static int check_link_effect(struct policy *policy, const char *link, const char *text,
			     enum bearing bearing, struct refusal *refusal)
{
	struct destination destination = { 0 };
	struct stat status;

	if (!aliases_would_matter(policy, link) ||
	    links_resolve(policy, link, text, &destination) < 0 || !destination.inside ||
	    path_below(link, destination.inside))
		return 0;

	/* A target that is missing now may come later, as a file or a folder. */
	const bool exists = file_stat_beneath(policy->root_fd, destination.inside, &status) == 0;
	const bool is_folder = exists && S_ISDIR(status.st_mode);
	const struct pair top = {
		policy_subject(policy, destination.inside, is_folder, NULL),
		policy_subject(policy, link, is_folder, NULL),
		is_folder ? DT_DIR : DT_REG,
	};
	struct comparison comparison = {
		.policy = policy, .check = check_linked, .refusal = refusal, .bearing = bearing
	};
	return check_linked(&comparison, &top) ?: compare_trees(&comparison, &top);
}

static int check_link_removal(struct policy *policy, const char *link, struct refusal *refusal)
{
	char text[PATH_MAX];

	return file_read_link(policy->root_fd, link, text)
		       ?: check_link_effect(policy, link, text, BEARING_WEAKENS, refusal);
}

static bool escapes(const struct policy *policy, const char *link, const char *text)
{
	struct refusal unused;
	char shown[PATH_MAX];

	return links_confine(policy, link, strcpy(shown, text), &unused) < 0;
}

/* A link in a pointer's place would lead git anywhere, with no write to judge. */
static int check_not_pointer(const struct policy *policy, const char *path, struct refusal *refusal)
{
	if (!git_is_pointer_name(path_name(path)) || git_pointer_accepts(policy, path, NULL))
		return 0;
	return refuse(refusal, RULE_GIT_POINTER);
}

/* Gives the link at FROM the further name TO. One that already led outside may go on doing so. */
static int check_link_arrival(struct policy *policy, const char *from, const char *to,
			      struct refusal *refusal)
{
	char text[PATH_MAX];

	const int r = check_not_pointer(policy, to, refusal)
			      ?: file_read_link(policy->root_fd, from, text);
	if (r < 0)
		return r;
	if (escapes(policy, to, text) && !escapes(policy, from, text))
		return refuse(refusal, RULE_LINK_ESCAPE);
	return check_link_effect(policy, to, text, BEARING_PLANTS, refusal);
}

static int check_size(const struct policy *policy, const struct subject *from,
		      const struct subject *to, struct refusal *refusal)
{
	struct stat status;

	if (from->is_folder || !from->standing.large || to->standing.large ||
	    file_stat_beneath(policy->root_fd, from->path, &status) < 0 ||
	    status.st_size <= policy->config->max_file_bytes)
		return 0;
	return refuse(refusal, RULE_MAX_FILE_SIZE);
}

static int carry(struct carried *carried, const char *path, const struct rule *why)
{
	struct carried_exemption *exemption =
		path_map_put(&carried->by_new_path, path, sizeof(*exemption));
	if (!exemption)
		return -ENOMEM;

	exemption->why = why;
	return 0;
}

/* An unprotected file arrives at a new name. BEFORE is its verdict at the old one. */
static int check_arrival(struct comparison *comparison, const struct pair *pair,
			 const struct verdict *before)
{
	struct policy *policy = comparison->policy;
	struct subject to = pair->second;
	struct verdict after = policy_judge_names(policy, &to);

	if (verdict_is_by_name(&after) && pair->type == DT_REG) {
		/* A file that was excused for its name stays so under another such name. */
		const struct rule *why = exemptions_find(policy, &to) ?: before->exemption;

		to.standing.lifted = why;
		after = policy_judge_names(policy, &to);
		if (!after.rule)
			return carry(comparison->carried, to.path, why);
	}
	return after.rule ? refuse_by(comparison->refusal, after.rule, BEARING_PLANTS, to.path) : 0;
}

/* A repository is recognised wherever it goes, so it takes its protection along. */
static bool moves_with_its_repository(const struct comparison *comparison,
				      const struct subject *file)
{
	const int root_fd = comparison->policy->root_fd;
	char directory[PATH_MAX];

	return git_directory_rule(root_fd, file->path, &file->standing, directory) &&
	       path_below(directory, comparison->top) &&
	       git_directory_is_complete(root_fd, directory);
}

/* A protected file goes along with its folder, which is fine while the same rule holds it. */
static int check_passenger(struct comparison *comparison, const struct pair *pair,
			   const struct verdict *before)
{
	const struct verdict after = policy_judge_names(comparison->policy, &pair->second);
	const struct standing *from = &pair->present.standing;
	const struct standing *to = &pair->second.standing;
	const bool could_pass_for_record =
		verdict_is_by_name(before) && to->in_git_records && !from->in_git_records;
	const bool leaves_survey = to->in_dependency && !from->in_dependency;

	if (rule_is_gits(before->rule) && !after.rule && before->bearing == BEARING_DIRECT &&
	    moves_with_its_repository(comparison, &pair->present))
		return 0;
	if (after.rule == before->rule && before->bearing == BEARING_DIRECT &&
	    !could_pass_for_record &&
	    (!leaves_survey || rule_protection(before->rule) == PROTECTION_READ_ONLY))
		return 0;
	return refuse_by(comparison->refusal, before->rule, BEARING_WEAKENS, pair->present.path);
}

/* A pointer's meaning depends on where it is. One that already led outside may go on doing so. */
static int check_pointer(const struct comparison *comparison, const struct pair *pair)
{
	const struct policy *policy = comparison->policy;
	auto_content struct content content = { 0 };

	if (pair->type != DT_REG || !git_is_pointer_name(path_name(pair->second.path)))
		return 0;
	if (git_file_read(policy->root_fd, pair->present.path, &content) == 0 &&
	    (git_pointer_accepts(policy, pair->second.path, &content) ||
	     !git_pointer_accepts(policy, pair->present.path, &content)))
		return 0;
	return refuse_by(comparison->refusal, rule_of(RULE_GIT_POINTER), BEARING_PLANTS,
			 pair->second.path);
}

static int check_moved(struct comparison *comparison, const struct pair *pair)
{
	struct policy *policy = comparison->policy;
	struct refusal *refusal = comparison->refusal;
	struct subject from = pair->present;
	struct verdict before = policy_judge_names(policy, &from);
	struct stat status;

	if (verdict_is_by_name(&before) &&
	    file_stat_beneath(policy->root_fd, from.path, &status) == 0) {
		from.status = &status;
		before = policy_judge_path(policy, &from);
	}

	const int r = before.rule ? check_passenger(comparison, pair, &before)
				  : check_arrival(comparison, pair, &before);
	if (r < 0 || pair->type != DT_LNK)
		return r ?: check_pointer(comparison, pair) ?: check_size(policy, &from, &pair->second, refusal);
	return check_link_removal(policy, from.path, refusal)
		       ?: check_link_arrival(policy, from.path, pair->second.path, refusal);
}

static size_t depth_of(const char *path)
{
	size_t depth = 0;

	while ((path = strchr(path, '/')))
		depth++, path++;
	return depth;
}

static bool is_remarkable(const struct policy *policy, const struct subject *folder)
{
	return folder->standing.aliased || folder->standing.in_hooks ||
	       folder->standing.in_git_records || strcasestr(folder->path, ".git") ||
	       rules_reach_into(policy->rules, folder->path) ||
	       path_map_any_within(&policy->aliases.links, folder->path) ||
	       path_map_any_within(&policy->aliases.targets, folder->path) ||
	       path_map_any_within(&policy->exemptions.grants, folder->path);
}

/* Most renames of a folder change nothing for what is in it, and need no walk. */
static bool changes_nothing_within(const struct policy *policy, const struct subject *from,
				   const struct subject *to)
{
	return standing_equal(&from->standing, &to->standing) &&
	       depth_of(to->path) >= depth_of(from->path) && !is_remarkable(policy, from) &&
	       !is_remarkable(policy, to);
}

static int permit(struct policy *policy, const struct subject *subject, enum intent intent,
		  struct refusal *refusal)
{
	const struct verdict verdict = policy_judge(policy, subject);

	return policy_permit(policy, &verdict, intent, refusal);
}

int moves_check_removal(struct policy *policy, const struct subject *subject,
			struct refusal *refusal)
{
	return S_ISLNK(subject->status->st_mode)
		       ? check_link_removal(policy, subject->path, refusal)
		       : 0;
}

/* Git's config and pointers are judged by content, of which CARRIED gets the copy that was judged.
 */
static int vet_content(struct policy *policy, const struct subject *from, const char *to,
		       bool is_config, struct carried *carried, struct refusal *refusal)
{
	auto_content struct content before = { 0 };

	if (git_file_read(policy->root_fd, from->path, &carried->vetted) < 0)
		return refuse(refusal, is_config ? RULE_GIT_UNREADABLE : RULE_GIT_POINTER);
	if (!is_config)
		return git_pointer_accepts(policy, to, &carried->vetted)
			       ? 0
			       : refuse(refusal, RULE_GIT_POINTER);

	const bool existed = git_file_read(policy->root_fd, to, &before) == 0;
	return git_config_check(policy, to, existed ? &before : NULL, &carried->vetted, refusal);
}

int moves_check_rename(struct policy *policy, const struct subject *from, const struct subject *to,
		       struct carried *carried, struct refusal *refusal)
{
	int r = permit(policy, from, INTENT_CHANGE, refusal)
			?: git_directory_check_arrival(policy, to->path, refusal);
	if (r == 0 && S_ISREG(from->status->st_mode)) {
		const struct rule *rule = policy_judge(policy, to).rule;
		const bool is_config = rule && rule->kind == RULE_GIT_CONFIG;

		if (is_config || git_is_pointer_name(path_name(to->path)))
			r = vet_content(policy, from, to->path, is_config, carried, refusal);
		if (is_config)
			return r;
	}
	if (r == 0 && to->status) {
		const struct subject replaced =
			policy_subject(policy, to->path, S_ISDIR(to->status->st_mode), to->status);

		r = permit(policy, &replaced, INTENT_CREATE, refusal)
			    ?: moves_check_removal(policy, &replaced, refusal);
	}
	if (r < 0)
		return r;

	struct comparison comparison = { .policy = policy,
					 .check = check_moved,
					 .top = from->path,
					 .carried = carried,
					 .refusal = refusal };
	struct pair top = { *from, *to, IFTODT(from->status->st_mode) };
	top.second.status = NULL;

	r = check_moved(&comparison, &top);
	if (r < 0 || !from->is_folder || changes_nothing_within(policy, from, to))
		return r;
	return compare_trees(&comparison, &top);
}

static void renew(void *record, void *context)
{
	const struct carried_exemption *exemption = record;
	struct policy *policy = context;
	struct stat status;

	if (file_stat_beneath(policy->root_fd, exemption->key.path, &status) == 0)
		policy_vouch(policy, exemption->key.path, exemption->why, &status);
}

void moves_complete(struct policy *policy, const struct carried *carried)
{
	path_map_each(&carried->by_new_path, renew, policy);
}

void carried_release(struct carried *carried)
{
	path_map_clear(&carried->by_new_path);
	content_release(&carried->vetted);
}

int moves_check_hard_link(struct policy *policy, const struct subject *from,
			  const struct subject *to, struct refusal *refusal)
{
	const struct verdict source = policy_judge(policy, from);
	const struct verdict link = policy_judge(policy, to);

	const int r = policy_permit(policy, &source, INTENT_READ, refusal)
			      ?: policy_permit(policy, &link, INTENT_CREATE, refusal) ?: git_directory_check_arrival(policy, to->path, refusal);
	if (r < 0)
		return r;

	/* From here on a copy would be allowed, and EXDEV makes installers fall back on one. */
	if (source.rule) {
		refuse_by(refusal, source.rule, BEARING_WEAKENS, from->path);
		return -EXDEV;
	}
	if (source.provisional || link.provisional) {
		const struct subject *named = source.provisional ? from : to;

		refuse_by(refusal, policy_judge_names(policy, named).rule, BEARING_WEAKENS,
			  named->path);
		return -EXDEV;
	}
	if (check_not_pointer(policy, from->path, refusal) < 0 ||
	    check_not_pointer(policy, to->path, refusal) < 0)
		return -EXDEV;
	if (S_ISLNK(from->status->st_mode))
		return check_link_arrival(policy, from->path, to->path, refusal);
	return check_size(policy, from, to, refusal) < 0 ? -EXDEV : 0;
}

int moves_check_symlink(struct policy *policy, const struct subject *link, const char *text,
			struct refusal *refusal)
{
	/* Exemptions rest on content, which a link does not have. */
	const struct verdict verdict = policy_judge_names(policy, link);

	const int r = policy_permit(policy, &verdict, INTENT_CREATE, refusal)
			      ?: check_not_pointer(policy, link->path, refusal);
	if (r < 0)
		return r;
	if (escapes(policy, link->path, text))
		return refuse(refusal, RULE_LINK_ESCAPE);
	return check_link_effect(policy, link->path, text, BEARING_PLANTS, refusal);
}

static int check_concealed(struct comparison *comparison, const struct pair *pair)
{
	struct policy *policy = comparison->policy;
	const char *path = pair->present.path;
	struct stat status;

	if (pair->type == DT_LNK)
		return check_link_removal(policy, path, comparison->refusal);
	if (!path_map_get(&policy->inodes.names, path) ||
	    file_stat_beneath(policy->root_fd, path, &status) < 0 || status.st_nlink == 1)
		return 0;

	const struct rule *rule = policy_judge_names(policy, &pair->present).rule;
	return rule ? refuse_by(comparison->refusal, rule, BEARING_WEAKENS, path) : 0;
}

int moves_check_concealment(struct policy *policy, const char *folder, struct refusal *refusal)
{
	if (!path_map_any_within(&policy->aliases.links, folder) &&
	    !path_map_any_within(&policy->inodes.names, folder))
		return 0;

	const struct subject subject = policy_subject(policy, folder, true, NULL);
	struct comparison comparison = { .policy = policy,
					 .check = check_concealed,
					 .refusal = refusal };
	return compare_trees(&comparison, &(struct pair){ subject, subject, DT_DIR });
}
