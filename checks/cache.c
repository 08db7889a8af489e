/* A list in order of use, under one lock. */
#include "checks/cache.h"

#include <sys/queue.h>

#include "shared/text/text.h"

#define MAX_ENTRIES 128
#define MAX_BYTES (32 * MIB)

/* An entry holds the content itself: comparing is quicker than hashing, and cannot be wrong. */
struct cached_result {
	TAILQ_ENTRY(cached_result) link;
	struct check_result result;
	size_t cost;
	size_t length;
	char content[]; /* then the path */
};

struct check_cache {
	pthread_mutex_t lock;
	TAILQ_HEAD(cached_results, cached_result)
	entries; /* the latest first; guarded by lock, as are the next */
	size_t count;
	size_t cost;
};

static void entry_free(struct cached_result *entry)
{
	check_result_clear(&entry->result);
	free(entry);
}

static void drop_oldest(struct check_cache *cache)
{
	struct cached_result *entry = TAILQ_LAST(&cache->entries, cached_results);

	TAILQ_REMOVE(&cache->entries, entry, link);
	cache->count--;
	cache->cost -= entry->cost;
	entry_free(entry);
}

struct check_cache *check_cache_new(void)
{
	struct check_cache *cache = calloc(1, sizeof(*cache));

	if (cache) {
		pthread_mutex_init(&cache->lock, NULL);
		TAILQ_INIT(&cache->entries);
	}
	return cache;
}

void check_cache_free(struct check_cache *cache)
{
	while (cache->count > 0)
		drop_oldest(cache);
	pthread_mutex_destroy(&cache->lock);
	free(cache);
}

int check_cache_get(struct check_cache *cache, const struct check_request *request,
		    struct check_result *result)
{
	HOLD(&cache->lock);
	struct cached_result *entry;

	TAILQ_FOREACH(entry, &cache->entries, link) {
		if (entry->length == request->length &&
		    text_equal(entry->content + entry->length, request->path) &&
		    memcmp(entry->content, request->bytes, entry->length) == 0)
			break;
	}
	if (!entry)
		return 0;

	TAILQ_REMOVE(&cache->entries, entry, link);
	TAILQ_INSERT_HEAD(&cache->entries, entry, link);

	const int r = check_result_extend(result, &entry->result);

	return r < 0 ? r : 1;
}

static size_t cost_of(const struct findings *findings)
{
	size_t cost = 2 * findings->count * sizeof(struct finding); /* with room to grow */

	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = &findings->items[i];

		cost += strlen(finding->rule) + strlen(finding->message) +
			strlen(finding->suggestion ?: "") + strlen(finding->replacement ?: "");
	}
	return cost;
}

void check_cache_put(struct check_cache *cache, const struct check_request *request,
		     const struct check_result *result)
{
	const size_t path_size = strlen(request->path) + 1;
	const size_t size = sizeof(struct cached_result) + request->length + path_size;
	const size_t cost = size + cost_of(&result->findings);

	struct cached_result *entry = cost <= MAX_BYTES ? malloc(size) : NULL;
	if (!entry)
		return;
	*entry = (struct cached_result){ .cost = cost, .length = request->length };
	memcpy(mempcpy(entry->content, request->bytes, request->length), request->path, path_size);
	if (check_result_extend(&entry->result, result) < 0) {
		entry_free(entry);
		return;
	}

	HOLD(&cache->lock);
	TAILQ_INSERT_HEAD(&cache->entries, entry, link);
	cache->count++;
	cache->cost += cost;
	while (cache->count > MAX_ENTRIES || cache->cost > MAX_BYTES)
		drop_oldest(cache);
}
