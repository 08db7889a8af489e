#include "shared/reserve/wish.h"

#include "shared/base/path.h"
#include "shared/base/text.h"
#include "shared/journal/deeds.h"
#include "shared/policy/links.h"
#include "shared/reserve/claim.h"
#include "shared/reserve/sight.h"

static int add(const char *stem, const char *rest, const struct reservation *model,
	       struct reservations *wanted, struct error *error)
{
	struct reservation item = *model;
	struct claim claim;

	const int length = snprintf(item.pattern, sizeof(item.pattern), "%s%s%s", stem,
				    *stem && *rest ? "/" : "", rest);
	if (length > RESERVATION_MAX_PATTERN_BYTES)
		return error_set(error, -EINVAL, "it is longer than %d bytes",
				 RESERVATION_MAX_PATTERN_BYTES);

	for (size_t i = 0; i < wanted->count; i++)
		if (text_equal(wanted->items[i].pattern, item.pattern))
			return 0;

	const int r = claim_compile(&claim, item.pattern, error);
	if (r < 0)
		return r;
	claim_release(&claim);
	return reservations_add(wanted, &item);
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
	const bool exists = deed_look(policy, real, &status);

	int r = check_notation(exists ? path_or_dot(rest) : pattern, error);
	if (exists && S_ISDIR(status.st_mode) && !*rest)
		rest = "**";
	r = r ?: add(stem, rest, model, wanted, error);
	return r ?: add(real, rest, model, wanted, error);
}
