/* Each note is a file in notes/, named by a hash of its key. */
#include "launcher/cache_notes.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "launcher/document.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define MAX_NOTES 4096

/*
 * Not SHA-256: OpenSSL takes a millisecond or two to start, which a cached launch can do without.
 */
static struct cache_path note_path(const char *key)
{
	struct cache_path path;
	uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a; a note repeats its key */

	for (; *key; key++)
		hash = (hash ^ (unsigned char)*key) * UINT64_C(0x100000001b3);
	hex_encode((const unsigned char *)&hash, sizeof(hash), stpcpy(path.text, CACHE_NOTES "/"));
	return path;
}

static cJSON *note_read_at(const struct cache *cache, const char *path)
{
	struct error ignored;
	cJSON *note = NULL;

	if (cache->fd >= 0)
		document_read(cache->fd, path, &note, &ignored);
	return note;
}

cJSON *cache_note_read(const struct cache *cache, const char *key)
{
	auto_json cJSON *note = note_read_at(cache, note_path(key).text);
	char escaped[TEXT_ESCAPED_SIZE(PATH_MAX)];

	text_escape(key, escaped, sizeof(escaped));
	return text_equal(json_string(note, "key") ?: "", escaped) ? take_ptr(&note) : NULL;
}

void cache_note_write(const struct cache *cache, const char *key, const cJSON *note)
{
	auto_json cJSON *copy = cJSON_Duplicate(note, true);

	cJSON_DeleteItemFromObjectCaseSensitive(copy, "key");
	if (!json_add_escaped(copy, "key", key))
		return;

	auto_free char *text = cJSON_PrintUnformatted(copy);
	auto_close const int folder_fd = file_open_beneath(cache->fd, CACHE_NOTES, O_PATH);
	if (!text || folder_fd < 0)
		return;
	const struct file_content content = { .bytes = text, .length = strlen(text), .mode = 0600 };
	file_replace(folder_fd, path_name(note_path(key).text), &content);
}

void cache_note_remove(const struct cache *cache, const char *key)
{
	unlinkat(cache->fd, note_path(key).text, 0);
}

struct cache_path cache_note_entry(const cJSON *note)
{
	struct cache_path path;

	text_copy(path.text, sizeof(path.text), json_string(note, "entry") ?: "");
	return path;
}

static bool is_live(const struct cache *cache, const char *path)
{
	auto_json cJSON *note = note_read_at(cache, path);
	struct stat status;

	/* One that cannot be read may be a draft that is being written. */
	if (!note)
		return fstatat(cache->fd, path, &status, 0) == 0 &&
		       time(NULL) - status.st_mtime < 60;
	return faccessat(cache->fd, cache_note_entry(note).text, F_OK, 0) == 0;
}

void cache_notes_prune(const struct cache *cache)
{
	auto_listing struct listing listing = { 0 };
	char path[PATH_MAX];
	int kept = 0;

	if (listing_read(cache->fd, CACHE_NOTES, &listing) < 0)
		return;
	for (int i = 0; i < listing.count; i++) {
		path_join(path, CACHE_NOTES, listing.entries[i]->d_name);
		if (!is_live(cache, path) || ++kept > MAX_NOTES)
			unlinkat(cache->fd, path, 0);
	}
}
