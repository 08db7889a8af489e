/*
 * Finding the launcher's own files, so that policy can protect them. Other programs use ~/.mcp too,
 * so nothing that is found there may stop a command. Each source counts, not only the strongest: a
 * client may start the launcher with other variables than ours.
 */
#include "launcher/places.h"

#include <sys/stat.h>

#include "launcher/cache.h"
#include "launcher/settings_keys.h"
#include "launcher/yaml.h"
#include "shared/config/places.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

/* Leaves room for what the guard and the jail put around a path. */
#define MAX_PATH_BYTES (PATH_MAX / 2)

struct place_search {
	struct launcher_places *places;
	const struct launcher_key *cache_key;
	const struct launcher_key *log_key;
	char home[PATH_MAX];
	char file[PATH_MAX];
	struct error trouble; /* why some place is left out; "" for none */
};

/* The first place, ~/.mcp, covers what is in it, unless a link leads elsewhere. */
static bool is_covered(const struct launcher_places *places, const char *path)
{
	const char *inside = places->count ? path_below(path, places->paths[0]) : NULL;
	char folder[PATH_MAX];
	char name[NAME_MAX + 1];
	struct stat status;

	for (size_t i = 0; i < places->count; i++) {
		if (text_equal(places->paths[i], path))
			return true;
	}
	if (!inside)
		return false;

	text_copy(folder, sizeof(folder), places->paths[0]);
	while (path_next(&inside, name) && !path_is_dots(name)) {
		if (path_push(folder, name) < 0 || lstat(folder, &status) < 0)
			return true;
		if (S_ISLNK(status.st_mode))
			return false;
		if (!*inside)
			return true;
	}
	return false;
}

static void add(struct place_search *search, const char *path)
{
	struct launcher_places *places = search->places;

	if (is_covered(places, path))
		return;
	if (places->count == LAUNCHER_MAX_PLACES || strlen(path) > MAX_PATH_BYTES) {
		error_write(&search->trouble, 0, "%.200s is too long, or one place too many", path);
		return;
	}
	text_copy(places->buffers[places->count], PATH_MAX, path);
	places->paths[places->count] = places->buffers[places->count];
	places->paths[++places->count] = NULL;
}

/* The launcher keeps nothing in a folder or a device of that name, and agents may need those. */
static void add_file(struct place_search *search, const char *path)
{
	struct stat status;

	if (!path_below(path, "/dev") && (stat(path, &status) < 0 || S_ISREG(status.st_mode)))
		add(search, path);
}

static void add_cache(struct place_search *search, const char *cache_dir)
{
	char path[PATH_MAX];

	if (path_join(path, cache_dir, LAUNCHER_LOGINS) == 0 && access(path, F_OK) == 0)
		add_file(search, path);
	if (path_join(path, cache_dir, CACHE_FOLDER) < 0 || is_covered(search->places, path))
		return;
	if (cache_is_foreign(path))
		error_write(&search->trouble, 0, "%.200s is no cache of wardfs", path);
	else
		add(search, path);
}

/* A relative TEXT is meant in FOLDER; NULL is the current one. */
static void add_value(struct place_search *search, const struct launcher_key *key, const char *text,
		      const char *folder)
{
	char path[PATH_MAX];

	if (!text || !*text || places_locate(text, folder, path, &search->trouble) < 0)
		return;
	if (key == search->cache_key)
		add_cache(search, path);
	else
		add_file(search, path);
}

static void add_default_and_variable(struct place_search *search, const struct launcher_key *key)
{
	add_value(search, key, key->default_text, NULL);
	if (key->variable)
		add_value(search, key, getenv(key->variable), NULL);
}

static void visit_value(const struct yaml_value *value, void *context)
{
	struct place_search *search = context;
	const struct launcher_key *key = key_find(value->key);

	if (!value->is_item && (key == search->cache_key || key == search->log_key))
		add_value(search, key, value->text, search->home);
}

/* Most files name neither place, and are spared both libyaml and a warning. NULs mean UTF-16. */
static bool may_name_place(const char *text, size_t length)
{
	return strcasestr(text, "cache") || strcasestr(text, "log_file") || strlen(text) < length;
}

static void read_file(struct place_search *search)
{
	auto_free char *text = NULL;
	struct error cause;

	/* A home that cannot be entered is another user's, left in the environment by sudo. */
	if (access(search->file, F_OK) < 0)
		return;

	const ssize_t length = yaml_load(search->file, &text, &cause);

	if (length < 0 || (text && may_name_place(text, (size_t)length) &&
			   yaml_read(text, (size_t)length, visit_value, search, &cause) < 0))
		error_write(&search->trouble, 0, "%s: %s", search->file, cause.message);
}

void launcher_places_find(const char *cache_dir, struct launcher_places *ret_places)
{
	static bool has_warned; /* a command may load several configs */
	struct place_search search = {
		.places = ret_places,
		.cache_key = key_find("cache_dir"),
		.log_key = key_find("audit_log_file"),
	};
	char logins[PATH_MAX];

	ret_places->count = 0;
	ret_places->paths[0] = NULL;
	if (places_locate(LAUNCHER_HOME, NULL, search.home, &search.trouble) < 0 ||
	    places_locate(LAUNCHER_CONFIG, NULL, search.file, &search.trouble) < 0 ||
	    path_join(logins, search.home, LAUNCHER_LOGINS) < 0)
		return;

	add(&search, search.home);
	add_file(&search, search.file);
	add_file(&search, logins);
	add_value(&search, search.cache_key, cache_dir, NULL);
	add_default_and_variable(&search, search.cache_key);
	add_default_and_variable(&search, search.log_key);
	read_file(&search);

	if (*search.trouble.message && !has_warned)
		log_line("warning: the launcher's cache or audit log may not be kept from agents: "
			 "%s",
			 search.trouble.message);
	has_warned |= *search.trouble.message != '\0';
}
