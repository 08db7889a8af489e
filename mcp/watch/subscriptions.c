/* Notifies the client when a resource that it subscribed to changes. */
#include "mcp/watch/subscriptions.h"

#include "shared/fs/path.h"
#include "shared/text/text.h"

/* A file's own name or, if that leads through links, its target's. */
struct watched_name {
	struct subscription *subscription;
	struct watch_interest interest;
	char *path;
	char *folder;
};

struct subscription {
	LIST_ENTRY(subscription) link;
	struct rpc_output *output;
	struct rpc_id listen; /* has no text in the era of the handshake */
	struct watched_name names[2];
	char uri[];
};

cJSON *subscription_params(const struct rpc_id *listen)
{
	auto_json cJSON *params = cJSON_CreateObject();

	if (*listen->text &&
	    !cJSON_AddRawToObject(cJSON_AddObjectToObject(params, "_meta"),
				  "io.modelcontextprotocol/subscriptionId", listen->text))
		return NULL;
	return take_ptr(&params);
}

/* A change to a folder or link on the way counts too. */
static bool take(const struct watch_event *event, void *context)
{
	const struct watched_name *name = context;

	return path_below(name->path, event->path) ||
	       (event->old_path && path_below(name->path, event->old_path));
}

static void notify(UNUSED int64_t since_ns, void *context)
{
	const struct subscription *subscription =
		((const struct watched_name *)context)->subscription;
	auto_json cJSON *params = subscription_params(&subscription->listen);

	if (cJSON_AddStringToObject(params, "uri", subscription->uri))
		rpc_announce(subscription->output, "notifications/resources/updated", params);
}

static int watch_name(struct watch_hub *hub, struct watched_name *name, const char *path)
{
	name->path = strdup(path);
	name->folder = strdup(path);
	if (!name->path || !name->folder)
		return -ENOMEM;

	path_pop(name->folder);
	name->interest =
		(struct watch_interest){ name->folder, false, take, notify, .context = name };

	/* A subscription has no result in which to warn that it may never fire. */
	const int r = hub_add(hub, &name->interest);
	if (r < 0)
		return r;
	return hub->watch_error == -ENOSPC ? -ENOSPC : 0;
}

static void subscription_free(struct subscription *subscription)
{
	for (size_t i = 0; i < COUNT_OF(subscription->names); i++) {
		free(subscription->names[i].path);
		free(subscription->names[i].folder);
	}
	free(subscription);
}

static void end(struct subscriptions *subscriptions, struct subscription *subscription)
{
	for (size_t i = 0; i < COUNT_OF(subscription->names); i++)
		hub_remove(subscriptions->hub, &subscription->names[i].interest);
	LIST_REMOVE(subscription, link);
	subscriptions->count--;
	subscription_free(subscription);
}

static bool matches(const struct subscription *subscription, const struct rpc_id *listen,
		    const char *uri)
{
	return text_equal(subscription->listen.text, listen ? listen->text : "") &&
	       (!uri || text_equal(subscription->uri, uri));
}

int subscriptions_add(struct subscriptions *subscriptions, const struct subscription_plan *plan)
{
	ASSERT_HELD(&subscriptions->hub->lock);

	struct subscription *subscription;

	LIST_FOREACH(subscription, &subscriptions->all, link)
		if (matches(subscription, plan->listen, plan->uri))
			return 0;
	if (subscriptions->count >= SUBSCRIPTIONS_MAX)
		return -EDQUOT;

	subscription = calloc(1, sizeof(*subscription) + strlen(plan->uri) + 1);
	if (!subscription)
		return -ENOMEM;

	strcpy(subscription->uri, plan->uri);
	subscription->output = subscriptions->output;
	if (plan->listen)
		subscription->listen = *plan->listen;
	subscription->names[0].subscription = subscription->names[1].subscription = subscription;
	LIST_INSERT_HEAD(&subscriptions->all, subscription, link);
	subscriptions->count++;

	int r = watch_name(subscriptions->hub, &subscription->names[0], plan->path);
	if (r == 0 && !text_equal(plan->path, plan->target))
		r = watch_name(subscriptions->hub, &subscription->names[1], plan->target);
	if (r < 0)
		end(subscriptions, subscription);
	return r;
}

void subscriptions_remove(struct subscriptions *subscriptions, const struct rpc_id *listen,
			  const char *uri)
{
	ASSERT_HELD(&subscriptions->hub->lock);

	for (struct subscription *each = LIST_FIRST(&subscriptions->all), *next; each;
	     each = next) {
		next = LIST_NEXT(each, link);
		if (matches(each, listen, uri))
			end(subscriptions, each);
	}
}

void subscriptions_cancel(struct subscriptions *subscriptions, const struct rpc_id *request)
{
	/* The hub may be busy with a large tree, which other cancellations need not wait for. */
	if (!subscriptions->has_listened)
		return;

	HOLD(&subscriptions->hub->lock);
	subscriptions_remove(subscriptions, request, NULL);
}

void subscriptions_release(struct subscriptions *subscriptions)
{
	for (struct subscription *each = LIST_FIRST(&subscriptions->all), *next; each;
	     each = next) {
		next = LIST_NEXT(each, link);
		subscription_free(each);
	}
}
