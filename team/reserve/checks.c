/* Which reservation, if any, stands in the way of a change. */
#include "policy/fs_change.h"
#include "policy/links.h"
#include "policy/moves/twins.h"
#include "shared/fs/draft.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"
#include "team/reserve/internal.h"
#include "team/reserve/sight.h"

/* A search ends with this as soon as it has found one. */
#define FOUND (-EKEYREJECTED)

struct search {
	struct fence *fence;
	struct refusal *refusal;
	const struct reservation *found;
	int code; /* to refuse with, if not the rule's */
};

/* With IS_WAY, also if the name is a folder or link on the way to what is reserved. */
static int search_name(struct search *search, const char *path, bool is_way)
{
	struct trail trail;

	trail_prepare(&trail, path);
	search->found = fence_find(search->fence, &trail);
	for (size_t i = 0; !search->found && is_way && i < search->fence->claims.count; i++)
		if (fence_is_foreign(search->fence, i) &&
		    claim_rests_on(&search->fence->claims.items[i], &trail))
			search->found = &search->fence->table.live.items[i];
	return search->found ? FOUND : 0;
}

/* A draft stands for its target, which is checked when it is announced and when it is replaced. */
static int search_entry(struct search *search, const char *path, mode_t type, bool is_way)
{
	if (!S_ISDIR(type) && draft_is_on(path, policy_device(search->fence->policy)))
		return 0;
	return search_name(search, path, is_way);
}

static int search_file(struct search *search, const struct stat *status)
{
	return files_find(search->fence, status, &search->found) ?: (search->found ? FOUND : 0);
}

static int search_change(struct search *search, const struct deed *deed)
{
	const struct stat *status = deed->status;

	const int r = search_entry(search, deed->path, status->st_mode, false);
	return r == 0 && !S_ISDIR(status->st_mode) && status->st_nlink > 1
		       ? search_file(search, status)
		       : r;
}

static int search_pair(const struct pair *pair, void *search)
{
	return search_name(search, pair->present.path, false)
		       ?: search_name(search, pair->second.path, pair->type == DT_LNK);
}

static bool is_led_through(const struct fence *fence, const char *folder)
{
	struct trail trail;

	trail_prepare(&trail, folder);
	for (size_t i = 0; i < fence->claims.count; i++)
		if (fence_is_foreign(fence, i) &&
		    claim_leads_through(&fence->claims.items[i], &trail))
			return true;
	return false;
}

static int search_move(struct search *search, const struct deed *deed)
{
	const struct policy *policy = search->fence->policy;
	const mode_t type = deed->status->st_mode;

	const int r = search_entry(search, deed->path, type, !S_ISREG(type))
			      ?: search_entry(search, deed->path2, type, !S_ISDIR(type));
	if (r < 0 || !S_ISDIR(type) ||
	    !(is_led_through(search->fence, deed->path) ||
	      is_led_through(search->fence, deed->path2)))
		return r;

	const struct pair top = { policy_subject(policy, deed->path, true, NULL),
				  policy_subject(policy, deed->path2, true, NULL), DT_DIR };
	return twins_check_contents(policy, &top, search_pair, search, search->refusal);
}

static int search_link(struct search *search, const struct deed *deed)
{
	const int r = search_name(search, deed->path2, S_ISLNK(deed->status->st_mode));
	if (r < 0)
		return r;

	/* A copy would be allowed, and on this error installers make one. */
	search->code = -EXDEV;
	return search_change(search, deed);
}

static int search_deed(struct search *search, const void *subject)
{
	const struct deed *deed = subject;

	switch (deed->kind) {
	case STEP_CREATE:
		return search_entry(search, deed->path, deed->mode, S_ISLNK(deed->mode));
	case STEP_CHANGE:
		return search_change(search, deed);
	case STEP_REMOVE:
		return search_entry(search, deed->path, deed->status->st_mode,
				    S_ISLNK(deed->status->st_mode));
	case STEP_LINK:
		return search_link(search, deed);
	default:
		return search_move(search, deed);
	}
}

static int refuse_found(const struct search *search)
{
	const struct reservation *found = search->found;
	const bool tells_why = *found->reason && !sight_is_veiled(search->fence->policy, found);
	char holder[sizeof(search->refusal->other)];

	snprintf(holder, sizeof(holder), "%s until %s%s%s", found->agent,
		 clock_format(timespec_from_ns(found->expires_ns)).text, tells_why ? ": " : "",
		 tells_why ? found->reason : "");

	search->fence->refusing_generation = found->generation;
	const int r = refuse_by(search->refusal, rule_of(RULE_RESERVED), BEARING_HOLDER, holder);
	return search->code ?: r;
}

/* Nobody announces a holder's death, so that is looked into only when it makes a difference. */
static int check(struct fence *fence, int (*run)(struct search *search, const void *subject),
		 const void *subject, struct refusal *refusal)
{
	for (; fence_is_up(fence); fence->is_loaded = false) {
		struct search search = { .fence = fence, .refusal = refusal };

		const int r = fence->failure ? -EIO : run(&search, subject);
		if (r != FOUND)
			return r;
		if (board_is_alive(&fence->board, search.found->witness))
			return refuse_found(&search);
	}
	return 0;
}

int fence_check(struct fence *fence, const struct deed *deed, struct refusal *refusal)
{
	return check(fence, search_deed, deed, refusal);
}

static int search_status(struct search *search, const void *status)
{
	return search_file(search, status);
}

int fence_check_file(struct fence *fence, const struct stat *status, struct refusal *refusal)
{
	return check(fence, search_status, status, refusal);
}

int fence_check_path(struct fence *fence, const char *path, struct refusal *refusal)
{
	struct destination destination = { 0 };
	struct deed deed = { .kind = STEP_CREATE, .path = path, .mode = S_IFREG };
	struct stat status;

	if (!fence_is_up(fence))
		return 0;
	if (links_resolve(fence->policy, "link", path_or_dot(path), &destination) == 0)
		deed.path = destination.inside ?: path;
	if (deed_look(fence->policy, deed.path, &status))
		deed = (struct deed){ .kind = STEP_CHANGE, .path = deed.path, .status = &status };
	return fence_check(fence, &deed, refusal);
}

bool fence_explain(struct fence *fence, const char *path, cJSON *explanation)
{
	cJSON *answer = cJSON_GetObjectItemCaseSensitive(explanation, "write");
	struct refusal refusal = { 0 };
	struct denial denial;

	if (!answer || json_member(answer, "denial") ||
	    fence_check_path(fence, path, &refusal) == 0 || !refusal.rule)
		return answer != NULL;

	refusal_describe(&refusal, policy_config(fence->policy), &denial);
	cJSON_DeleteItemFromObjectCaseSensitive(answer, "allowed");
	return cJSON_AddFalseToObject(answer, "allowed") &&
	       denial_to_json(answer, "denial", &denial);
}
