/* Which reservation, if any, stands in the way of a change. */
#include "policy/fs_change.h"
#include "policy/links.h"
#include "policy/path_pairs.h"
#include "shared/fs/draft.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"
#include "team/reserve/internal.h"
#include "team/reserve/sight.h"

/* A search ends with this as soon as it has found one. */
#define FOUND (-EKEYREJECTED)

struct search {
	struct enforcer *enforcer;
	struct refusal *refusal;
	const struct reservation *found;
	int code; /* to refuse with, if not the rule's */
};

/* With IS_WAY, also if the name is a folder or link on the way to what is reserved. */
static int search_name(struct search *search, const char *path, bool is_way)
{
	struct trail trail;

	trail_prepare(&trail, path);
	search->found = enforcer_find(search->enforcer, &trail);
	for (size_t i = 0; !search->found && is_way && i < search->enforcer->claims.count; i++)
		if (enforcer_is_foreign(search->enforcer, i) &&
		    claim_rests_on(&search->enforcer->claims.items[i], &trail))
			search->found = &search->enforcer->table.live.items[i];
	return search->found ? FOUND : 0;
}

/* A draft stands for its target, which is checked when it is announced and when it is replaced. */
static int search_entry(struct search *search, const char *path, mode_t type, bool is_way)
{
	if (!S_ISDIR(type) && draft_is_on(path, policy_device(search->enforcer->policy)))
		return 0;
	return search_name(search, path, is_way);
}

static int search_file(struct search *search, const struct stat *status)
{
	return files_find(search->enforcer, status, &search->found) ?: (search->found ? FOUND : 0);
}

static int search_change(struct search *search, const struct fs_change *fs_change)
{
	const struct stat *status = fs_change->status;

	const int r = search_entry(search, fs_change->path, status->st_mode, false);
	return r == 0 && !S_ISDIR(status->st_mode) && status->st_nlink > 1
		       ? search_file(search, status)
		       : r;
}

static int search_pair(const struct pair *pair, void *search)
{
	return search_name(search, pair->present.path, false)
		       ?: search_name(search, pair->second.path, pair->type == DT_LNK);
}

static bool is_led_through(const struct enforcer *enforcer, const char *folder)
{
	struct trail trail;

	trail_prepare(&trail, folder);
	for (size_t i = 0; i < enforcer->claims.count; i++)
		if (enforcer_is_foreign(enforcer, i) &&
		    claim_leads_through(&enforcer->claims.items[i], &trail))
			return true;
	return false;
}

static int search_move(struct search *search, const struct fs_change *fs_change)
{
	const struct policy *policy = search->enforcer->policy;
	const mode_t type = fs_change->status->st_mode;

	const int r = search_entry(search, fs_change->path, type, !S_ISREG(type))
			      ?: search_entry(search, fs_change->path2, type, !S_ISDIR(type));
	if (r < 0 || !S_ISDIR(type) ||
	    !(is_led_through(search->enforcer, fs_change->path) ||
	      is_led_through(search->enforcer, fs_change->path2)))
		return r;

	const struct pair top = { policy_subject(policy, fs_change->path, true, NULL),
				  policy_subject(policy, fs_change->path2, true, NULL), DT_DIR };
	return path_pairs_check_contents(policy, &top, search_pair, search, search->refusal);
}

static int search_link(struct search *search, const struct fs_change *fs_change)
{
	const int r = search_name(search, fs_change->path2, S_ISLNK(fs_change->status->st_mode));
	if (r < 0)
		return r;

	/* A copy would be allowed, and on this error installers make one. */
	search->code = -EXDEV;
	return search_change(search, fs_change);
}

static int search_fs_change(struct search *search, const void *subject)
{
	const struct fs_change *fs_change = subject;

	switch (fs_change->kind) {
	case STEP_CREATE:
		return search_entry(search, fs_change->path, fs_change->mode,
				    S_ISLNK(fs_change->mode));
	case STEP_CHANGE:
		return search_change(search, fs_change);
	case STEP_REMOVE:
		return search_entry(search, fs_change->path, fs_change->status->st_mode,
				    S_ISLNK(fs_change->status->st_mode));
	case STEP_LINK:
		return search_link(search, fs_change);
	default:
		return search_move(search, fs_change);
	}
}

static int refuse_found(const struct search *search)
{
	const struct reservation *found = search->found;
	const bool tells_why = *found->reason && !sight_is_veiled(search->enforcer->policy, found);
	char holder[sizeof(search->refusal->other)];

	snprintf(holder, sizeof(holder), "%s until %s%s%s", found->agent,
		 clock_format(timespec_from_ns(found->expires_ns)).text, tells_why ? ": " : "",
		 tells_why ? found->reason : "");

	search->enforcer->refusing_generation = found->generation;
	const int r = refuse_by(search->refusal, rule_of(RULE_RESERVED), RELATION_HOLDER, holder);
	return search->code ?: r;
}

/* Nobody announces a holder's death, so that is looked into only when it makes a difference. */
static int check(struct enforcer *enforcer, int (*run)(struct search *search, const void *subject),
		 const void *subject, struct refusal *refusal)
{
	for (; enforcer_is_active(enforcer); enforcer->is_loaded = false) {
		struct search search = { .enforcer = enforcer, .refusal = refusal };

		const int r = enforcer->failure ? -EIO : run(&search, subject);
		if (r != FOUND)
			return r;
		if (reservation_store_is_alive(&enforcer->reservation_store, search.found->witness))
			return refuse_found(&search);
	}
	return 0;
}

int enforcer_check(struct enforcer *enforcer, const struct fs_change *fs_change,
		   struct refusal *refusal)
{
	return check(enforcer, search_fs_change, fs_change, refusal);
}

static int search_status(struct search *search, const void *status)
{
	return search_file(search, status);
}

int enforcer_check_file(struct enforcer *enforcer, const struct stat *status,
			struct refusal *refusal)
{
	return check(enforcer, search_status, status, refusal);
}

int enforcer_check_path(struct enforcer *enforcer, const char *path, struct refusal *refusal)
{
	struct destination destination = { 0 };
	struct fs_change fs_change = { .kind = STEP_CREATE, .path = path, .mode = S_IFREG };
	struct stat status;

	if (!enforcer_is_active(enforcer))
		return 0;
	if (links_resolve(enforcer->policy, "link", path_or_dot(path), &destination) == 0)
		fs_change.path = destination.inside ?: path;
	if (fs_change_stat(enforcer->policy, fs_change.path, &status))
		fs_change = (struct fs_change){ .kind = STEP_CHANGE,
						.path = fs_change.path,
						.status = &status };
	return enforcer_check(enforcer, &fs_change, refusal);
}

bool enforcer_explain(struct enforcer *enforcer, const char *path, cJSON *explanation)
{
	cJSON *answer = cJSON_GetObjectItemCaseSensitive(explanation, "write");
	struct refusal refusal = { 0 };
	struct denial denial;

	if (!answer || json_member(answer, "denial") ||
	    enforcer_check_path(enforcer, path, &refusal) == 0 || !refusal.rule)
		return answer != NULL;

	refusal_describe(&refusal, policy_config(enforcer->policy), &denial);
	cJSON_DeleteItemFromObjectCaseSensitive(answer, "allowed");
	return cJSON_AddFalseToObject(answer, "allowed") &&
	       denial_to_json(answer, "denial", &denial);
}
