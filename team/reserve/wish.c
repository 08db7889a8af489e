#include "team/reserve/wish.h"

#include "policy/fs_change.h"
#include "policy/links.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"
#include "team/reserve/claim.h"
#include "team/reserve/sight.h"

struct wish {
	struct policy *policy;
	const struct reservation *model;
	const char *rest; /* of the pattern, after its stem */
	struct reservations *wanted;
	struct error *error;

	struct destination way;
	int result;
};

static int add(const struct wish *wish, const char *stem, const char *rest)
{
	struct reservation item = *wish->model;
	struct claim claim;

	const int length = snprintf(item.pattern, sizeof(item.pattern), "%s%s%s", stem,
				    *stem && *rest ? "/" : "", rest);
	if (length > RESERVATION_MAX_PATTERN_BYTES)
		return error_set(wish->error, -EINVAL, "it is longer than %d bytes",
				 RESERVATION_MAX_PATTERN_BYTES);

	for (size_t i = 0; i < wish->wanted->count; i++)
		if (text_equal(wish->wanted->items[i].pattern, item.pattern))
			return 0;

	const int r = claim_compile(&claim, item.pattern, wish->error);
	if (r < 0)
		return r;
	claim_release(&claim);
	return reservations_add(wish->wanted, &item);
}

/*
 * Adds the pattern as it is spelled from LINK on, which keeps that link in place and leaves others
 * free to reserve through it. No pattern can spell "..", so one ends before that.
 */
static void add_by_link(const char *link, void *context)
{
	struct wish *wish = context;
	const char *rest = wish->rest;
	char name[NAME_MAX + 1];
	char stem[PATH_MAX];

	text_copy(stem, sizeof(stem), link);
	for (const char *ahead = wish->way.rest; path_next(&ahead, name);) {
		if (text_equal(name, "..")) {
			rest = "";
			break;
		}
		if (!text_equal(name, "."))
			path_push(stem, name);
	}
	if (wish->result == 0 && !sight_hiding_rule(wish->policy, stem))
		wish->result = add(wish, stem, rest);
}

static int add_links(struct wish *wish, const char *stem)
{
	wish->way = (struct destination){ .on_link = add_by_link, .context = wish };
	links_resolve(wish->policy, "link", path_or_dot(stem), &wish->way);
	return wish->result;
}

/* A pattern in another notation would hold nothing, unnoticed. */
static int check_notation(const char *pattern, struct error *error)
{
	struct glob glob;

	const int r = glob_compile(&glob, pattern, GLOB_ANCHORED, error);
	if (r == 0)
		glob_release(&glob);
	return r;
}

int wish_add(struct policy *policy, const char *pattern, const struct reservation *model,
	     struct reservations *wanted, struct error *error)
{
	const size_t length = claim_stem_length(pattern);
	const char *rest = pattern + length + (pattern[length] == '/');
	struct destination destination = { 0 };
	char stem[PATH_MAX];
	struct stat status;

	text_copy(stem, MIN(length + 1, sizeof(stem)), pattern);
	const bool leads_inside =
		links_resolve(policy, "link", path_or_dot(stem), &destination) == 0 &&
		destination.inside && !sight_hiding_rule(policy, destination.inside);
	const char *real = leads_inside ? destination.inside : stem;
	const bool exists = fs_change_stat(policy, real, &status);

	const int r = check_notation(exists ? path_or_dot(rest) : pattern, error);
	if (exists && S_ISDIR(status.st_mode) && !*rest)
		rest = "**";

	struct wish wish = { policy, model, rest, wanted, .error = error };
	return r ?: add(&wish, stem, rest) ?: add_links(&wish, stem) ?: add(&wish, real, rest);
}
