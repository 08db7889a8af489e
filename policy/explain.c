#include "policy/explain.h"

#include <fcntl.h>

#include "policy/internal.h"
#include "policy/links.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* Where a path ends up, and the verdict there. */
struct path_explanation {
	struct destination destination;
	struct refusal on_the_way; /* of a link that leads out */
	bool exists;
	struct stat status;
	struct subject subject;
	struct verdict verdict;
};

static void examine(struct policy *policy, const char *path, struct path_explanation *finding)
{
	const char *inside = path;
	char text[PATH_MAX];

	/* To go along PATH is to follow a link at the root whose text it is. */
	if (links_resolve(policy, "link", path_or_dot(path), &finding->destination) == 0)
		inside = finding->destination.inside ?: path;
	text_copy(text, sizeof(text), path_or_dot(path));
	links_present(policy, "link", text, &finding->on_the_way);

	finding->exists = !policy_path_class(policy, inside, false).in_own_state &&
			  file_stat_beneath(policy->root_fd, inside, &finding->status) == 0;
	finding->subject =
		policy_subject(policy, inside, finding->exists && S_ISDIR(finding->status.st_mode),
			       finding->exists ? &finding->status : NULL);
	finding->verdict = policy_judge(policy, &finding->subject);
}

static int permit(const struct policy *policy, const struct path_explanation *finding,
		  enum intent intent, struct refusal *refusal)
{
	const int r = policy_permit(policy, &finding->verdict, intent, refusal);

	if (r == 0 && intent != INTENT_LOOK && finding->on_the_way.rule)
		return refuse(refusal, finding->on_the_way.rule->kind);
	return r;
}

int explain_check(struct policy *policy, const char *path, bool changing, struct refusal *refusal)
{
	struct path_explanation finding = { 0 };

	examine(policy, path, &finding);
	return permit(policy, &finding, changing ? INTENT_CREATE : INTENT_READ, refusal);
}

static bool add_refusal(const struct policy *policy, cJSON *object, const char *key,
			const struct refusal *refusal)
{
	struct denial denial;

	refusal_describe(refusal, policy->config, &denial);
	return denial_to_json(object, key, &denial);
}

/* The owner's permissions refuse too, with the same errno as policy. */
static bool add_permissions(const struct policy *policy, const struct path_explanation *finding,
			    int mode, cJSON *answer)
{
	const struct denial denial = {
		.code = "PERMISSION_DENIED",
		.rule = "file-permissions",
		.source = "the filesystem",
		.reason = "wardfs allows it, but the permissions of the file or its folder do not",
		.remedy = "change them with chmod or chown",
	};
	char path[PATH_MAX];

	strcpy(path, finding->subject.path);
	if (!finding->exists && mode == W_OK)
		path_pop(path);

	const bool allowed =
		faccessat(policy->root_fd, path_or_dot(path), mode, 0) == 0 || errno != EACCES;
	return cJSON_AddBoolToObject(answer, "allowed", allowed) &&
	       (allowed || denial_to_json(answer, "denial", &denial));
}

static bool add_answers(const struct policy *policy, const struct path_explanation *finding,
			cJSON *object)
{
	static const struct {
		const char *key;
		enum intent intent;
		int mode;
	} questions[] = {
		{ "list", INTENT_LOOK, F_OK },
		{ "read", INTENT_READ, R_OK },
		{ "write", INTENT_CREATE, W_OK },
	};

	for (size_t i = 0; i < COUNT_OF(questions); i++) {
		cJSON *answer = cJSON_AddObjectToObject(object, questions[i].key);
		struct refusal refusal;
		const bool added =
			permit(policy, finding, questions[i].intent, &refusal) == 0
				? add_permissions(policy, finding, questions[i].mode, answer)
				: cJSON_AddFalseToObject(answer, "allowed") &&
					  add_refusal(policy, answer, "denial", &refusal);
		if (!added)
			return false;
	}
	return true;
}

static bool add_notes(const struct policy *policy, const char *path,
		      const struct path_explanation *finding, cJSON *object)
{
	const struct subject *subject = &finding->subject;
	const struct refusal exemption = { .rule = finding->verdict.exemption };
	const char *target = finding->destination.inside ? path_or_dot(subject->path)
							 : finding->destination.path;

	/* An agent in a jail may ask, and is not to learn where hidden or outside links lead. */
	const bool is_private =
		policy->jailed && (!finding->destination.inside ||
				   rule_protection(finding->verdict.rule) == PROTECTION_HIDDEN);

	if (!is_private && *target && !text_equal(target, path_or_dot(path)) &&
	    !json_add_escaped(object, "leadsTo", target))
		return false;
	if (exemption.rule && !add_refusal(policy, object, "exemption", &exemption))
		return false;
	return subject->is_folder || subject->path_class.large ||
	       cJSON_AddNumberToObject(object, "maxFileSize",
				       (double)policy->config->max_file_bytes);
}

cJSON *explain_path(struct policy *policy, const char *path)
{
	auto_json cJSON *object = cJSON_CreateObject();
	struct path_explanation finding = { 0 };

	examine(policy, path, &finding);
	if (!json_add_escaped(object, "path", path_or_dot(path)) ||
	    !json_add_escaped(object, "workspace", policy->config->workspace_root) ||
	    !add_answers(policy, &finding, object) || !add_notes(policy, path, &finding, object))
		return NULL;
	return take_ptr(&object);
}
