#include "mcp/watch/credit.h"

#include "shared/fs/path_map.h"

/* The next event about a path, for a walk from the last to the first. */
struct sequel {
	struct path_key key;
	const struct event *event;
};

static enum deed_kind deed_of(const struct news *news)
{
	if (news->kind == NEWS_DELETE)
		return DEED_REMOVAL;
	return news->kind == NEWS_MODIFY && news->replaces ? DEED_REPLACEMENT : DEED_MAKING;
}

/* The guard can only speak for how a path is now, which is what its last event tells. */
static void ask_about_last(struct following *following, struct events *events, int64_t since_ns)
{
	auto_free struct authorship *questions = calloc(events->waiting, sizeof(*questions));
	auto_path_map struct path_map asked = { 0 };
	struct event *event;

	if (!questions)
		return;

	TAILQ_FOREACH_REVERSE(event, &events->list, event_list, link)
	{
		const struct news *news = &event->news;

		questions[asked.count] =
			(struct authorship){ news->path, deed_of(news), &event->agent };
		if (news->kind != NEWS_GAP &&
		    !path_map_put(&asked, news->path, sizeof(struct path_key)))
			return;
	}
	following_find_authors(following, questions, asked.count, since_ns);
}

/* An agent is named only if nobody else has touched the file, so that holds for its past too. */
static bool is_same_file(const struct news *earlier, const struct news *later)
{
	return !earlier->is_folder && earlier->kind != NEWS_DELETE &&
	       (deed_of(earlier) == DEED_MAKING || deed_of(later) == DEED_REPLACEMENT) &&
	       (later->kind == NEWS_MODIFY || later->kind == NEWS_DELETE);
}

void credit_agents(struct following *following, struct events *events, int64_t since_ns)
{
	auto_path_map struct path_map sequels = { 0 };
	struct event *event;

	ask_about_last(following, events, since_ns);
	TAILQ_FOREACH_REVERSE(event, &events->list, event_list, link)
	{
		struct sequel *sequel = path_map_put(&sequels, event->news.path, sizeof(*sequel));
		if (!sequel)
			return;

		const struct event *later = sequel->event;

		if (later && later->agent && is_same_file(&event->news, &later->news))
			event->agent = strdup(later->agent);
		sequel->event = event;
	}
}
