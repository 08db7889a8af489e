#include "run/home/references.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "jail/tree/kept.h"
#include "run/home/credentials.h"
#include "run/home/toolchains.h"
#include "shared/config/places.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* The paths that a shell command or a script spells out. Nothing is run, and quotes are ignored. */

#define WORD_ENDS " \t\r\n;|&()<>=,:`[]{}"
#define MAX_SPACES_IN_PATH 4

struct command_word {
	char text[PATH_MAX];
	size_t length;
	int open_braces; /* of each ${NAME:-default} whose default is being read */
};

static void append(struct command_word *word, const char *text)
{
	text_copy(word->text + word->length, sizeof(word->text) - word->length, text);
	word->length += strlen(word->text + word->length);
}

/* AT is the dollar sign. An unknown variable is kept, and so makes no path. */
static const char *read_variable(struct command_word *word, const char *at)
{
	const bool is_braced = at[1] == '{';
	const char *start = at + 1 + is_braced;
	const char *end = start + strspn(start, TEXT_ALPHANUMERIC "_");
	char name[128];

	text_copy(name, MIN(sizeof(name), (size_t)(end - start) + 1), start);

	const char *value = getenv(name);

	if (is_braced && !value && text_after(end, ":-")) {
		word->open_braces++;
		return end + strlen(":-");
	}
	append(word, value ?: "$");
	return is_braced ? strchr(end, '}') ?: end : end;
}

/* Adds to WORD up to its end, which is returned. */
static const char *read_word(struct command_word *word, const char *at)
{
	while (*at) {
		if (*at == '$') {
			const bool is_braced = at[1] == '{';

			at = read_variable(word, at);
			at += is_braced && *at == '}';
		} else if (*at == '}' && word->open_braces > 0) {
			word->open_braces--;
			at++;
		} else if (strchr(WORD_ENDS, *at)) {
			break;
		} else {
			if (!strchr("\"'\\", *at))
				append(word, (char[]){ *at, '\0' });
			at++;
		}
	}
	return at;
}

static bool locate(const char *word, const char *folder, char ret_path[static PATH_MAX])
{
	const char *upward = folder ? strstr(word, "../") : NULL;
	struct error ignored;

	if ((*word == '/' || text_after(word, "~/")) &&
	    places_locate(word, NULL, ret_path, &ignored) == 0 && access(ret_path, F_OK) == 0)
		return true;
	return upward && places_locate(upward, folder, ret_path, &ignored) == 0 &&
	       access(ret_path, F_OK) == 0;
}

/* A path that does not exist may go on after a space. */
static bool locate_with_spaces(struct command_word *word, const char *rest, const char *folder,
			       char ret_path[static PATH_MAX])
{
	for (int spaces = 0; !locate(word->text, folder, ret_path); spaces++) {
		if (*rest != ' ' || spaces == MAX_SPACES_IN_PATH || !strchr(word->text, '/'))
			return false;
		append(word, " ");
		rest = read_word(word, rest + 1);
	}
	return true;
}

/*
 * Visits each one that exists, made absolute, after ~ and our variables. With a FOLDER, a path that
 * goes up from an unknown place, as "$dir/../lib.sh" does, is taken to start there.
 */
static void command_paths_each(const char *text, const char *folder,
			       void (*visit)(const char *path, void *context), void *context)
{
	struct command_word word;
	char path[PATH_MAX];

	for (const char *at = text; *(at += strspn(at, WORD_ENDS));) {
		word.length = 0;
		word.open_braces = 0;
		*word.text = '\0';
		at = read_word(&word, at);
		if (locate_with_spaces(&word, at, folder, path))
			visit(path, context);
	}
}

#define MAX_FILES 512
#define MAX_MISSING 64
#define MAX_TEXT_BYTES MIB
#define MAX_FOLDER_DEPTH 3

#define NAME_CHARACTERS TEXT_ALPHANUMERIC "_"
#define SCRIPT_NAMES "*.@(sh|bash|zsh|fish|py|rb|pl|lua|php|?(c|m)@(js|ts))"

/* Who names a file, which decides how far that is believed. */
enum origin {
	ORIGIN_PATH,	/* a setting whose value is a path */
	ORIGIN_COMMAND, /* a setting whose value is a command */
	ORIGIN_SIBLING, /* a script in the file's folder */
	ORIGIN_SCRIPT,	/* a script elsewhere */
	ORIGIN_PROJECT, /* the workspace's settings */
};

static void add(struct references *references, const char *path, enum origin origin);

int references_note_copy(struct references *references, const char *path)
{
	return path_map_put(&references->copied, path, sizeof(struct path_key)) ? 0 : -ENOMEM;
}

bool references_is_program(const char *path, const struct stat *status)
{
	if (!S_ISREG(status->st_mode))
		return false;
	if (fnmatch(SCRIPT_NAMES, path_name(path), FNM_EXTMATCH) == 0)
		return true;

	/* On some filesystems every file is executable. */
	auto_close const int fd =
		status->st_mode & 0111 ? open(path, O_RDONLY | O_CLOEXEC) : -EBADF;
	char start[5] = "";

	return fd >= 0 && file_read_at(fd, start, sizeof(start) - 1, 0) > 0 &&
	       (text_after(start, "#!") || text_equal(start, "\177ELF"));
}

struct reference_source {
	struct references *references;
	enum origin origin;
};

/* NOLINTNEXTLINE(misc-no-recursion): MAX_FILES bounds it */
static void add_named(const char *path, void *context)
{
	const struct reference_source *naming = context;

	add(naming->references, path, naming->origin);
}

/* Whether TEXT has the first LENGTH bytes of NAME as a word, followed by one of FOLLOWERS if any.
 */
static bool mentions(const char *text, const char *name, size_t length, const char *followers)
{
	const size_t size = strlen(text);

	for (const char *at = text;
	     length && (at = memmem(at, size - (size_t)(at - text), name, length)); at++) {
		const char next = at[length];

		if (at > text && strchr(NAME_CHARACTERS "-", at[-1]))
			continue;
		if (followers ? next && strchr(followers, next)
			      : !next || !strchr(NAME_CHARACTERS "-", next))
			return true;
	}
	return false;
}

/* A module is imported without its ending. */
static bool mentions_file(const char *text, const char *name)
{
	if (text_equal(name, "__init__.py") || mentions(text, name, strlen(name), NULL))
		return true;
	return fnmatch("*.@(py|rb|lua|?(c|m)@(js|ts))", name, FNM_EXTMATCH) == 0 &&
	       mentions(text, name, (size_t)(strrchr(name, '.') - name), NULL);
}

/* A script finds these in many ways, but has to spell their names. */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_FOLDER_DEPTH and MAX_FILES bound it */
static void add_siblings(struct references *references, const char *folder, const char *text,
			 int depth)
{
	const bool is_home = path_below(references->home->real, folder);
	auto_close const int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_listing struct listing listing = { 0 };
	char path[PATH_MAX];

	listing_read(fd, "", &listing);
	for (int i = 0; i < listing.count; i++) {
		const char *name = listing.entries[i]->d_name;

		if (path_join(path, folder, name) < 0)
			continue;
		if (listing.entries[i]->d_type != DT_DIR) {
			if (mentions_file(text, name))
				add(references, path, is_home ? ORIGIN_SCRIPT : ORIGIN_SIBLING);
		} else if (!is_home && depth < MAX_FOLDER_DEPTH && *name != '.' &&
			   mentions(text, name, strlen(name), "/. \n\"'")) {
			add_siblings(references, path, text, depth + 1);
		}
	}
}

/* Node looks for a script's packages in the folders above it. */
static void add_packages(struct references *references, const char *script)
{
	char folder[PATH_MAX];
	char path[PATH_MAX];

	text_copy(folder, sizeof(folder), script);
	for (path_pop(folder); !path_below(references->home->real, folder); path_pop(folder)) {
		if (path_join(path, folder, "package.json") < 0 || access(path, F_OK) < 0)
			continue;
		layout_offer(references->layout, path);
		if (path_join(path, folder, "node_modules") == 0)
			layout_offer(references->layout, path);
		return;
	}
}

/* IS_WHOLE if the jail has all of the script's folder anyway. */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_FILES bounds it */
static void follow_script(struct references *references, const char *real, bool is_whole)
{
	auto_free char *text = NULL;
	char folder[PATH_MAX];

	if (file_read_path(real, MAX_TEXT_BYTES, &text) < 0 || text_after(text, "\177ELF"))
		return;

	text_copy(folder, sizeof(folder), real);
	path_pop(folder);
	command_paths_each(text, folder, add_named,
			   &(struct reference_source){ references, ORIGIN_SCRIPT });
	if (is_whole)
		return;
	add_siblings(references, folder, text, 0);
	if (fnmatch("*.?(c|m)@(js|ts)", real, FNM_EXTMATCH) == 0)
		add_packages(references, real);
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_FILES bounds it */
static void follow_folder(struct references *references, const char *real)
{
	auto_close const int fd = open(real, O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_listing struct listing listing = { 0 };
	char path[PATH_MAX];

	listing_read(fd, "", &listing);
	for (int i = 0; i < listing.count; i++) {
		const struct dirent *entry = listing.entries[i];

		if (entry->d_type != DT_DIR && path_join(path, real, entry->d_name) == 0)
			add(references, path, ORIGIN_COMMAND);
	}
}

static bool is_credential(const char *real, bool is_program, enum origin origin)
{
	const bool is_text = is_program || text_ends_with(real, ".md");
	auto_free char *text = NULL;

	/* These are the person's settings themselves, as much as the file that names them. */
	if (origin == ORIGIN_PATH || (origin == ORIGIN_COMMAND && is_program))
		return !is_program && credentials_have_name(path_name(real), false) &&
		       !text_ends_with(real, ".pem");
	if (!is_program && credentials_have_name(path_name(real), true))
		return true;
	if (file_read_path(real, MAX_TEXT_BYTES, &text) < 0)
		return !is_program;
	return is_text ? credentials_are_in_code(text) : credentials_are_in_settings(text);
}

static bool may_bring(const struct references *references, const char *real,
		      const struct stat *status, enum origin origin)
{
	const bool is_program = references_is_program(real, status);

	if (origin == ORIGIN_PROJECT || references->seen.count > MAX_FILES ||
	    layout_is_masked(references->layout, real))
		return false;
	if (S_ISDIR(status->st_mode))
		return origin == ORIGIN_PATH && !layout_hides_within(references->layout, real);
	if (!S_ISREG(status->st_mode) || (origin == ORIGIN_SCRIPT && !is_program))
		return false;
	return !is_credential(real, is_program, origin);
}

static void note_missing(struct references *references, const char *real, const struct stat *status,
			 enum origin origin)
{
	const bool is_guessed = origin == ORIGIN_SCRIPT || origin == ORIGIN_SIBLING;

	/* Such as / and /tmp in any command; or what a hook is there to protect. */
	if (S_ISDIR(status->st_mode) &&
	    (is_guessed || layout_hides_within(references->layout, real)))
		return;
	if (is_guessed && layout_is_masked(references->layout, real))
		return;
	if (argz_count(references->missing.items, references->missing.size) < MAX_MISSING)
		text_list_add(&references->missing, home_abbreviate(references->home, real).text);
}

static bool is_elsewhere(const struct layout *layout, const char *real)
{
	const struct mount *holder = layout_holder(layout, real);

	return holder && (holder->kind == MOUNT_PROC || holder->kind == MOUNT_DEV);
}

/* A hook's log is the jail's own to write, in a folder that it may lack. */
static bool keep_log(struct references *references, const char *real)
{
	const struct mount *holder = layout_holder(references->layout, real);
	char folder[PATH_MAX];

	if (fnmatch("*.@(log|jsonl)", real, FNM_EXTMATCH) != 0)
		return false;

	text_copy(folder, sizeof(folder), real);
	path_pop(folder);
	if (holder && holder->kind == MOUNT_KEPT && *path_below(folder, holder->key.path))
		kept_make_mountpoint(holder->source, path_below(folder, holder->key.path), true);
	return true;
}

/* Returns whether the jail has the file afterwards. */
static bool bring(struct references *references, const char *path, const char *real,
		  const struct stat *status, enum origin origin)
{
	struct layout *layout = references->layout;
	char linked[PATH_MAX];

	if (!layout_shows(layout, real) && !may_bring(references, real, status, origin))
		return false;

	layout_follow(layout, path, linked);
	if (references_is_program(real, status))
		toolchains_add_program(layout, real);
	layout_offer(layout, real);
	return layout_shows(layout, real);
}

/* The system's own programs name much, and need nothing. */
static bool is_systems(const struct references *references, const char *real)
{
	const struct mount *holder = layout_holder(references->layout, real);

	return holder && holder->kind == MOUNT_READ && text_equal(holder->key.path, "/usr");
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_FILES bounds it */
static void add(struct references *references, const char *path, enum origin origin)
{
	const struct path_key *copied = path_map_nearest(&references->copied, path);
	const bool is_copy = copied && text_equal(copied->path, path);
	char real[PATH_MAX];
	char folder[PATH_MAX];
	struct stat status;

	if (layout_resolve(references->layout, path, real) < 0 || stat(real, &status) < 0 ||
	    is_elsewhere(references->layout, real) || (!is_copy && keep_log(references, real)))
		return;

	/* What was left out of a copied folder stays out. */
	if (!is_copy && (copied || !bring(references, path, real, &status, origin)))
		return note_missing(references, real, &status, origin);
	if (origin == ORIGIN_PROJECT || is_systems(references, real) ||
	    references->seen.count > MAX_FILES || path_map_get(&references->seen, real) ||
	    !path_map_put(&references->seen, real, sizeof(struct path_key)))
		return;

	text_copy(folder, sizeof(folder), real);
	path_pop(folder);
	if (references_is_program(real, &status))
		follow_script(references, real,
			      is_copy || layout_shows(references->layout, folder));
	else if (S_ISDIR(status.st_mode) && origin == ORIGIN_PATH && !is_copy)
		follow_folder(references, real);
	else if (text_ends_with(real, ".md"))
		references_add_imports(references, real);
}

void references_add_path(struct references *references, const char *folder, const char *path)
{
	char located[PATH_MAX];
	struct error ignored;

	path = text_after(path, "file://") ?: path;
	if ((folder || *path == '/' || *path == '~') &&
	    places_locate(path, folder, located, &ignored) == 0)
		add(references, located, ORIGIN_PATH);
}

void references_add_command(struct references *references, const char *command)
{
	command_paths_each(command, NULL, add_named,
			   &(struct reference_source){ references, ORIGIN_COMMAND });
}

void references_check_command(struct references *references, const char *command)
{
	command_paths_each(command, NULL, add_named,
			   &(struct reference_source){ references, ORIGIN_PROJECT });
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_FILES bounds it */
void references_add_imports(struct references *references, const char *path)
{
	auto_free char *text = NULL;
	char folder[PATH_MAX];
	char located[PATH_MAX];
	struct error ignored;

	if (file_read_path(path, MAX_TEXT_BYTES, &text) < 0)
		return;

	text_copy(folder, sizeof(folder), path);
	path_pop(folder);
	for (char *rest = text + (text_after(text, TEXT_BOM) ? strlen(TEXT_BOM) : 0), *word;
	     (word = strsep(&rest, " \t\r\n"));) {
		if (*word == '@' && word[1] &&
		    places_locate(word + 1, folder, located, &ignored) == 0)
			add(references, located, ORIGIN_COMMAND);
	}
}

void references_release(struct references *references)
{
	path_map_clear(&references->copied);
	path_map_clear(&references->seen);
	text_list_release(&references->missing);
}
