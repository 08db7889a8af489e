#include "fuse/watch/sight.h"

#include "shared/base/path.h"
#include "shared/base/text.h"

static bool permits(struct policy *policy, const char *path, bool is_folder, enum intent intent)
{
	const struct subject subject = policy_subject(policy, path, is_folder, NULL);
	const struct verdict verdict = policy_judge(policy, &subject);
	struct refusal refusal;

	return policy_permit(policy, &verdict, intent, &refusal) == 0;
}

bool sight_enters(struct policy *policy, const char *folder)
{
	return permits(policy, folder, true, INTENT_READ);
}

bool sight_shows(struct policy *policy, const char *path, bool is_folder)
{
	char folder[PATH_MAX];

	text_copy(folder, sizeof(folder), path);
	path_pop(folder);
	return sight_enters(policy, folder) && permits(policy, path, is_folder, INTENT_LOOK);
}
