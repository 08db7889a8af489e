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

/* A git pointer is judged by its content, which is not at hand. */
static int check_content(const struct fs_change *fs_change, struct refusal *refusal)
{
	return S_ISREG(fs_change->mode) && git_is_pointer_name(path_name(fs_change->path))
		       ? refuse(refusal, RULE_GIT_POINTER)
		       : 0;
}

static int check_creation(struct policy *policy, const struct fs_change *fs_change,
			  struct refusal *refusal)
{
	struct stat status;
	const struct subject subject =
		look_up(policy, fs_change->path, S_ISDIR(fs_change->mode), &status);

	const int r = permit(policy, &subject, INTENT_CREATE, refusal)
			      ?: git_directory_check_arrival(policy, fs_change->path, refusal);
	if (r == 0 && fs_change->path2)
		return moves_check_symlink(policy, &subject, fs_change->path2, refusal);
	return r ?: check_content(fs_change, refusal);
}

static int check_change(struct policy *policy, const struct subject *subject,
			const struct fs_change *fs_change, struct refusal *refusal)
{
	const int r = permit(policy, subject, INTENT_CHANGE, refusal);

	if (r == 0 && subject->is_folder && (fs_change->mode & SEARCHABLE) != SEARCHABLE)
		return moves_check_concealment(policy, fs_change->path, refusal);
	return r ?: check_content(fs_change, refusal);
}

static int check_naming(struct policy *policy, const struct subject *from,
			const struct fs_change *fs_change, struct refusal *refusal)
{
	scoped(carried_release) struct carried carried = { 0 };
	struct stat status;
	const struct subject to = look_up(policy, fs_change->path2, from->is_folder, &status);

	if (fs_change->kind == STEP_LINK)
		return moves_check_hard_link(policy, from, &to, refusal);

	/* Only a request swaps in the copy that was vetted. */
	const int r = moves_check_rename(policy, from, &to, &carried, refusal);
	return r == 0 && carried.vetted.bytes ? refuse(refusal, RULE_GIT_CONFIG) : r;
}

int fs_change_check(struct policy *policy, const struct fs_change *fs_change,
		    struct refusal *refusal)
{
	if (fs_change->kind == STEP_CREATE)
		return check_creation(policy, fs_change, refusal);

	const struct subject subject = policy_subject(
		policy, fs_change->path, S_ISDIR(fs_change->status->st_mode), fs_change->status);
	if (fs_change->kind == STEP_CHANGE)
		return check_change(policy, &subject, fs_change, refusal);
	if (fs_change->kind == STEP_REMOVE)
		return permit(policy, &subject, INTENT_DELETE, refusal)
			       ?: moves_check_removal(policy, &subject, refusal);
	return check_naming(policy, &subject, fs_change, refusal);
}

bool fs_change_may_roll_back(struct policy *policy, const struct fs_change *fs_change)
{
	struct refusal refusal = { 0 };

	if ((policy_refresh(policy) ?: fs_change_check(policy, fs_change, &refusal)) == 0)
		return true;

	/* These two held of the file before the batch too. */
	return fs_change->kind == STEP_CREATE && refusal.rule &&
	       (refusal.rule->kind == RULE_BY_NAME || refusal.rule->kind == RULE_LINK_ESCAPE);
}

bool fs_change_may_read(struct policy *policy, const char *path)
{
	struct refusal unrecorded;
	struct stat status = { 0 };
	struct subject subject = look_up(policy, path, false, &status);

	if (subject.status && S_ISDIR(status.st_mode))
		subject = policy_subject(policy, path, true, &status);
	return permit(policy, &subject, INTENT_READ, &unrecorded) == 0;
}
