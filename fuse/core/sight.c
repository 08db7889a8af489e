#include "fuse/core/sight.h"

#include "shared/fs/draft.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

static bool permits(struct policy *policy, const struct subject *subject, enum intent intent)
{
	const struct verdict verdict = policy_judge(policy, subject);
	struct refusal refusal;

	return policy_permit(policy, &verdict, intent, &refusal) == 0;
}

bool sight_enters(struct policy *policy, const char *folder)
{
	const struct subject subject = policy_subject(policy, folder, true, NULL);

	return permits(policy, &subject, INTENT_READ);
}

bool sight_shows(struct policy *policy, const char *path, bool is_folder)
{
	char folder[PATH_MAX];

	if (!*path)
		return true;
	if (!is_folder && draft_is_on(path, policy_device(policy)))
		return false;
	text_copy(folder, sizeof(folder), path);
	path_pop(folder);

	const struct subject outer = policy_subject(policy, folder, true, NULL);
	const struct subject inner = { path,
				       policy_step(policy, &outer.path_class, path, is_folder),
				       is_folder, NULL };

	return permits(policy, &outer, INTENT_READ) && permits(policy, &inner, INTENT_LOOK);
}
