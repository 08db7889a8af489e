#include "run/home/settings.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "jail/tree/cow_layers.h"
#include "jail/tree/kept.h"
#include "run/home/credentials.h"
#include "run/home/presets.h"
#include "shared/base/thread.h"
#include "shared/fs/inotify.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

/* Past either, a subfolder is shown by an overlay, which costs the same at any size. */
#define MAX_COPIED_FILES 1000
#define MAX_COPIED_BYTES (16 * MIB)
#define MAX_DEPTH 32
#define MAX_LEFT_OUT 64
#define MAX_KEY_DEPTH 3 /* of the search for credentials in a large subfolder */

/* In any tool's folder these are its records, and no settings. */
#define RECORDS_AT_TOP                                                                      \
	"@(*.jsonl|*.sqlite*|*.db|*.db-*|*.log|*.lock|*.sock|*.pid|*.tmp|*.tmp.*|*~|*.bak|" \
	"*.backup*|backups|cache|debug|log|logs|tmp)"
#define RECORDS_ANYWHERE "@(.git|__pycache__)"
#define INSTALLED_PACKAGES "@(node_modules|site-packages)"
#define SETTINGS_NAMES "*.@(json|jsonc|toml|yaml|yml|md)"

/* An entry of a folder of settings, under all its names. */
struct settings_entry {
	char path[PATH_MAX];
	char place[PATH_MAX];
	char real[PATH_MAX];
	struct copy copy;
	struct stat status;
	int depth;     /* 0 for the folder itself */
	bool is_small; /* it has been measured, or a folder above it has */
};

struct settings_walk {
	const struct settings *settings;
	const struct settings_source *source;
	/* SETTINGS, to add notes and mounts to. It is NULL once the jail runs. */
	struct settings *at_start;
	struct text_list *top_files;
	struct error *error;
};

int settings_add(struct settings *settings, const char *originals,
		 const struct settings_source *source)
{
	const struct settings_source *other;

	STAILQ_FOREACH(other, &settings->sources, next) {
		if (text_equal(other->place, source->place))
			return 0;
	}

	auto_free struct settings_source *added = malloc(sizeof(*added));
	if (!added)
		return -ENOMEM;
	*added = *source;

	const int r =
		copy_locate(settings->references->layout, originals, added->place, &added->copy);
	if (r < 0)
		return r;
	STAILQ_INSERT_TAIL(&settings->sources, added, next);
	added = NULL;
	return 0;
}

bool settings_have_name(const char *name)
{
	return fnmatch(SETTINGS_NAMES, name, FNM_EXTMATCH) == 0;
}

static void list_path(const struct settings *settings, struct text_list *list, const char *path)
{
	if (argz_count(list->items, list->size) < MAX_LEFT_OUT)
		text_list_add(list, home_abbreviate(settings->references->home, path).text);
}

bool settings_note_unreadable(struct settings *settings, const char *path)
{
	char closed[PATH_MAX];

	if (access(path, R_OK) == 0 || errno != EACCES)
		return false;

	text_copy(closed, sizeof(closed), path);
	while (*path_name(closed) && access(closed, F_OK) < 0)
		path_pop(closed);
	list_path(settings, &settings->unreadable, closed);
	return true;
}

static int fail(struct error *error, int code, const char *path)
{
	return error_wrap(error, code, "cannot copy %s into the jail", path);
}

static void note_left_out(struct settings *settings, const char *path)
{
	if (!settings_note_unreadable(settings, path))
		list_path(settings, &settings->left_out, path);
}

static void leave_out(const struct settings_walk *walk, const struct settings_entry *entry)
{
	copy_forget(&entry->copy);
	if (walk->at_start)
		note_left_out(walk->at_start, entry->path);
}

/* Another source, a cache or a toolchain has that place. */
static bool is_taken(const struct settings_walk *walk, const char *place)
{
	const struct settings_source *source;

	STAILQ_FOREACH(source, &walk->settings->sources, next) {
		if (text_equal(source->place, place))
			return true;
	}

	const struct mount *mount =
		path_map_get(&walk->settings->references->layout->mounts, place);

	return mount && mount->kind != MOUNT_MASK;
}

static bool is_excluded(const struct settings_walk *walk, const char *name, int depth)
{
	if (fnmatch(RECORDS_ANYWHERE, name, FNM_EXTMATCH) == 0)
		return true;
	return depth == 1 && (fnmatch(RECORDS_AT_TOP, name, FNM_EXTMATCH) == 0 ||
			      preset_matches(walk->source->preset, "exclude", name));
}

static int note_copy(const struct settings_walk *walk, const struct settings_entry *entry)
{
	if (!walk->at_start)
		return 0;

	struct references *references = walk->at_start->references;
	const int r = references_note_copy(references, entry->path);

	return r < 0 ? r : references_note_copy(references, entry->place);
}

static int copy_file(const struct settings_walk *walk, const struct settings_entry *entry)
{
	const char *name = path_name(entry->path);
	auto_free char *bytes = NULL;

	if (walk->top_files && entry->depth == 1 && settings_have_name(name) &&
	    text_list_add(walk->top_files, entry->real) < 0)
		return -ENOMEM;
	if (copy_is_current(&entry->copy, &entry->status))
		return note_copy(walk, entry);

	const ssize_t length = file_read_path(entry->real, COPY_MAX_BYTES, &bytes);
	if (length == -EFBIG || length == -EACCES || length == -ENOENT) {
		leave_out(walk, entry);
		return 0;
	}

	const int r = length < 0 ? (int)length
				 : copy_update(&entry->copy, bytes, (size_t)length, &entry->status);

	return r < 0 ? r : note_copy(walk, entry);
}

struct copy_allowance {
	int folder_fd;
	long files;
	long long bytes;
};

static int count_entry(const struct walk_entry *entry, void *context)
{
	struct copy_allowance *left = context;
	struct stat status;

	if (fnmatch(RECORDS_ANYWHERE, entry->name, FNM_EXTMATCH) == 0)
		return WALK_SKIP;
	if (entry->type == DT_REG && fstatat(left->folder_fd, entry->path, &status, 0) == 0)
		left->bytes -= status.st_size;
	return --left->files < 0 || left->bytes < 0 ? -E2BIG : 0;
}

static bool is_small(const char *folder)
{
	auto_close const int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct copy_allowance left = { fd, MAX_COPIED_FILES, MAX_COPIED_BYTES };

	return folder_walk(fd, "",
			   &(struct folder_visitor){ .visit = count_entry, .context = &left }) !=
	       -E2BIG;
}

static int find_key(const struct walk_entry *entry, UNUSED void *context)
{
	if (entry->type != DT_DIR)
		return credentials_have_name(entry->name, false) ? -EEXIST : 0;
	if (entry->depth == MAX_KEY_DEPTH ||
	    fnmatch(RECORDS_ANYWHERE, entry->name, FNM_EXTMATCH) == 0 ||
	    fnmatch(INSTALLED_PACKAGES, entry->name, FNM_EXTMATCH) == 0)
		return WALK_SKIP;
	return 0;
}

static int skip_unreadable(UNUSED const char *path, UNUSED int code, UNUSED void *context)
{
	return 0;
}

/* Whether a key file, such as a skill's .env, is near the top. Installed packages are skipped. */
static bool holds_key(const char *folder)
{
	auto_close const int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	const struct folder_visitor visitor = { .visit = find_key, .fail = skip_unreadable };

	return fnmatch(INSTALLED_PACKAGES, path_name(folder), FNM_EXTMATCH) != 0 &&
	       folder_walk(fd, "", &visitor) == -EEXIST;
}

static int copy_entries(const struct settings_walk *walk, const struct settings_entry *folder);

/*
 * A link's folder is measured anew, since the one that holds the link was measured without it. An
 * overlay can leave nothing out, so a large folder with a key in it is taken entry by entry.
 */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static int copy_subfolder(const struct settings_walk *walk, struct settings_entry *entry,
			  bool is_linked)
{
	struct layout *layout = walk->settings->references->layout;

	if (entry->depth > MAX_DEPTH || access(entry->real, R_OK | X_OK) < 0 ||
	    (is_linked && layout_hides_within(layout, entry->real))) {
		leave_out(walk, entry);
		return 0;
	}
	if (is_linked || !entry->is_small)
		entry->is_small = is_small(entry->real);
	if (entry->is_small || holds_key(entry->real)) {
		const int r = note_copy(walk, entry);

		return r < 0 ? r : copy_entries(walk, entry);
	}

	copy_forget(&entry->copy);
	const int r = cow_layers_add(layout, entry->real, entry->place, true);
	if (r == -EPERM)
		leave_out(walk, entry);
	return r == -EPERM ? 0 : r;
}

/* A script looks for its parts beside its real path, and the workspace is seen through the view. */
static int copy_as_link(const struct settings_walk *walk, const struct settings_entry *entry,
			const char *target)
{
	if (!walk->at_start)
		return 0;

	const int r = copy_update_link(&entry->copy, target);
	if (r < 0)
		return r;
	references_add_path(walk->at_start->references, NULL, target);
	return note_copy(walk, entry);
}

static bool is_credential(const struct settings_walk *walk, const struct settings_entry *entry)
{
	const bool by_word = entry->depth == 1 && S_ISREG(entry->status.st_mode) &&
			     !references_is_program(entry->real, &entry->status);

	return layout_is_masked(walk->settings->references->layout, entry->real) ||
	       (!S_ISDIR(entry->status.st_mode) &&
		(credentials_have_name(path_name(entry->path), by_word) ||
		 credentials_have_name(path_name(entry->real), false)));
}

/* ENTRY's real path is still that of the link, if it is one. */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static int copy_entry(const struct settings_walk *walk, struct settings_entry *entry, bool is_link)
{
	const struct layout *layout = walk->settings->references->layout;
	char target[PATH_MAX];

	if (is_link || layout_is_guarded(layout, entry->real)) {
		const int r = layout_resolve(layout, entry->real, target);

		if (r == -EPERM && is_link && path_resolve(entry->real, target) == 0)
			return copy_as_link(walk, entry, target);
		if (r == -EACCES)
			leave_out(walk, entry);
		if (r < 0) {
			copy_forget(&entry->copy);
			return 0;
		}
		strcpy(entry->real, target);
	}
	if (stat(entry->real, &entry->status) < 0)
		return 0;

	if (is_credential(walk, entry))
		leave_out(walk, entry);
	else if (S_ISDIR(entry->status.st_mode))
		return walk->at_start ? copy_subfolder(walk, entry, is_link) : 0;
	else if (is_link && references_is_program(entry->real, &entry->status))
		return copy_as_link(walk, entry, entry->real);
	else if (S_ISREG(entry->status.st_mode))
		return copy_file(walk, entry);
	return 0;
}

static int enter(const struct settings_entry *folder, const char *name,
		 struct settings_entry *ret_entry)
{
	ret_entry->depth = folder->depth + 1;
	ret_entry->is_small = folder->is_small;
	if (path_join(ret_entry->path, folder->path, name) < 0 ||
	    path_join(ret_entry->place, folder->place, name) < 0 ||
	    path_join(ret_entry->real, folder->real, name) < 0)
		return -ENAMETOOLONG;
	return copy_locate_child(&folder->copy, name, &ret_entry->copy);
}

static void forget_removed(const struct settings_walk *walk, const struct settings_entry *folder)
{
	auto_listing struct listing listing = { 0 };
	struct settings_entry entry;
	struct stat status;

	copy_list_originals(&folder->copy, &listing);
	for (int i = 0; i < listing.count; i++) {
		const char *name = listing.entries[i]->d_name;

		if (enter(folder, name, &entry) == 0 &&
		    (is_excluded(walk, name, entry.depth) ||
		     (lstat(entry.real, &status) < 0 && errno == ENOENT)))
			copy_forget(&entry.copy);
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static int copy_entries(const struct settings_walk *walk, const struct settings_entry *folder)
{
	auto_close const int fd = open(folder->real, O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_listing struct listing listing = { 0 };
	struct settings_entry entry;

	/* Removals wait for the next start, since an editor may remove a file to save it. */
	if (walk->at_start)
		forget_removed(walk, folder);
	listing_read(fd, "", &listing);
	for (int i = 0; i < listing.count; i++) {
		const char *name = listing.entries[i]->d_name;

		int r = enter(folder, name, &entry);
		if (r == 0 && !is_excluded(walk, name, entry.depth) && !is_taken(walk, entry.place))
			r = copy_entry(walk, &entry, listing.entries[i]->d_type == DT_LNK);
		if (r < 0)
			return *walk->error->message ? r : fail(walk->error, r, entry.path);
	}
	return 0;
}

static int copy_folder(const struct settings_walk *walk, const char *real)
{
	struct settings_entry folder = { .copy = walk->source->copy };

	strcpy(folder.path, walk->source->path);
	strcpy(folder.place, walk->source->place);
	strcpy(folder.real, real);
	return copy_entries(walk, &folder);
}

static int copy_without_credentials(const struct settings_walk *walk, const char *real)
{
	const struct settings_source *source = walk->source;
	struct references *references = walk->at_start->references;
	auto_free char *text = NULL;
	struct stat status;

	ssize_t length = stat(real, &status) < 0 ? last_error()
						 : file_read_path(real, COPY_MAX_BYTES, &text);
	if (length == -ENOENT || length == -EINVAL) {
		copy_forget(&source->copy);
		return 0;
	}
	if (length < 0)
		return (int)length;

	if (!text_ends_with(real, ".md") && credentials_remove(text)) {
		length = (ssize_t)strlen(text);
		text_list_add(&walk->at_start->stripped,
			      home_abbreviate(references->home, source->path).text);
	}
	if (text_list_add(walk->top_files, real) < 0 ||
	    references_note_copy(references, source->path) < 0 ||
	    references_note_copy(references, source->place) < 0)
		return -ENOMEM;
	return copy_update(&source->copy, text, (size_t)length, &status);
}

/* An agent files a worktree under its main checkout, and takes trust from the folders above. */
static bool is_our_project(const char *path, void *context)
{
	const struct settings *settings = context;
	char git[PATH_MAX];

	return path_below(settings->folder, path) || path_below(path, settings->workspace) ||
	       (path_join(git, path, ".git") == 0 &&
		layout_is_guarded(settings->references->layout, git));
}

static int copy_state(const struct settings_walk *walk, const char *real)
{
	const struct copy *copy = &walk->source->copy;
	char original[PATH_MAX];

	const int r = merge_state(copy, real, is_our_project, walk->at_start);
	if (r == -EINVAL)
		return 0; /* it is no regular file */
	if (r == -EBADMSG)
		return text_list_add(&walk->at_start->left_out, real);
	if (r < 0 || path_join(original, copy->originals, copy->original) < 0)
		return r;
	return text_list_add(walk->top_files, original);
}

/* A login that cannot be saved still works in the jail, so it holds up no run. */
static int copy_login(const struct settings_walk *walk, const char *real)
{
	const int r = merge_login(&walk->source->copy, real);
	if (r >= 0 || r == -EINVAL)
		return 0;

	error_wrap(walk->error, r, "cannot keep %s the same as the jail's login",
		   walk->source->path);
	if (!walk->at_start)
		return r;
	log_line("%s", walk->error->message);
	return 0;
}

static bool is_too_large(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && status.st_size > (off_t)COPY_MAX_BYTES;
}

static int copy_source(const struct settings_walk *walk)
{
	const struct settings_source *source = walk->source;
	struct layout *layout = walk->settings->references->layout;
	char real[PATH_MAX];

	*walk->error->message = '\0';
	if ((access(source->path, R_OK) < 0 && errno == EACCES) || is_too_large(source->path)) {
		if (walk->at_start)
			note_left_out(walk->at_start, source->path);
		return 0;
	}

	int r = layout_resolve(layout, source->path, real);
	if (r == -ENOENT)
		r = path_resolve(source->path, real);
	/* It is a link into the workspace, as in a repository of dotfiles. */
	if (r == -EPERM && walk->at_start && path_resolve(source->path, real) == 0)
		r = copy_update_link(&source->copy, real);
	else if (r < 0)
		return 0;
	else if (source->kind == SOURCE_FOLDER)
		r = copy_folder(walk, real);
	else if (source->kind == SOURCE_LOGIN)
		r = copy_login(walk, real);
	else if (source->kind == SOURCE_FILE)
		r = copy_without_credentials(walk, real);
	else
		r = copy_state(walk, real);
	return r < 0 && !*walk->error->message ? fail(walk->error, r, source->path) : r;
}

int settings_copy(struct settings *settings, struct error *error)
{
	struct settings_source *source;

	STAILQ_FOREACH(source, &settings->sources, next) {
		const int r = copy_source(&(struct settings_walk){ settings, source, settings,
								   &source->top_files, error });
		if (r < 0)
			return r;
	}
	return 0;
}

static bool is_followed(const struct settings_source *source)
{
	return source->kind == SOURCE_FOLDER || source->kind == SOURCE_LOGIN;
}

int settings_refresh(const struct settings *settings, struct error *error)
{
	const struct settings_source *source;
	struct error latest;
	int failure = 0;

	STAILQ_FOREACH(source, &settings->sources, next) {
		if (!is_followed(source))
			continue;

		const int r = copy_source(
			&(struct settings_walk){ settings, source, NULL, NULL, &latest });
		if (r < 0) {
			failure = r;
			*error = latest;
		}
	}
	return failure;
}

void settings_release(struct settings *settings)
{
	for (struct settings_source *source; (source = STAILQ_FIRST(&settings->sources));) {
		STAILQ_REMOVE_HEAD(&settings->sources, next);
		text_list_release(&source->top_files);
		free(source);
	}
	text_list_release(&settings->stripped);
	text_list_release(&settings->left_out);
	text_list_release(&settings->unreadable);
}

/* The refresher polls too, since inotify misses a link's target and network filesystems. */
#define ROUND_MS 2000
#define PAUSE_MS 5 /* between rounds, however fast the events come */
#define EVENTS (IN_CLOSE_WRITE | IN_MOVED_TO | IN_DELETE | IN_ONLYDIR)

static void ignore_event(UNUSED const struct inotify_event *event, UNUSED void *context)
{
}

static void *follow(void *context)
{
	struct refresher *refresher = context;
	struct pollfd sources[] = {
		{ .fd = refresher->stop_fd, .events = POLLIN },
		{ .fd = refresher->inotify_fd, .events = POLLIN },
	};

	while (poll(sources, 1, PAUSE_MS) <= 0) {
		poll(sources, COUNT_OF(sources), ROUND_MS);
		if (sources[1].revents)
			inotify_drain(refresher->inotify_fd, ignore_event, NULL);
		settings_refresh(refresher->settings, &refresher->error);
	}
	return NULL;
}

static void watch(int inotify_fd, const struct settings_source *source)
{
	char folder[PATH_MAX];

	if (path_resolve(source->path, folder) < 0)
		return;
	if (source->kind == SOURCE_LOGIN) {
		path_pop(folder);
		inotify_add_watch(inotify_fd, source->copy.kept, EVENTS);
	}
	inotify_add_watch(inotify_fd, folder, EVENTS);
}

int refresher_start(struct refresher *refresher, const struct settings *settings)
{
	const struct settings_source *source;
	bool has_work = false;

	STAILQ_FOREACH(source, &settings->sources, next)
		has_work |= is_followed(source);
	if (!has_work)
		return 0;

	refresher->stop_fd = checked(eventfd(0, EFD_CLOEXEC));
	if (refresher->stop_fd < 0)
		return refresher->stop_fd;

	refresher->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	STAILQ_FOREACH(source, &settings->sources, next) {
		if (is_followed(source))
			watch(refresher->inotify_fd, source);
	}

	refresher->settings = settings;
	const int r = thread_start_masked(&refresher->thread, follow, refresher);
	if (r < 0) {
		refresher->settings = NULL;
		inotify_discard(refresher->inotify_fd);
		close(refresher->stop_fd);
	}
	return r;
}

void refresher_stop(struct refresher *refresher)
{
	if (!refresher->settings)
		return;

	eventfd_write(refresher->stop_fd, 1);
	pthread_join(refresher->thread, NULL);
	refresher->failure = settings_refresh(take_ptr(&refresher->settings), &refresher->error);
	inotify_discard(refresher->inotify_fd);
	close(refresher->stop_fd);
}
