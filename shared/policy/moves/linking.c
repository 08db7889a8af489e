#include "shared/policy/moves/linking.h"

#include "shared/base/file.h"
#include "shared/base/path.h"
#include "shared/policy/git_directory.h"
#include "shared/policy/git_pointer.h"
#include "shared/policy/links.h"
#include "shared/policy/moves.h"
#include "shared/policy/moves/twins.h"

struct inspection {
	const struct policy *policy;
	enum bearing bearing;
	struct refusal *refusal;
};

/* Refuses when the name through a link is better protected than the file's own. */
static int check_linked(const struct pair *pair, void *context)
{
	const struct inspection *inspection = context;
	const struct policy *policy = inspection->policy;
	const struct rule *own = policy_own_rule(policy, &pair->present);
	const struct rule *linked = aliases_rule(policy, pair->second.path, &pair->present);
	const bool plants = inspection->bearing == BEARING_PLANTS;

	/* What git can no longer reach, it no longer runs. */
	if (rule_protection(linked) <= rule_protection(own) || (!plants && rule_is_gits(linked)))
		return 0;
	return refuse_by(inspection->refusal, linked, inspection->bearing,
			 plants ? pair->second.path : pair->present.path);
}

/* Making a link plants the names that run through it; removing it takes their protection away. */
static int check_link_effect(const struct policy *policy, const char *link, const char *text,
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
	struct inspection inspection = { policy, bearing, refusal };
	return check_linked(&top, &inspection)
		       ?: twins_check_contents(policy, &top, check_linked, &inspection, refusal);
}

int linking_check_removal(const struct policy *policy, const char *link, struct refusal *refusal)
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

int linking_check_arrival(const struct policy *policy, const char *from, const char *to,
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

int linking_check_size(const struct policy *policy, const struct subject *from,
		       const struct subject *to, struct refusal *refusal)
{
	struct stat status;

	if (from->is_folder || !from->standing.large || to->standing.large ||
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
		return linking_check_arrival(policy, from->path, to->path, refusal);
	return linking_check_size(policy, from, to, refusal) < 0 ? -EXDEV : 0;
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
	return rule ? refuse_by(inspection->refusal, rule, BEARING_WEAKENS, path) : 0;
}

int moves_check_concealment(struct policy *policy, const char *folder, struct refusal *refusal)
{
	if (!path_map_any_within(&policy->aliases.links, folder) &&
	    !path_map_any_within(&policy->inodes.names, folder))
		return 0;

	const struct subject subject = policy_subject(policy, folder, true, NULL);
	struct inspection inspection = { policy, BEARING_WEAKENS, refusal };
	return twins_check_contents(policy, &(struct pair){ subject, subject, DT_DIR },
				    check_concealed, &inspection, refusal);
}
