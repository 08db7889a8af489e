#include "mcp/watch/credit.h"

#include "shared/fs/path_map.h"

/* The next event about a path, for a walk from the last to the first. */
struct sequel {
	struct path_key key;
	const struct event *event;
};

static enum authored_change change_of(const struct watch_event *watch_event)
{
	if (watch_event->kind == WATCH_EVENT_DELETE)
		return AUTHORED_REMOVAL;
	return watch_event->kind == WATCH_EVENT_MODIFY && watch_event->replaces
		       ? AUTHORED_REPLACEMENT
		       : AUTHORED_CREATION;
}

/* The guard can only speak for how a path is now, which is what its last event tells. */
static void ask_about_last(struct watch_client *following, struct events *events, int64_t since_ns)
{
	auto_free struct authorship *questions = calloc(events->waiting, sizeof(*questions));
	auto_path_map struct path_map asked = { 0 };
	struct event *event;

	if (!questions)
		return;

	TAILQ_FOREACH_REVERSE(event, &events->list, event_list, link)
	{
		const struct watch_event *watch_event = &event->watch_event;

		questions[asked.count] =
			(struct authorship){ watch_event->path, change_of(watch_event),
					     &event->agent };
		if (watch_event->kind != WATCH_EVENT_GAP &&
		    !path_map_put(&asked, watch_event->path, sizeof(struct path_key)))
			return;
	}
	watch_client_find_authors(following, questions, asked.count, since_ns);
}

/* An agent is named only if nobody else has touched the file, so that holds for its past too. */
static bool is_same_file(const struct watch_event *earlier, const struct watch_event *later)
{
	return !earlier->is_folder && earlier->kind != WATCH_EVENT_DELETE &&
	       (change_of(earlier) == AUTHORED_CREATION ||
		change_of(later) == AUTHORED_REPLACEMENT) &&
	       (later->kind == WATCH_EVENT_MODIFY || later->kind == WATCH_EVENT_DELETE);
}

void credit_agents(struct watch_client *following, struct events *events, int64_t since_ns)
{
	auto_path_map struct path_map sequels = { 0 };
	struct event *event;

	ask_about_last(following, events, since_ns);
	TAILQ_FOREACH_REVERSE(event, &events->list, event_list, link)
	{
		struct sequel *sequel =
			path_map_put(&sequels, event->watch_event.path, sizeof(*sequel));
		if (!sequel)
			return;

		const struct event *later = sequel->event;

		if (later && later->agent && is_same_file(&event->watch_event, &later->watch_event))
			event->agent = strdup(later->agent);
		sequel->event = event;
	}
}
