#include "run/home/outside_work.h"

#include <fcntl.h>

#include "policy/git/files.h"
#include "shared/base/clock.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define MAX_NAMED 10
#define MAX_FILES_SEARCHED 100000 /* a larger folder is taken to have changed */

static const struct {
	const char *place;
	const char *name;
} temporary[] = { { "/tmp", "tmp" }, { "/var/tmp", "var-tmp" } };

static const char *const temporary_variables[] = { "TMPDIR", "TMP", "TEMP" };

/* A worktree points to the git directory, and a clone has the workspace for a remote. */
static bool is_our_checkout(const struct outside_work *work, int folder_fd, const char *name,
			    const char *path)
{
	auto_close const int fd = file_open_beneath(folder_fd, name, O_PATH | O_DIRECTORY);
	auto_content struct content content = { 0 };
	char named[PATH_MAX];
	char real[PATH_MAX];

	if (fd < 0)
		return false;
	if (git_file_read(fd, ".git/config", &content) == 0) {
		snprintf(named, sizeof(named), "url = %s", work->workspace);
		return strstr(content.bytes, named);
	}
	if (git_file_read(fd, ".git", &content) < 0)
		return false;

	git_trim_line_ends(content.bytes);
	const char *target = text_after(content.bytes, GIT_POINTER_PREFIX);

	return target && path_from(named, path, target) == 0 && path_resolve(named, real) == 0 &&
	       layout_is_guarded(work->layout, real);
}

struct tmp_cleaning {
	const struct outside_work *work;
	const char *beside; /* the workspace's folder, if that is in there */
};

static bool is_work(int folder_fd, const char *name, const char *path, void *context)
{
	const struct tmp_cleaning *cleaning = context;
	struct stat status;

	if (fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	if (S_ISDIR(status.st_mode))
		return is_our_checkout(cleaning->work, folder_fd, name, path);
	return cleaning->beside && path_below(path, cleaning->beside) &&
	       !path_map_get(&cleaning->work->layout->mounts, path);
}

static void clean(const struct outside_work *work, const char *folder, const char *place)
{
	auto_close const int fd = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct tmp_cleaning cleaning = { .work = work };

	if (path_below(work->parent, place))
		cleaning.beside = work->parent;
	if (fd >= 0)
		folder_prune(fd, place, is_work, &cleaning);
}

static void lay_out_runtime_folder(struct jail_spec *spec)
{
	char place[64];

	if (!getenv("XDG_RUNTIME_DIR"))
		return;
	snprintf(place, sizeof(place), JAIL_RUNTIME_FOLDERS "/%u", getuid());
	layout_put(&spec->layout, MOUNT_SCRATCH, NULL, place);
	environment_set(&spec->environment, "XDG_RUNTIME_DIR", place);
}

/* Beside a workspace such as /tmp/x all is kept, so temporary files are sent elsewhere. */
static void set_temporary_variables(const struct outside_work *work,
				    struct environment *environment)
{
	const bool keeps_tmp = text_equal(work->parent, "/tmp");
	const char *folder = keeps_tmp ? "/var/tmp" : "/tmp";

	for (size_t i = 0; i < COUNT_OF(temporary_variables); i++) {
		if (getenv(temporary_variables[i]))
			environment_set(environment, temporary_variables[i], folder);
	}
	if (keeps_tmp)
		environment_set(environment, "TMPDIR", folder);
}

int outside_work_lay_out(struct outside_work *work, struct jail_spec *spec, const char *slot,
			 const char *workspace)
{
	char folder[PATH_MAX];

	*work = (struct outside_work){ .layout = &spec->layout,
				       .workspace = workspace,
				       .start_ns = clock_ns(CLOCK_REALTIME_COARSE) };
	text_copy(work->parent, sizeof(work->parent), workspace);
	path_pop(work->parent);
	for (size_t i = 0; i < COUNT_OF(temporary); i++) {
		int r = path_join(folder, slot, temporary[i].name);
		if (r == 0)
			r = folder_make_all(AT_FDCWD, folder, 0700);
		if (r >= 0)
			r = checked(chmod(folder, S_ISVTX | ACCESSPERMS));
		if (r < 0)
			return r;

		clean(work, folder, temporary[i].place); /* after a run that was killed */
		layout_put(&spec->layout, MOUNT_KEPT, folder, temporary[i].place);
	}
	set_temporary_variables(work, &spec->environment);
	lay_out_runtime_folder(spec);
	return 0;
}

void outside_work_keep_parent(const struct outside_work *work, const struct home *home)
{
	const struct mount *holder = layout_holder(work->layout, work->parent);
	char real[PATH_MAX];
	char place[PATH_MAX];

	if (holder && holder->kind == MOUNT_SCRATCH)
		home_keep(home, work->layout, &(struct home_folder){ .path = work->parent }, real,
			  place);
}

void outside_work_clean(const struct outside_work *work)
{
	for (size_t i = 0; work->layout && i < COUNT_OF(temporary); i++) {
		const struct mount *mount = path_map_get(&work->layout->mounts, temporary[i].place);

		if (mount && mount->kind == MOUNT_KEPT)
			clean(work, mount->source, temporary[i].place);
	}
}

struct work_search {
	const struct outside_work *work;
	const struct home *home;
	const struct text_list *caches;
	const struct mount *kept;
	char path[PATH_MAX]; /* in the jail */
	long files;
	int named;
};

static bool is_provided(const struct work_search *search)
{
	return path_map_get(&search->work->layout->mounts, search->path) ||
	       text_list_has(search->caches, search->path);
}

/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
static bool has_changed(struct work_search *search, int folder_fd, const char *name)
{
	auto_listing struct listing listing = { 0 };
	struct stat status;
	bool changed = false;

	if (is_provided(search) || text_equal(name, "__pycache__") ||
	    fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	if (++search->files > MAX_FILES_SEARCHED)
		return true;
	if (!S_ISDIR(status.st_mode))
		return timespec_to_ns(status.st_ctim) >= search->work->start_ns;

	auto_close const int fd = file_open_beneath(folder_fd, name, O_PATH | O_DIRECTORY);

	listing_read(fd, "", &listing);
	for (int i = 0; !changed && i < listing.count; i++) {
		const int length = path_push(search->path, listing.entries[i]->d_name);

		changed = length < 0 || has_changed(search, fd, listing.entries[i]->d_name);
		if (length >= 0)
			search->path[length] = '\0';
	}
	return changed;
}

static void name_work(struct work_search *search)
{
	if (search->named++ < MAX_NAMED)
		log_line(
			"%s is outside the workspace, so only the jail has it; it is kept in %s/%s",
			search->path, search->kept->source,
			path_below(search->path, search->kept->key.path));
}

/* Goes down only on the way to the workspace. The home's hidden files are programs' own. */
/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
static void search_folder(struct work_search *search, int parent_fd, const char *folder)
{
	auto_close const int fd = file_open_beneath(parent_fd, folder, O_PATH | O_DIRECTORY);
	const bool is_home = text_equal(search->path, search->home->place);
	auto_listing struct listing listing = { 0 };

	listing_read(fd, "", &listing);
	for (int i = 0; i < listing.count; i++) {
		const char *name = listing.entries[i]->d_name;
		const int length = path_push(search->path, name);
		if (length < 0)
			continue;

		search->files = 0;
		if (path_below(search->work->workspace, search->path) && !is_provided(search))
			search_folder(search, fd, name);
		else if (!(is_home && *name == '.') && has_changed(search, fd, name))
			name_work(search);
		search->path[length] = '\0';
	}
}

static bool may_hold_work(const struct work_search *search, const struct mount *mount)
{
	const char *place = mount->key.path;

	if (mount->kind != MOUNT_KEPT)
		return false;
	for (size_t i = 0; i < COUNT_OF(temporary); i++) {
		if (text_equal(place, temporary[i].place))
			return true;
	}
	return text_equal(place, search->home->place) || path_below(search->work->workspace, place);
}

static void search_mount(void *record, void *context)
{
	const struct mount *mount = record;
	struct work_search *search = context;

	if (!may_hold_work(search, mount))
		return;

	auto_close const int fd = open(mount->source, O_PATH | O_DIRECTORY | O_CLOEXEC);

	search->kept = mount;
	text_copy(search->path, sizeof(search->path), mount->key.path);
	search_folder(search, fd, "");
}

void outside_work_report(const struct outside_work *work, const struct home *home,
			 const struct text_list *caches)
{
	struct work_search search = { .work = work, .home = home, .caches = caches };

	path_map_each(&work->layout->mounts, search_mount, &search);
	if (search.named > MAX_NAMED)
		log_line("and %d more like those", search.named - MAX_NAMED);
}
