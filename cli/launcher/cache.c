/* wardfs cache ls, rm and gc. */
#include "launcher/cache.h"
#include "cli/launcher/common.h"
#include "launcher/failure.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define SHORT_DIGITS 12
#define MIN_DIGITS 4

struct cache_listing {
	struct launcher_settings *settings;
	struct cache cache;
	struct cache_inventory inventory;
};

static int cache_listing_open(const struct invocation *invocation, struct cache_listing *listing,
			      struct error *error)
{
	int r = launcher_read_settings(invocation, &listing->settings, error);
	if (r < 0)
		return r;
	r = cache_open(listing->settings->cache_dir, &listing->cache, error);
	if (r < 0)
		return r;
	return cache_inventory_read(&listing->cache, &listing->inventory, error);
}

static void cache_listing_release(struct cache_listing *listing)
{
	cache_inventory_release(&listing->inventory);
	cache_close(&listing->cache);
	launcher_settings_free_scoped(&listing->settings);
}

#define auto_cache_listing scoped(cache_listing_release)

static const char *hex_of(const struct cache_item *item)
{
	return strchr(item->digest.text, ':') + 1;
}

static struct iso_time last_use_of(const struct cache_item *item)
{
	return clock_format(timespec_from_ns(item->used_ns));
}

static bool add_item(cJSON *list, const struct cache_item *item)
{
	cJSON *object = cJSON_CreateObject();

	return cJSON_AddItemToArray(list, object) &&
	       cJSON_AddStringToObject(object, "digest", item->digest.text) &&
	       cJSON_AddStringToObject(object, "type", item->type) &&
	       cJSON_AddStringToObject(object, "package", item->package) &&
	       cJSON_AddStringToObject(object, "version", item->version) &&
	       cJSON_AddNumberToObject(object, "size_bytes", (double)item->bytes) &&
	       cJSON_AddStringToObject(object, "last_used", last_use_of(item).text);
}

static enum exit_code list_as_json(const struct cache_inventory *inventory)
{
	auto_json cJSON *result = cJSON_CreateObject();
	cJSON *list = cJSON_AddArrayToObject(result, "entries");
	bool is_whole =
		list && cJSON_AddNumberToObject(result, "size_bytes", (double)inventory->bytes);

	for (size_t i = 0; is_whole && i < inventory->count; i++)
		is_whole = add_item(list, &inventory->items[i]);
	return launcher_print_json(result, is_whole);
}

static enum exit_code run_list(const struct invocation *invocation)
{
	auto_cache_listing struct cache_listing listing = { .cache.fd = -EBADF };
	const struct cache_inventory *inventory = &listing.inventory;
	struct error error;

	const int r = cache_listing_open(invocation, &listing, &error);
	if (r < 0)
		return launcher_fail(r, &error);
	if (invocation->json)
		return list_as_json(inventory);

	if (inventory->count)
		printf("%-12s  %-8s  %10s  %-10s  PACKAGE\n", "DIGEST", "TYPE", "SIZE",
		       "LAST USED");
	for (size_t i = 0; i < inventory->count; i++) {
		const struct cache_item *item = &inventory->items[i];

		printf("%.*s  %-8s  %10s  %.10s  %s%s%s\n", SHORT_DIGITS, hex_of(item), item->type,
		       launcher_format_size(item->bytes).text, last_use_of(item).text,
		       item->package, *item->version ? "@" : "", item->version);
	}
	printf("The cache holds %s, of at most %s.\n", launcher_format_size(inventory->bytes).text,
	       launcher_format_size(listing.settings->max_cache_bytes).text);
	return EXIT_OK;
}

static bool has_digest(const struct cache_item *item, const char *text)
{
	const char *digits = strchr(text, ':') ? strchr(text, ':') + 1 : text;
	const char *digest = digits == text ? hex_of(item) : item->digest.text;

	return strlen(digits) >= MIN_DIGITS && strncasecmp(digest, text, strlen(text)) == 0;
}

static bool has_name(const struct cache_item *item, const char *text)
{
	const char *rest = text_after(text, item->package);

	return rest && (!*rest || (*rest == '@' && text_equal(rest + 1, item->version)));
}

static bool is_named(const struct cache_item *item, char *const *operands)
{
	while (*operands && !has_digest(item, *operands) && !has_name(item, *operands))
		operands++;
	return *operands;
}

static int check_operand(const struct cache_inventory *inventory, const char *text,
			 struct error *error)
{
	const struct digest *found = NULL;

	for (size_t i = 0; i < inventory->count; i++) {
		const struct cache_item *item = &inventory->items[i];

		if (has_name(item, text))
			return 0;
		if (!has_digest(item, text))
			continue;
		if (found && !digest_equal(found, &item->digest))
			return error_set(error, FAILURE_USAGE,
					 "several digests begin with %.80s; give more of it", text);
		found = &item->digest;
	}
	return found ? 0
		     : error_set(error, FAILURE_USAGE,
				 "the cache has nothing called %.200s; see wardfs cache ls", text);
}

static enum exit_code report(const struct invocation *invocation, const struct cache_trimming *done)
{
	if (!invocation->json) {
		printf("Removed %zu %s (%s); %s is left.\n", done->removed,
		       done->removed == 1 ? "entry" : "entries",
		       launcher_format_size(done->freed_bytes).text,
		       launcher_format_size(done->left_bytes).text);
		return EXIT_OK;
	}

	auto_json cJSON *result = cJSON_CreateObject();

	return launcher_print_json(
		result,
		cJSON_AddNumberToObject(result, "removed", (double)done->removed) &&
			cJSON_AddNumberToObject(result, "freed_bytes", (double)done->freed_bytes) &&
			cJSON_AddNumberToObject(result, "size_bytes", (double)done->left_bytes));
}

static bool remove_item(const struct cache *cache, const struct cache_item *item,
			struct cache_trimming *done)
{
	const int r = cache_trim_item(done, cache, item);

	if (r < 0 && r != -ENOENT)
		log_line("the %s of %s stays: %s", item->type, item->package,
			 r == -EWOULDBLOCK ? "it is in use; end its server first" : strerror(-r));
	return r == 0 || r == -ENOENT;
}

static enum exit_code run_remove(const struct invocation *invocation)
{
	auto_cache_listing struct cache_listing listing = { .cache.fd = -EBADF };
	const bool all = invocation_option(invocation, "all");
	struct error error;

	if (all == (invocation->operand_count > 0)) {
		log_line("either name what to remove, or give --all; see wardfs cache ls");
		return EXIT_USAGE;
	}

	int r = cache_listing_open(invocation, &listing, &error);

	for (int i = 0; r == 0 && i < invocation->operand_count; i++)
		r = check_operand(&listing.inventory, invocation->operands[i], &error);
	if (r < 0)
		return launcher_fail(r, &error);

	struct cache_trimming done = { .left_bytes = listing.inventory.bytes };
	bool is_complete = true;

	for (size_t i = 0; i < listing.inventory.count; i++) {
		if (all || is_named(&listing.inventory.items[i], invocation->operands))
			is_complete &=
				remove_item(&listing.cache, &listing.inventory.items[i], &done);
	}
	cache_sweep(&listing.cache);

	const enum exit_code code = report(invocation, &done);

	return is_complete ? code : EXIT_EXECUTION;
}

static enum exit_code run_collect(const struct invocation *invocation)
{
	auto_cache_listing struct cache_listing listing = { .cache.fd = -EBADF };
	struct error error;

	int r = cache_listing_open(invocation, &listing, &error);
	if (r < 0)
		return launcher_fail(r, &error);

	struct cache_trimming trimming = { .max_bytes = listing.settings->max_cache_bytes,
					   .max_idle_ns = listing.settings->cache_ttl_ns };

	r = cache_trim(&listing.cache, &trimming, &error);
	return r < 0 ? launcher_fail(r, &error) : report(invocation, &trimming);
}

static const struct command_option options[] = { LAUNCHER_OPTION_CACHE_DIR, { 0 } };

static const struct command command_cache_ls = {
	.name = "cache ls",
	.summary = "List the cached packages, the most recently used first",
	.example = "wardfs cache ls --json",
	.options = options,
	.run = run_list,
};

static const struct command command_cache_rm = {
	.name = "cache rm",
	.operands = "[DIGEST|PACKAGE]...",
	.max_operands = INT_MAX,
	.summary = "Remove packages from the cache, unless they are running",
	.example = "wardfs cache rm acme/weather@1.2.0",
	.options =
		(const struct command_option[]){
			{ "all", 'a', NULL, "Remove every package." },
			LAUNCHER_OPTION_CACHE_DIR,
			{ 0 },
		},
	.run = run_remove,
};

static const struct command command_cache_gc = {
	.name = "cache gc",
	.summary = "Remove what was long unused, is past the cache's size, or was left half done",
	.example = "wardfs cache gc",
	.options = options,
	.run = run_collect,
};

const struct command command_cache = {
	.name = "cache",
	.summary = "List or remove the packages that were pulled",
	.example = "wardfs cache ls",
	.options = options,
	.subcommands = (const struct command *const[]){ &command_cache_ls, &command_cache_rm,
							&command_cache_gc, NULL },
	.run = run_list,
};
