/* Expands the patterns that an agent names, and grants, queues and ends reservations. */
#include "team/reserve/grant.h"

#include "policy/fs_change.h"
#include "policy/links.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"
#include "team/reserve/pattern.h"

/* One pattern that an agent named, on its way to the reservations that hold its files. */
struct pattern_expansion {
	struct policy *policy;
	const struct reservation *model;
	const char *rest; /* of the pattern, after its stem */
	struct reservations *wanted;
	struct error *error;

	struct destination way;
	int result;
};

static int add_spelling(const struct pattern_expansion *expansion, const char *stem,
			const char *rest)
{
	struct reservation item = *expansion->model;
	struct path_pattern compiled;

	const int length = snprintf(item.pattern, sizeof(item.pattern), "%s%s%s", stem,
				    *stem && *rest ? "/" : "", rest);
	if (length > RESERVATION_MAX_PATTERN_BYTES)
		return error_set(expansion->error, -EINVAL, "it is longer than %d bytes",
				 RESERVATION_MAX_PATTERN_BYTES);

	for (size_t i = 0; i < expansion->wanted->count; i++)
		if (text_equal(expansion->wanted->items[i].pattern, item.pattern))
			return 0;

	const int r = path_pattern_compile(&compiled, item.pattern, expansion->error);
	if (r < 0)
		return r;
	path_pattern_release(&compiled);
	return reservations_add(expansion->wanted, &item);
}

/*
 * Adds the pattern as it is spelled from LINK on, which keeps that link in place and leaves others
 * free to reserve through it. No pattern can spell "..", so one ends before that.
 */
static void add_by_link(const char *link, void *context)
{
	struct pattern_expansion *expansion = context;
	const char *rest = expansion->rest;
	char name[NAME_MAX + 1];
	char stem[PATH_MAX];

	text_copy(stem, sizeof(stem), link);
	for (const char *ahead = expansion->way.rest; path_next(&ahead, name);) {
		if (text_equal(name, "..")) {
			rest = "";
			break;
		}
		if (!text_equal(name, "."))
			path_push(stem, name);
	}
	if (expansion->result == 0 && !pattern_hiding_rule(expansion->policy, stem))
		expansion->result = add_spelling(expansion, stem, rest);
}

static int add_links(struct pattern_expansion *expansion, const char *stem)
{
	expansion->way = (struct destination){ .on_link = add_by_link, .context = expansion };
	links_resolve(expansion->policy, "link", path_or_dot(stem), &expansion->way);
	return expansion->result;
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

int reservations_expand(struct policy *policy, const char *pattern, const struct reservation *model,
			struct reservations *wanted, struct error *error)
{
	const size_t length = path_pattern_stem_length(pattern);
	const char *rest = pattern + length + (pattern[length] == '/');
	struct destination destination = { 0 };
	char stem[PATH_MAX];
	struct stat status;

	text_copy(stem, MIN(length + 1, sizeof(stem)), pattern);
	const bool leads_inside =
		links_resolve(policy, "link", path_or_dot(stem), &destination) == 0 &&
		destination.inside && !pattern_hiding_rule(policy, destination.inside);
	const char *real = leads_inside ? destination.inside : stem;
	const bool exists = fs_change_stat(policy, real, &status);

	int r = check_notation(exists ? path_or_dot(rest) : pattern, error);
	if (r < 0)
		return r;
	if (exists && S_ISDIR(status.st_mode) && !*rest)
		rest = "**";

	struct pattern_expansion expansion = { policy, model, rest, wanted, .error = error };
	r = add_spelling(&expansion, stem, rest);
	if (r < 0)
		return r;

	r = add_links(&expansion, stem);
	if (r < 0)
		return r;
	return add_spelling(&expansion, real, rest);
}

/* A request, and the table that it is checked against. */
struct grant_check {
	const struct reservation_store *store;
	const struct grant_request *request;
	const struct reservations *live;
	struct path_patterns present;
	struct path_patterns wanted;
};

static void grant_check_release(struct grant_check *check)
{
	path_patterns_release(&check->present);
	path_patterns_release(&check->wanted);
}

static bool has_ticket(const struct reservation *item, uint64_t liveness_byte, uint64_t ticket)
{
	return ticket && item->ticket == ticket && item->liveness_byte == liveness_byte;
}

static bool is_wanted(const struct grant_check *check, const struct path_pattern *compiled)
{
	for (size_t i = 0; i < check->wanted.count; i++)
		if (path_patterns_overlap(&check->wanted.items[i], compiled))
			return true;
	return false;
}

static bool is_held_here(const struct grant_check *check, const struct path_pattern *compiled)
{
	const struct reservation *items = check->live->items;

	for (size_t i = 0; i < check->live->count; i++)
		if (!items[i].ticket && items[i].holder == check->store->holder &&
		    path_patterns_overlap(&check->present.items[i], compiled))
			return true;
	return false;
}

/* Where the request that starts at FIRST ends, if it is one to pass; else FIRST. */
static size_t pass_waiter(const struct grant_check *check, size_t first)
{
	const struct reservation *items = check->live->items;
	bool waits_for_us = false;
	size_t end = first;

	for (; end < check->live->count &&
	       has_ticket(&items[end], items[first].liveness_byte, items[first].ticket);
	     end++)
		waits_for_us = waits_for_us || is_held_here(check, &check->present.items[end]);
	return waits_for_us ? end : first;
}

/* Returns whether the request is in the queue already, or a negative errno. */
static int find_obstacles(const struct grant_check *check, struct reservations *obstacles)
{
	const struct grant_request *request = check->request;
	const struct reservation *items = check->live->items;
	bool is_queued = false;
	size_t passed = 0;

	for (size_t i = 0; i < check->live->count; i++) {
		const struct reservation *item = &items[i];

		if (i == 0 || !has_ticket(item, items[i - 1].liveness_byte, items[i - 1].ticket))
			passed = pass_waiter(check, i);
		is_queued |= has_ticket(item, check->store->liveness_byte, request->ticket);

		if (item->holder == check->store->holder ||
		    (item->ticket && (is_queued || i < passed)) ||
		    !is_wanted(check, &check->present.items[i]) ||
		    request->is_hidden(item, request->context))
			continue;
		if (reservations_add(obstacles, item) < 0)
			return -ENOMEM;
	}
	return is_queued;
}

static int add_within_limit(struct reservations *live, const struct reservation *item)
{
	return live->count < MAX_RESERVATIONS ? reservations_add(live, item) : -E2BIG;
}

static int enqueue(const struct reservation_store *store, const struct grant_request *request,
		   struct reservation_table *table)
{
	const int64_t now_ns = clock_wall_ns();
	int r = 0;

	for (size_t i = 0; r == 0 && i < request->wanted.count; i++) {
		struct reservation item = request->wanted.items[i];

		item.holder = store->holder;
		item.liveness_byte = store->liveness_byte;
		item.ticket = request->ticket;
		item.since_ns = now_ns;
		item.expires_ns = request->waits_until_ns;
		r = add_within_limit(&table->live, &item);
	}
	if (r < 0)
		return r;
	return reservation_store_write(store, table);
}

/* RET_ENDED may be NULL. Returns how many it took out, or a negative errno. */
static int take_out(struct reservations *live, reservation_test *test, void *context,
		    struct reservations *ret_ended)
{
	const size_t count = live->count;

	live->count = 0;
	for (size_t i = 0; i < count; i++) {
		if (!test(&live->items[i], context))
			live->items[live->count++] = live->items[i];
		else if (ret_ended && reservations_add(ret_ended, &live->items[i]) < 0)
			return -ENOMEM;
	}
	return (int)(count - live->count);
}

static bool is_same_request(const struct reservation *item, void *context)
{
	const struct reservation *ours = context;

	return has_ticket(item, ours->liveness_byte, ours->ticket);
}

/* What is held already is renewed, and keeps its place. */
static int hold(struct reservations *live, struct reservation *item, bool only_extends)
{
	for (size_t i = 0; i < live->count; i++) {
		struct reservation *held = &live->items[i];

		if (held->ticket || held->holder != item->holder ||
		    !text_equal(held->pattern, item->pattern))
			continue;

		item->generation = held->generation;
		item->since_ns = held->since_ns;
		if (only_extends)
			item->expires_ns = MAX(item->expires_ns, held->expires_ns);
		if (!*item->reason)
			text_copy(item->reason, sizeof(item->reason), held->reason);
		*held = *item;
		return 0;
	}
	return add_within_limit(live, item);
}

static int grant(const struct reservation_store *store, struct grant_request *request,
		 struct reservation_table *table)
{
	struct reservation ours = { .liveness_byte = store->liveness_byte,
				    .ticket = request->ticket };
	const int64_t now_ns = clock_wall_ns();
	int r = 0;

	take_out(&table->live, is_same_request, &ours, NULL);
	for (size_t i = 0; r == 0 && i < request->wanted.count; i++) {
		struct reservation *item = &request->wanted.items[i];

		item->holder = item->liveness_byte = store->holder;
		item->generation = table->generation + 1;
		item->since_ns = now_ns;
		item->expires_ns = now_ns + request->ttl_ns;
		r = hold(&table->live, item, request->ticket != 0);
	}
	if (r < 0)
		return r;
	return reservation_store_write(store, table);
}

int reservations_grant(const struct reservation_store *store, struct grant_request *request,
		       struct reservation_table *ret_table, struct reservations *ret_obstacles)
{
	scoped(grant_check_release) struct grant_check check = { .store = store,
								 .request = request,
								 .live = &ret_table->live };

	int r = path_patterns_compile(&check.wanted, &request->wanted);
	if (r < 0)
		return r;

	auto_close const int lock = reservation_store_lock(store);
	if (lock < 0)
		return lock;

	reservations_release(ret_obstacles);
	r = reservation_store_read(store, ret_table);
	if (r < 0)
		return r;

	r = path_patterns_compile(&check.present, check.live);
	if (r < 0)
		return r;

	const int is_queued = find_obstacles(&check, ret_obstacles);
	if (is_queued < 0)
		return is_queued;
	if (ret_obstacles->count == 0)
		return grant(store, request, ret_table);

	if (request->ticket && !is_queued)
		r = enqueue(store, request, ret_table);
	return r < 0 ? r : -EBUSY;
}

int reservations_leave_queue(const struct reservation_store *store,
			     const struct grant_request *request)
{
	struct reservation ours = { .liveness_byte = store->liveness_byte,
				    .ticket = request->ticket };

	return request->ticket ? reservations_end(store, is_same_request, &ours, NULL) : 0;
}

int reservations_end(const struct reservation_store *store, reservation_test *test, void *context,
		     struct reservations *ret_ended)
{
	auto_reservation_table struct reservation_table table = { 0 };
	auto_close const int lock = reservation_store_lock(store);
	if (lock < 0)
		return lock;

	const int r = reservation_store_read(store, &table);
	if (r < 0)
		return r;

	const int ended = take_out(&table.live, test, context, ret_ended);
	return ended > 0 ? reservation_store_write(store, &table) : ended;
}
