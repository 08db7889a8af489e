#include "policy/moves/linking.h"

#include "policy/git/directory.h"
#include "policy/git/pointer.h"
#include "policy/links.h"
#include "policy/moves.h"
#include "policy/moves/path_pairs.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"

/* Making a link plants the names that run through it; removing it takes their protection away. */
struct inspection {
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
	const struct inspection *inspection = context;
	const struct rule *own = policy_own_rule(inspection->policy, &pair->present);
	const struct rule *linked =
		aliases_rule(inspection->policy, inspection->alias, &pair->present);
	const bool plants = inspection->relation == RELATION_PLANTS;

	/* What git can no longer reach, it no longer runs. */
	if (rule_protection(linked) <= rule_protection(own) || (!plants && rule_is_gits(linked)))
		return 0;
	return refuse_by(inspection->refusal, linked, inspection->relation,
			 plants ? pair->second.path : pair->present.path);
}

static int check_alias(struct inspection *inspection, struct alias alias)
{
	const struct policy *policy = inspection->policy;
	struct stat status;

	/* A target that is missing now may come later, as a file or a folder. */
	const bool is_folder = file_stat_beneath(policy->root_fd, alias.target, &status) == 0 &&
			       S_ISDIR(status.st_mode);
	const struct pair top = {
		policy_subject(policy, alias.target, is_folder, NULL),
		policy_subject(policy, alias.link, is_folder, NULL),
		is_folder ? DT_DIR : DT_REG,
	};

	inspection->alias = alias;
	return check_linked(&top, inspection)
		       ?: path_pairs_check_contents(policy, &top, check_linked, inspection,
						    inspection->refusal);
}

/* Checks what the link with this record's path reaches while the inspected link is there. */
static void check_reach(void *record, void *context)
{
	const char *link = ((const struct path_key *)record)->path;
	struct inspection *inspection = context;
	struct destination destination = { .supposed_link = inspection->link,
					   .supposed_text = inspection->text };

	/* To go along a link's path is to follow one at the root whose text that is. */
	if (inspection->result == 0 &&
	    links_resolve(inspection->policy, "link", link, &destination) == 0 &&
	    destination.inside)
		inspection->result =
			check_alias(inspection, (struct alias){ link, destination.inside });
}

static int check_link_effect(const struct policy *policy, const char *link, const char *text,
			     enum relation relation, struct refusal *refusal)
{
	auto_path_map struct path_map affected = { 0 };
	struct inspection inspection = { .policy = policy,
					 .link = link,
					 .text = text,
					 .relation = relation,
					 .refusal = refusal };

	inspection.result = aliases_find_through(&policy->aliases, link, &affected);
	if (aliases_would_matter(policy, link))
		check_reach(&(struct path_key){ link }, &inspection);
	path_map_each(&affected, check_reach, &inspection);
	return inspection.result;
}

int linking_check_removal(const struct policy *policy, const char *link, struct refusal *refusal)
{
	char text[PATH_MAX];

	return file_read_link(policy->root_fd, link, text)
		       ?: check_link_effect(policy, link, text, RELATION_WEAKENS, refusal);
}

int linking_check_passenger(const struct policy *policy, const char *from, const char *to,
			    const char *folder, struct refusal *refusal)
{
	struct inspection inspection = { .policy = policy,
					 .relation = RELATION_PLANTS,
					 .refusal = refusal };
	struct destination destination = { 0 };

	if (path_map_any_within(&policy->aliases.targets, to))
		return refuse(refusal, RULE_LINK_WAY);
	if (!aliases_would_matter(policy, to) ||
	    links_resolve(policy, "link", from, &destination) < 0 || !destination.inside ||
	    !path_below(destination.inside, folder))
		return 0;
	return check_alias(&inspection, (struct alias){ to, destination.inside });
}

/* A link in a pointer's place would lead git anywhere, with no write to judge. */
static int check_not_pointer(const struct policy *policy, const char *path, struct refusal *refusal)
{
	if (!git_is_pointer_name(path_name(path)) || git_pointer_accepts(policy, path, NULL))
		return 0;
	return refuse(refusal, RULE_GIT_POINTER);
}

int linking_check_arrival(struct policy *policy, const char *from, const char *to,
			  struct refusal *refusal)
{
	char text[PATH_MAX];

	int r = check_not_pointer(policy, to, refusal)
			?: file_read_link(policy->root_fd, from, text);
	if (r == 0)
		r = outward_check(policy, from, to, text, refusal);
	if (r < 0)
		return r;
	return check_link_effect(policy, to, text, RELATION_PLANTS, refusal);
}

int linking_check_size(const struct policy *policy, const struct subject *from,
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
	return linking_check_removal(policy, subject->path, refusal);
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
		return linking_check_arrival(policy, from->path, to->path, refusal);
	return linking_check_size(policy, from, to, refusal) < 0 ? -EXDEV : 0;
}

int moves_check_symlink(struct policy *policy, const struct subject *link, const char *text,
			struct refusal *refusal)
{
	/* Exemptions rest on content, which a link does not have. */
	const struct verdict verdict = policy_judge_names(policy, link);

	int r = policy_permit(policy, &verdict, INTENT_CREATE, refusal)
			?: check_not_pointer(policy, link->path, refusal);
	if (r == 0)
		r = outward_check(policy, NULL, link->path, text, refusal);
	if (r < 0)
		return r;
	return check_link_effect(policy, link->path, text, RELATION_PLANTS, refusal);
}

static int check_concealed(const struct pair *pair, void *context)
{
	const struct inspection *inspection = context;
	const struct policy *policy = inspection->policy;
	const char *path = pair->present.path;
	struct stat status;

	if (pair->type == DT_LNK)
		return linking_check_removal(policy, path, inspection->refusal);
	if (!path_map_get(&policy->inodes.names, path) ||
	    file_stat_beneath(policy->root_fd, path, &status) < 0 || status.st_nlink == 1)
		return 0;

	const struct rule *rule = policy_judge_names(policy, &pair->present).rule;
	return rule ? refuse_by(inspection->refusal, rule, RELATION_WEAKENS, path) : 0;
}

int moves_check_concealment(struct policy *policy, const char *folder, struct refusal *refusal)
{
	if (!path_map_any_within(&policy->aliases.links, folder) &&
	    !path_map_any_within(&policy->inodes.names, folder))
		return 0;

	const struct subject subject = policy_subject(policy, folder, true, NULL);
	struct inspection inspection = { .policy = policy, .refusal = refusal };
	return path_pairs_check_contents(policy, &(struct pair){ subject, subject, DT_DIR },
					 check_concealed, &inspection, refusal);
}
