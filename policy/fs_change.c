/*
 * Whether a change to the tree is allowed, for the guard's handlers and for those who only plan
 * one.
 */
#include "policy/fs_change.h"

#include "policy/git_directory.h"
#include "policy/moves.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"

#define SEARCHABLE (S_IRUSR | S_IXUSR)

static int permit(struct policy *policy, const struct subject *subject, enum intent intent,
		  struct refusal *refusal)
{
	const struct verdict verdict = policy_judge(policy, subject);

	return policy_permit(policy, &verdict, intent, refusal);
}

bool fs_change_is_permitted(struct policy *policy, const struct subject *subject,
			    enum intent intent)
{
	struct refusal unrecorded;

	return permit(policy, subject, intent, &unrecorded) == 0;
}

bool fs_change_stat(const struct policy *policy, const char *path, struct stat *ret_status)
{
	return !policy_path_class(policy, path, false).in_own_state &&
	       file_stat_beneath(policy_root_fd(policy), path, ret_status) == 0;
}

/* With the status of what is at PATH now, if anything. */
static struct subject look_up(struct policy *policy, const char *path, bool is_folder,
			      struct stat *status)
{
	return policy_subject(policy, path, is_folder,
			      fs_change_stat(policy, path, status) ? status : NULL);
}

int fs_change_check_effects(struct policy *policy, const struct fs_change *change,
			    const struct fs_change_subjects *subjects, struct refusal *refusal)
{
	switch (change->kind) {
	case STEP_CREATE: {
		const int r = git_directory_check_arrival(policy, change->path, refusal);
		if (r < 0 || !change->path2)
			return r;
		return moves_check_symlink(policy, subjects->at, change->path2, refusal);
	}
	case STEP_CHANGE:
		if (!subjects->at->is_folder || (change->mode & SEARCHABLE) == SEARCHABLE)
			return 0;
		return moves_check_concealment(policy, change->path, refusal);
	case STEP_REMOVE:
		return moves_check_removal(policy, subjects->at, refusal);
	case STEP_LINK:
		return moves_check_hard_link(policy, subjects->at, subjects->to, refusal);
	default:
		return moves_check_rename(policy, subjects->at, subjects->to, subjects->carried,
					  refusal);
	}
}

/* A creation, a removal, or a change to the file itself. */
static int check_one_name(struct policy *policy, const struct fs_change *change,
			  const struct subject *subject, enum intent intent,
			  struct refusal *refusal)
{
	int r = permit(policy, subject, intent, refusal);
	if (r < 0)
		return r;

	r = fs_change_check_effects(policy, change, &(struct fs_change_subjects){ .at = subject },
				    refusal);
	if (r < 0 || intent == INTENT_DELETE || change->path2)
		return r;

	/* A git pointer is judged by its content, which only a request has at hand. */
	if (S_ISREG(change->mode) && git_is_pointer_name(path_name(change->path)))
		return refuse(refusal, RULE_GIT_POINTER);
	return 0;
}

/* A rename or a hard link. */
static int check_two_names(struct policy *policy, const struct fs_change *change,
			   const struct subject *from, struct refusal *refusal)
{
	scoped(carried_release) struct carried carried = { 0 };
	struct stat status;
	const struct subject to = look_up(policy, change->path2, from->is_folder, &status);
	const struct fs_change_subjects subjects = { from, &to, &carried };

	const int r = fs_change_check_effects(policy, change, &subjects, refusal);
	if (r < 0)
		return r;

	/* Only a request can swap in the copy that was vetted. */
	return carried.vetted.bytes ? refuse(refusal, RULE_GIT_CONFIG) : 0;
}

int fs_change_check(struct policy *policy, const struct fs_change *change, struct refusal *refusal)
{
	struct stat status;

	if (change->kind == STEP_CREATE) {
		const struct subject created =
			look_up(policy, change->path, S_ISDIR(change->mode), &status);
		return check_one_name(policy, change, &created, INTENT_CREATE, refusal);
	}

	const struct subject subject = policy_subject(
		policy, change->path, S_ISDIR(change->status->st_mode), change->status);
	if (change->kind == STEP_CHANGE)
		return check_one_name(policy, change, &subject, INTENT_CHANGE, refusal);
	if (change->kind == STEP_REMOVE)
		return check_one_name(policy, change, &subject, INTENT_DELETE, refusal);
	return check_two_names(policy, change, &subject, refusal);
}

bool fs_change_may_roll_back(struct policy *policy, const struct fs_change *change)
{
	struct refusal refusal = { 0 };

	if (policy_refresh(policy) < 0)
		return false;
	if (fs_change_check(policy, change, &refusal) == 0)
		return true;

	/* The file met these two rules before the batch too. */
	return change->kind == STEP_CREATE && refusal.rule &&
	       (refusal.rule->kind == RULE_BY_NAME || refusal.rule->kind == RULE_LINK_ESCAPE);
}

bool fs_change_may_read(struct policy *policy, const char *path)
{
	struct stat status = { 0 };
	struct subject subject = look_up(policy, path, false, &status);

	if (subject.status && S_ISDIR(status.st_mode))
		subject = policy_subject(policy, path, true, &status);
	return fs_change_is_permitted(policy, &subject, INTENT_READ);
}
