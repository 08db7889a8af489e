#include "policy/moves.h"

#include "policy/git_config.h"
#include "policy/git_directory.h"
#include "policy/links.h"
#include "policy/path_pairs.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* A new link creates every path that leads through it; removing one ends their protection. */
struct link_check {
	const struct policy *policy;
	const char *link; /* that is made or removed */
	const char *text;
	enum relation relation;
	struct refusal *refusal;
	struct alias alias; /* that is being compared with its target */
	int result;
};

/* Refuses when the name through a link is better protected than the file's own. */
static int check_linked(const struct pair *pair, void *context)
{
	const struct link_check *check = context;
	const struct rule *own = policy_own_rule(check->policy, &pair->present);
	const struct rule *linked = aliases_rule(check->policy, check->alias, &pair->present);
	const bool plants = check->relation == RELATION_PLANTS;

	/* What git can no longer reach, it no longer runs. */
	if (rule_protection(linked) <= rule_protection(own) || (!plants && rule_is_gits(linked)))
		return 0;
	return refuse_by(check->refusal, linked, check->relation,
			 plants ? pair->second.path : pair->present.path);
}

static int check_alias(struct link_check *check, struct alias alias)
{
	const struct policy *policy = check->policy;
	struct stat status;

	/* A target that is missing now may come later, as a file or a folder. */
	const bool is_folder = file_stat_beneath(policy->root_fd, alias.target, &status) == 0 &&
			       S_ISDIR(status.st_mode);
	const struct pair top = {
		policy_subject(policy, alias.target, is_folder, NULL),
		policy_subject(policy, alias.link, is_folder, NULL),
		is_folder ? DT_DIR : DT_REG,
	};

	check->alias = alias;
	const int r = check_linked(&top, check);
	if (r != 0)
		return r;
	return path_pairs_check_contents(policy, &top, check_linked, check, check->refusal);
}

/* Checks what the link with this record's path reaches while the inspected link is there. */
static void check_reach(void *record, void *context)
{
	const char *link = ((const struct path_key *)record)->path;
	struct link_check *check = context;
	struct destination destination = { .supposed_link = check->link,
					   .supposed_text = check->text };

	/* To go along a link's path is to follow one at the root whose text that is. */
	if (check->result == 0 && links_resolve(check->policy, "link", link, &destination) == 0 &&
	    destination.inside)
		check->result = check_alias(check, (struct alias){ link, destination.inside });
}

static int check_link_effect(const struct policy *policy, const char *link, const char *text,
			     enum relation relation, struct refusal *refusal)
{
	auto_path_map struct path_map affected = { 0 };
	struct link_check check = { .policy = policy,
				    .link = link,
				    .text = text,
				    .relation = relation,
				    .refusal = refusal };

	check.result = aliases_find_through(&policy->aliases, link, &affected);
	if (aliases_would_matter(policy, link))
		check_reach(&(struct path_key){ link }, &check);
	path_map_each(&affected, check_reach, &check);
	return check.result;
}

static int check_link_removal(const struct policy *policy, const char *link,
			      struct refusal *refusal)
{
	char text[PATH_MAX];

	const int r = file_read_link(policy->root_fd, link, text);
	if (r != 0)
		return r;
	return check_link_effect(policy, link, text, RELATION_WEAKENS, refusal);
}

/* For a link that moves with FOLDER, and may lead to what has not moved yet. */
static int check_link_in_folder(const struct policy *policy, const char *from, const char *to,
				const char *folder, struct refusal *refusal)
{
	struct link_check check = { .policy = policy,
				    .relation = RELATION_PLANTS,
				    .refusal = refusal };
	struct destination destination = { 0 };

	if (path_map_any_within(&policy->aliases.targets, to))
		return refuse(refusal, RULE_LINK_WAY);
	if (!aliases_would_matter(policy, to) ||
	    links_resolve(policy, "link", from, &destination) < 0 || !destination.inside ||
	    !path_below(destination.inside, folder))
		return 0;
	return check_alias(&check, (struct alias){ to, destination.inside });
}

/* A link in a pointer's place would lead git anywhere, with no write to judge. */
static int check_not_pointer(const struct policy *policy, const char *path, struct refusal *refusal)
{
	if (!git_is_pointer_name(path_name(path)) || git_pointer_accepts(policy, path, NULL))
		return 0;
	return refuse(refusal, RULE_GIT_POINTER);
}

/* Gives the link at FROM the further name TO. */
static int check_link_arrival(struct policy *policy, const char *from, const char *to,
			      struct refusal *refusal)
{
	char text[PATH_MAX];

	int r = check_not_pointer(policy, to, refusal);
	if (r == 0)
		r = file_read_link(policy->root_fd, from, text);
	if (r == 0)
		r = outward_check(policy, from, to, text, refusal);
	if (r < 0)
		return r;
	return check_link_effect(policy, to, text, RELATION_PLANTS, refusal);
}

/* Keeps a large file where large files are allowed. */
static int check_size(const struct policy *policy, const struct subject *from,
		      const struct subject *to, struct refusal *refusal)
{
	struct stat status;

	if (from->is_folder || !from->path_class.large || to->path_class.large ||
	    file_stat_beneath(policy->root_fd, from->path, &status) < 0 ||
	    status.st_size <= policy->config->max_file_bytes)
		return 0;
	return refuse(refusal, RULE_MAX_FILE_SIZE);
}

int moves_check_removal(struct policy *policy, const struct subject *subject,
			struct refusal *refusal)
{
	if (!S_ISLNK(subject->status->st_mode))
		return 0;

	outward_note_removal(policy, subject->path);
	return check_link_removal(policy, subject->path, refusal);
}

int moves_check_hard_link(struct policy *policy, const struct subject *from,
			  const struct subject *to, struct refusal *refusal)
{
	const struct verdict source = policy_judge(policy, from);
	const struct verdict link = policy_judge(policy, to);

	int r = policy_permit(policy, &source, INTENT_READ, refusal);
	if (r == 0)
		r = policy_permit(policy, &link, INTENT_CREATE, refusal);
	if (r == 0)
		r = git_directory_check_arrival(policy, to->path, refusal);
	if (r < 0)
		return r;

	/* From here on a copy would be allowed, and EXDEV makes installers fall back on one. */
	if (source.rule) {
		refuse_by(refusal, source.rule, RELATION_WEAKENS, from->path);
		return -EXDEV;
	}
	if (source.provisional || link.provisional) {
		const struct subject *named = source.provisional ? from : to;

		refuse_by(refusal, policy_judge_names(policy, named).rule, RELATION_WEAKENS,
			  named->path);
		return -EXDEV;
	}
	if (git_is_pointer_name(path_name(from->path)) ||
	    git_is_pointer_name(path_name(to->path))) {
		refuse(refusal, RULE_GIT_POINTER);
		return -EXDEV;
	}
	if (S_ISLNK(from->status->st_mode))
		return check_link_arrival(policy, from->path, to->path, refusal);
	return check_size(policy, from, to, refusal) < 0 ? -EXDEV : 0;
}

int moves_check_symlink(struct policy *policy, const struct subject *link, const char *text,
			struct refusal *refusal)
{
	/* Exemptions rest on content, which a link does not have. */
	const struct verdict verdict = policy_judge_names(policy, link);

	int r = policy_permit(policy, &verdict, INTENT_CREATE, refusal);
	if (r == 0)
		r = check_not_pointer(policy, link->path, refusal);
	if (r == 0)
		r = outward_check(policy, NULL, link->path, text, refusal);
	if (r < 0)
		return r;
	return check_link_effect(policy, link->path, text, RELATION_PLANTS, refusal);
}

static int check_concealed(const struct pair *pair, void *context)
{
	const struct link_check *check = context;
	const struct policy *policy = check->policy;
	const char *path = pair->present.path;
	struct stat status;

	if (pair->type == DT_LNK)
		return check_link_removal(policy, path, check->refusal);
	if (!path_map_get(&policy->inodes.names, path) ||
	    file_stat_beneath(policy->root_fd, path, &status) < 0 || status.st_nlink == 1)
		return 0;

	const struct rule *rule = policy_judge_names(policy, &pair->present).rule;
	return rule ? refuse_by(check->refusal, rule, RELATION_WEAKENS, path) : 0;
}

int moves_check_concealment(struct policy *policy, const char *folder, struct refusal *refusal)
{
	if (!path_map_any_within(&policy->aliases.links, folder) &&
	    !path_map_any_within(&policy->inodes.names, folder))
		return 0;

	const struct subject subject = policy_subject(policy, folder, true, NULL);
	struct link_check check = { .policy = policy, .refusal = refusal };
	return path_pairs_check_contents(policy, &(struct pair){ subject, subject, DT_DIR },
					 check_concealed, &check, refusal);
}

struct carried_exemption {
	struct path_key key;
	const struct rule *why;
};

struct rename_check {
	struct policy *policy;
	const char *top; /* what is renamed */
	bool into_git_records;
	struct carried *carried;
	struct refusal *refusal;
};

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
static int check_arrival(const struct rename_check *move, const struct pair *pair,
			 const struct verdict *before)
{
	struct policy *policy = move->policy;
	struct subject to = pair->second;
	struct verdict after = policy_judge_names(policy, &to);

	if (verdict_is_by_name(&after) && pair->type == DT_REG) {
		/* A file that is exempt from a by-name rule stays exempt under another such name.
		 */
		const struct rule *why = exemptions_find(policy, &to) ?: before->exemption;

		to.path_class.lifted = why;
		after = policy_judge_names(policy, &to);
		if (!after.rule)
			return carry(move->carried, to.path, why);
	}
	return after.rule ? refuse_by(move->refusal, after.rule, RELATION_PLANTS, to.path) : 0;
}

/* A repository is recognised wherever it goes, so it takes its protection along. */
static bool moves_with_its_repository(const struct rename_check *move, const struct subject *file)
{
	const int root_fd = move->policy->root_fd;
	char directory[PATH_MAX];

	return git_directory_rule(root_fd, file->path, &file->path_class, directory) &&
	       path_below(directory, move->top) && git_directory_is_complete(root_fd, directory);
}

/* A config's relative paths mean something else once its git directory leaves its checkout. */
static bool changes_what_it_names(const struct rename_check *move, const struct subject *file,
				  const struct verdict *verdict)
{
	return verdict->rule->kind == RULE_GIT_CONFIG &&
	       !strcasestr(path_below(file->path, move->top), ".git/") &&
	       git_config_names_paths(move->policy, file->path);
}

/* A protected file goes along with its folder, which is fine while the same rule holds it. */
static int check_protected_in_folder(const struct rename_check *move, const struct pair *pair,
				     const struct verdict *before)
{
	const struct verdict after = policy_judge_names(move->policy, &pair->second);
	const struct path_class *from = &pair->present.path_class;
	const struct path_class *to = &pair->second.path_class;
	const bool could_pass_for_record = verdict_is_by_name(before) && move->into_git_records;
	const bool leaves_tree_scan = to->in_dependency && !from->in_dependency;

	const bool is_direct = before->relation <= RELATION_CHANGED;

	bool stays_protected =
		after.rule == before->rule && !could_pass_for_record &&
		(!leaves_tree_scan || rule_protection(before->rule) == PROTECTION_READ_ONLY);
	if (rule_is_gits(before->rule) && !after.rule)
		stays_protected = moves_with_its_repository(move, &pair->present);
	if (is_direct && stays_protected && !changes_what_it_names(move, &pair->present, before))
		return 0;
	return refuse_by(move->refusal, before->rule, RELATION_WEAKENS, pair->present.path);
}

static int check_pointer(const struct rename_check *move, const struct pair *pair)
{
	const struct policy *policy = move->policy;
	auto_content struct content content = { 0 };

	if (pair->type != DT_REG || !git_is_pointer_name(path_name(pair->second.path)))
		return 0;
	if (git_file_read(policy->root_fd, pair->present.path, &content) == 0 &&
	    git_pointer_may_move(policy, pair->present.path, pair->second.path, &content))
		return 0;
	return refuse_by(move->refusal, rule_of(RULE_GIT_POINTER), RELATION_PLANTS,
			 pair->second.path);
}

static int check_moved(const struct pair *pair, void *context)
{
	const struct rename_check *move = context;
	struct policy *policy = move->policy;
	struct refusal *refusal = move->refusal;
	struct subject from = pair->present;
	struct verdict before = policy_judge_names(policy, &from);
	struct stat status;

	if (verdict_is_by_name(&before) &&
	    file_stat_beneath(policy->root_fd, from.path, &status) == 0) {
		from.status = &status;
		before = policy_judge_path(policy, &from);
	}

	int r = before.rule ? check_protected_in_folder(move, pair, &before)
			    : check_arrival(move, pair, &before);
	if (r < 0)
		return r;
	if (pair->type != DT_LNK) {
		r = check_pointer(move, pair);
		return r < 0 ? r : check_size(policy, &from, &pair->second, refusal);
	}
	if (!text_equal(from.path, move->top))
		r = check_link_in_folder(policy, from.path, pair->second.path, move->top, refusal);
	if (r == 0)
		r = check_link_removal(policy, from.path, refusal);
	if (r == 0)
		r = check_link_arrival(policy, from.path, pair->second.path, refusal);
	return r;
}

static bool needs_walk(const struct policy *policy, const struct subject *folder)
{
	return folder->path_class.aliased || folder->path_class.in_hooks ||
	       folder->path_class.in_git_records || strcasestr(folder->path, ".git") ||
	       rules_reach_into(policy->rules, folder->path) || policy->outward.turns.count ||
	       path_map_any_within(&policy->aliases.links, folder->path) ||
	       path_map_any_within(&policy->aliases.targets, folder->path) ||
	       path_map_any_within(&policy->exemptions.grants, folder->path);
}

/* Most renames of a folder change nothing for what is in it, and need no walk. */
static bool changes_nothing_within(const struct policy *policy, const struct subject *from,
				   const struct subject *to)
{
	return path_class_equal(&from->path_class, &to->path_class) &&
	       to->path_class.depth >= from->path_class.depth && !needs_walk(policy, from) &&
	       !needs_walk(policy, to);
}

static int permit(struct policy *policy, const struct subject *subject, enum intent intent,
		  struct refusal *refusal)
{
	const struct verdict verdict = policy_judge(policy, subject);

	return policy_permit(policy, &verdict, intent, refusal);
}

/* Leaves the bytes that were judged in the carried content, so that just those land. */
static int check_git_config(const struct rename_check *move, const char *to)
{
	const struct policy *policy = move->policy;
	struct content *after = &move->carried->vetted;
	auto_content struct content before = { 0 };

	if (git_file_read(policy->root_fd, move->top, after) < 0)
		return refuse(move->refusal, RULE_GIT_UNREADABLE);

	const bool existed = git_file_read(policy->root_fd, to, &before) == 0;
	return git_config_check(policy, to, existed ? &before : NULL, after, move->refusal);
}

static int check_git_pointer(const struct rename_check *move, const char *to)
{
	struct content *content = &move->carried->vetted;

	if (git_file_read(move->policy->root_fd, move->top, content) < 0 ||
	    !git_pointer_accepts(move->policy, to, content))
		return refuse(move->refusal, RULE_GIT_POINTER);
	return 0;
}

static int check_replaced(const struct rename_check *move, const struct subject *to)
{
	if (!to->status)
		return 0;

	const struct subject replaced =
		policy_subject(move->policy, to->path, S_ISDIR(to->status->st_mode), to->status);
	const int r = permit(move->policy, &replaced, INTENT_CREATE, move->refusal);
	return r < 0 ? r : moves_check_removal(move->policy, &replaced, move->refusal);
}

int moves_check_rename(struct policy *policy, const struct subject *from, const struct subject *to,
		       struct carried *carried, struct refusal *refusal)
{
	struct rename_check move = { policy, from->path, to->path_class.in_git_records, carried,
				     refusal };
	struct pair top = { *from, *to, IFTODT(from->status->st_mode) };

	int r = permit(policy, from, INTENT_CHANGE, refusal);
	if (r == 0)
		r = git_directory_check_arrival(policy, to->path, refusal);
	if (r < 0)
		return r;

	const struct rule *rule = policy_judge(policy, to).rule;
	if (top.type == DT_REG && rule && rule->kind == RULE_GIT_CONFIG)
		return check_git_config(&move, to->path);
	if (top.type == DT_REG && git_is_pointer_name(path_name(to->path)))
		r = check_git_pointer(&move, to->path);

	top.second.status = NULL;
	if (r == 0)
		r = check_replaced(&move, to);
	if (r == 0)
		r = check_moved(&top, &move);
	if (r < 0 || !from->is_folder || changes_nothing_within(policy, from, to))
		return r;
	return path_pairs_check_contents(policy, &top, check_moved, &move, refusal);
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
