#include "policy/policy.h"

#include <fcntl.h>

#include "policy/exemptions.h"
#include "policy/git/layout.h"
#include "policy/git_config.h"
#include "policy/git_directory.h"
#include "policy/internal.h"
#include "shared/fs/draft.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/fs/process.h"
#include "shared/text/text.h"

#define MAX_GRANTED_PATHS 100000

struct admitted_draft {
	struct path_key key;
	struct path_class path_class;
};

int policy_new(const struct config *config, struct policy **ret_policy, struct error *error)
{
	auto_policy struct policy *policy = calloc(1, sizeof(*policy));
	if (!policy)
		return error_wrap(error, -ENOMEM, "cannot compile the policy");

	policy->config = config;
	policy->tree_scan.inotify_fd = -EBADF;
	policy->root_fd = checked(open(config->workspace_root, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	if (policy->root_fd < 0)
		return error_wrap(error, policy->root_fd, "cannot open the workspace %s",
				  config->workspace_root);

	auto_close const int probe = file_open_beneath(policy->root_fd, "", O_PATH);
	if (probe < 0)
		return error_wrap(error, probe,
				  "cannot confine paths to %s, which takes openat2 (Linux 5.6)",
				  config->workspace_root);

	struct stat root;
	if (fstat(probe, &root) < 0)
		return error_wrap(error, last_error(), "cannot open the workspace %s",
				  config->workspace_root);
	policy->device = root.st_dev;

	const int r = rules_compile(config, &policy->rules, error);
	if (r < 0)
		return r;

	*ret_policy = take_ptr(&policy);
	return 0;
}

void policy_free(struct policy *policy)
{
	tree_scan_release(&policy->tree_scan);
	aliases_release(&policy->aliases);
	inodes_release(&policy->inodes);
	exemptions_release(&policy->exemptions);
	outward_release(&policy->outward);
	path_map_clear(&policy->granted);
	path_map_clear(&policy->drafts);
	rules_free_scoped(&policy->rules);
	close_scoped(&policy->root_fd);
	free(policy->mountpoint);
	free(policy);
}

int policy_start(struct policy *policy, const struct surroundings *surroundings,
		 struct error *error)
{
	const char *root = policy->config->workspace_root;
	int r = 0;

	policy->jailed = surroundings->jailed;
	policy->shown = surroundings->shown;
	if (surroundings->mountpoint && !(policy->mountpoint = strdup(surroundings->mountpoint)))
		r = -ENOMEM;
	if (!git_layout_confirm(root, policy->companion))
		text_copy(policy->companion, PATH_MAX, surroundings->companion ?: "");
	if (process_find_program("git", root, policy->git) < 0)
		*policy->git = '\0';

	const struct capturing index = tracked_start(policy);
	if (r == 0)
		r = git_config_follow_outer(policy);
	if (r == 0)
		r = tree_scan_start(policy);

	const int listed = tracked_finish(policy, &index);
	if (listed < 0)
		r = listed;
	if (r == -E2BIG)
		return error_set(error, r,
				 "%s holds more than %d blocked files or protected links; "
				 "use a smaller workspace",
				 policy->config->workspace_root, TREE_SCAN_MAX_RECORDS);
	return r < 0 ? error_wrap(error, r, "cannot scan %s", policy->config->workspace_root) : 0;
}

int policy_refresh(struct policy *policy)
{
	return tree_scan_catch_up(policy);
}

int policy_change_fd(const struct policy *policy)
{
	return policy->tree_scan.inotify_fd;
}

void policy_observe(struct policy *policy, arrival_observer *observer, void *context)
{
	policy->tree_scan.observer = observer;
	policy->tree_scan.observer_context = context;
}

unsigned policy_moves(const struct policy *policy)
{
	return policy->tree_scan.moves;
}

unsigned policy_epoch(const struct policy *policy)
{
	return policy->epoch;
}

unsigned policy_hiding_epoch(const struct policy *policy)
{
	return policy->hiding_epoch;
}

bool policy_follows_folder(const struct policy *policy, const char *path)
{
	return !policy->tree_scan.watch_failure && path_map_get(&policy->tree_scan.folders, path);
}

unsigned policy_folders_epoch(const struct policy *policy)
{
	return policy->tree_scan.folders_epoch;
}

int policy_root_fd(const struct policy *policy)
{
	return policy->root_fd;
}

const struct config *policy_config(const struct policy *policy)
{
	return policy->config;
}

bool policy_is_jailed(const struct policy *policy)
{
	return policy->jailed;
}

dev_t policy_device(const struct policy *policy)
{
	return policy->device;
}

/* Another view's draft may be of a file that this view must neither read nor change. */
static struct path_class mind_drafts(const struct policy *policy, const char *path, bool is_folder,
				     struct path_class path_class)
{
	if (is_folder || !draft_is_on(path, policy->device))
		return path_class;

	const struct admitted_draft *draft = path_map_get(&policy->drafts, path);
	path_class.firm = rule_of(RULE_DRAFT);
	return draft ? draft->path_class : path_class;
}

struct path_class policy_path_class(const struct policy *policy, const char *path, bool is_folder)
{
	struct path_class path_class = rules_walk(policy->rules, path, is_folder);

	path_class.aliased = path_map_nearest(&policy->aliases.targets, path) != NULL;
	return mind_drafts(policy, path, is_folder, path_class);
}

struct path_class policy_step(const struct policy *policy, const struct path_class *folder,
			      const char *path, bool is_folder)
{
	struct path_class path_class = rules_step(policy->rules, folder, path, is_folder);

	path_class.aliased = path_class.aliased || path_map_get(&policy->aliases.targets, path);
	return mind_drafts(policy, path, is_folder, path_class);
}

struct subject policy_subject(const struct policy *policy, const char *path, bool is_folder,
			      const struct stat *status)
{
	return (struct subject){ path, policy_path_class(policy, path, is_folder), is_folder,
				 status };
}

int policy_protect(struct policy *policy, const char *path, enum rule_kind kind)
{
	const int r = rules_add_read_only_default(policy->rules, path, kind);

	if (r > 0) {
		policy->epoch++;
		policy->tree_scan.outdated = true;
	}
	return MIN(r, 0);
}

bool policy_may_ask(const struct policy *policy, const char *path)
{
	struct stat status;
	const bool is_folder =
		file_stat_beneath(policy->root_fd, path, &status) == 0 && S_ISDIR(status.st_mode);
	const struct path_class path_class = policy_path_class(policy, path, is_folder);

	return policy->config->ask_paths.count &&
	       (is_folder || path_class.asking || path_class.aliased);
}

int policy_grant(struct policy *policy, const char *path)
{
	if (policy->granted.count >= MAX_GRANTED_PATHS)
		return -E2BIG;
	return path_map_put(&policy->granted, path, sizeof(struct path_key)) ? 0 : -ENOMEM;
}

const struct rule *policy_own_rule(const struct policy *policy, const struct subject *subject)
{
	const struct rule *rule = path_class_rule(&subject->path_class, subject->is_folder);
	char directory[PATH_MAX];

	if (rule || subject->is_folder || path_class_is_allowed(&subject->path_class))
		return rule;
	return git_directory_rule(policy->root_fd, subject->path, &subject->path_class, directory);
}

static struct verdict weigh_names(const struct policy *policy, const struct subject *subject)
{
	struct verdict verdict = { .rule = policy_own_rule(policy, subject) };

	if (subject->path_class.aliased)
		aliases_strengthen(policy, subject, &verdict);
	return verdict;
}

struct verdict policy_judge_names(const struct policy *policy, const struct subject *subject)
{
	const struct path_class *path_class = &subject->path_class;
	struct verdict verdict = weigh_names(policy, subject);

	if (rule_protection(verdict.rule) == PROTECTION_ASK &&
	    path_map_nearest(&policy->granted, subject->path)) {
		struct subject granted = *subject;

		granted.path_class.granted = true;
		verdict = weigh_names(policy, &granted);
	}
	verdict.of_folder = subject->is_folder;
	if (!subject->is_folder && path_class->sensitive &&
	    rule_protection(verdict.rule) < PROTECTION_BLOCKED)
		verdict.exemption = path_class->lifted;
	return verdict;
}

struct verdict policy_judge_path(struct policy *policy, const struct subject *subject)
{
	const struct verdict by_names = policy_judge_names(policy, subject);
	if (!verdict_is_by_name(&by_names))
		return by_names;

	const struct rule *exemption = exemptions_find(policy, subject);
	if (!exemption && by_names.relation == RELATION_DIRECT &&
	    exemptions_is_tracked(&policy->exemptions, subject->path))
		return (struct verdict){ .rule = by_names.rule,
					 .relation = RELATION_CHANGED,
					 .other = "" };
	if (!exemption)
		return by_names;

	/* Whatever else protects the file still does. */
	struct subject lifted = *subject;
	lifted.path_class.lifted = exemption;
	struct verdict verdict = policy_judge_names(policy, &lifted);
	verdict.exemption = exemption;
	verdict.provisional = true;
	return verdict;
}

struct verdict policy_judge(struct policy *policy, const struct subject *subject)
{
	struct verdict verdict = policy_judge_path(policy, subject);

	if (subject->status && S_ISREG(subject->status->st_mode) && subject->status->st_nlink > 1 &&
	    rule_protection(verdict.rule) < PROTECTION_BLOCKED)
		inodes_strengthen(policy, subject, &verdict);
	return verdict;
}

static enum protection protection_of(const struct verdict *verdict)
{
	const enum protection protection = rule_protection(verdict->rule);

	/* Another name of a hidden file stays listed, since git may track it. */
	return verdict->relation == RELATION_HARD_LINK ? MIN(protection, PROTECTION_BLOCKED)
						       : protection;
}

/* What a rule lets through besides what its level of protection does. */
static bool is_excepted(const struct verdict *verdict, enum intent intent)
{
	switch (intent) {
	case INTENT_READ: /* only files are asked about */
		return verdict->rule->kind == RULE_ASK && verdict->of_folder;
	case INTENT_DELETE:
		return rule_is_gits(verdict->rule);
	case INTENT_CHMOD: /* which is how git init learns whether modes work */
		return verdict->rule->kind == RULE_GIT_CONFIG;
	default:
		return false;
	}
}

int policy_permit(const struct policy *policy, const struct verdict *verdict, enum intent intent,
		  struct refusal *refusal)
{
	const enum protection tolerated = intent == INTENT_LOOK	  ? PROTECTION_BLOCKED
					  : intent == INTENT_READ ? PROTECTION_READ_ONLY
								  : PROTECTION_NONE;
	const enum protection protection = protection_of(verdict);
	const bool seems_missing = protection == PROTECTION_HIDDEN && intent != INTENT_CREATE;

	if (policy->config->read_only && intent >= INTENT_CHANGE && !seems_missing)
		return refuse(refusal, RULE_READ_ONLY_MODE);
	if (protection <= tolerated || is_excepted(verdict, intent))
		return 0;

	const int code = refuse_by(refusal, verdict->rule, verdict->relation, verdict->other);
	return seems_missing ? -ENOENT : code;
}

void policy_vouch(struct policy *policy, const char *path, const struct rule *exemption,
		  const struct stat *status)
{
	if (status)
		exemptions_grant(&policy->exemptions, path, exemption, status);
	else
		exemptions_withdraw(&policy->exemptions, path);
}

int policy_admit_draft(struct policy *policy, const char *draft, const struct subject *target,
		       struct refusal *refusal)
{
	const struct verdict verdict = policy_judge(policy, target);

	/* Git's configuration may be replaced but not written: the rename judges its keys. */
	const bool is_git_config = verdict.rule && verdict.rule->kind == RULE_GIT_CONFIG;
	const int r = is_git_config ? 0 : policy_permit(policy, &verdict, INTENT_CREATE, refusal);
	if (r < 0)
		return r;

	struct admitted_draft *admitted = path_map_put(&policy->drafts, draft, sizeof(*admitted));
	if (!admitted)
		return -ENOMEM;

	admitted->path_class = (struct path_class){ .lifted = rule_of(RULE_ALLOWED_PATTERN),
						    .depth = target->path_class.depth,
						    .large = target->path_class.large };
	return 0;
}

void policy_dismiss_draft(struct policy *policy, const char *draft)
{
	struct admitted_draft *admitted = path_map_get(&policy->drafts, draft);

	if (admitted)
		path_map_remove(&policy->drafts, admitted);
}
