#include "run/git/subfolder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>

#include "jail/tree/kept.h"
#include "policy/git/layout.h"
#include "run/git/repository.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/state/mounts.h"
#include "shared/state/state.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define RECORDS "git-records" /* in the workspace's state */
#define SPARE_PLACE VIEW_SOCKETS_IN_JAIL "/git"
#define SHARED "shared" /* in a record: stands for the folder around the common directory */
#define SETTINGS_FILE "jail.config"
#define TEXT_SIZE (2 * PATH_MAX + 64)

/* No gc, since this git sees neither the other checkouts nor may change their records. */
#define SETTINGS                                                                                \
	"[core]\n\tsparseCheckout = true\n\tsparseCheckoutCone = false\n\tsplitIndex = false\n" \
	"[index]\n\tsparse = false\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"

static const char *prefix_of(const struct repository *repository)
{
	return path_below(repository->config->workspace_root, repository->top);
}

static void write_pathspec_of_rest(const struct repository *repository, char ret[static TEXT_SIZE])
{
	snprintf(ret, TEXT_SIZE, ":(exclude,literal)%s", prefix_of(repository));
}

/* Runs git at the top of the checkout. RET_OUTPUT may be NULL. */
static int run_git(const struct repository *repository, struct git_command command,
		   struct content *ret_output)
{
	auto_close const int top_fd = checked(open(repository->top, O_PATH | O_CLOEXEC));
	auto_free char *output = NULL;
	char program[PATH_MAX];
	int status = 0;

	if (top_fd < 0 || process_find_program("git", repository->top, program) < 0)
		return -ENOENT;

	command.program = program;
	command.folder_fd = top_fd;
	const struct capturing capturing = git_command_start(&command);
	const ssize_t length = process_capture_finish(&capturing, &output, &status);
	if (length < 0)
		return (int)length;
	if (ret_output)
		*ret_output = (struct content){ take_ptr(&output), (size_t)length };
	return status == 0 ? 0 : -EIO;
}

/* DIRECTORY is a git directory, or NULL for the checkout's own. */
static int resolve(const struct repository *repository, const char *directory, const char *revision,
		   char ret_id[static GIT_OBJECT_ID_SIZE])
{
	struct git_command command = { .arguments = { "rev-parse", "--verify", revision } };
	auto_content struct content output = { 0 };
	char variable[TEXT_SIZE];

	if (directory) {
		snprintf(variable, sizeof(variable), "GIT_DIR=%s", directory);
		command.variable = variable;
	}

	const int r = run_git(repository, command, &output);
	if (r < 0)
		return r;

	git_trim_line_ends(output.bytes);
	text_copy(ret_id, GIT_OBJECT_ID_SIZE, output.bytes);
	return 0;
}

bool subfolder_is_tracked(const struct repository *repository)
{
	char revision[TEXT_SIZE];
	char tree[GIT_OBJECT_ID_SIZE];

	/* With the final slash, a submodule does not count. */
	snprintf(revision, sizeof(revision), "HEAD:%s/", prefix_of(repository));
	return resolve(repository, NULL, revision, tree) == 0;
}

/* A record that nobody has locked is that of a run which was killed. */
static void sweep_records(int records_fd)
{
	auto_listing struct listing listing = { 0 };

	listing_read(records_fd, "", &listing);
	for (int i = 0; i < listing.count; i++) {
		const char *name = listing.entries[i]->d_name;
		auto_close const int fd = file_open_beneath(records_fd, name, O_RDONLY);

		if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
			folder_remove_all(records_fd, name);
	}
}

static int make_record(struct subfolder *subfolder, char state[static PATH_MAX])
{
	if (path_push(state, RECORDS) < 0)
		return -ENAMETOOLONG;
	mkdir(state, 0700);

	auto_close const int records_fd = open(state, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (records_fd < 0 || flock(records_fd, LOCK_EX) < 0)
		return last_error();

	sweep_records(records_fd);
	if (path_push(state, "XXXXXX") < 0)
		return -ENAMETOOLONG;
	if (!mkdtemp(state))
		return last_error();

	strcpy(subfolder->record, state);
	subfolder->lock_fd = open(state, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return checked(flock(subfolder->lock_fd, LOCK_EX));
}

/* With the index's time, by which git knows which entries it has to compare by content. */
static int copy_index(const struct subfolder *subfolder, const struct repository *repository)
{
	auto_free char *bytes = NULL;
	char path[PATH_MAX];
	struct stat status;

	if (path_join(path, repository->directory, "index") < 0)
		return -ENAMETOOLONG;

	auto_close const int from = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (from < 0 || fstat(from, &status) < 0)
		return last_error();

	const ssize_t length = file_read_all(from, GIB, &bytes);
	if (length < 0)
		return (int)length;

	auto_close const int to =
		openat(subfolder->lock_fd, "index", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (to < 0)
		return last_error();

	const int r = file_write_all(to, bytes, (size_t)length);
	if (r < 0)
		return r;
	return checked(futimens(to, (struct timespec[]){ status.st_atim, status.st_mtim }));
}

/* What the person has staged stays staged within the workspace, and is left out elsewhere. */
static int make_index(const struct subfolder *subfolder, const struct repository *repository)
{
	auto_close const int paths_fd = checked(memfd_create("paths", MFD_CLOEXEC));
	auto_content struct content paths = { 0 };
	char index[TEXT_SIZE];
	char rest[TEXT_SIZE];

	snprintf(index, sizeof(index), "GIT_INDEX_FILE=%s/index", subfolder->record);
	write_pathspec_of_rest(repository, rest);

	const struct git_command reset = {
		.arguments = { "-c", "core.splitIndex=false", "reset", "-q", subfolder->start, "--",
			       rest },
		.variable = index,
	};
	const struct git_command list = { .arguments = { "ls-files", "-z", "--", rest },
					  .variable = index };
	const struct git_command skip = {
		.arguments = { "-c", "core.splitIndex=false", "-c", "index.sparse=false",
			       "update-index", "--skip-worktree", "-z", "--stdin" },
		.variable = index,
		.input_fd = paths_fd,
	};

	int r = copy_index(subfolder, repository);
	if (r == 0)
		r = run_git(repository, reset, NULL);
	if (r == 0)
		r = run_git(repository, list, &paths);
	if (r == 0)
		r = file_write_all(paths_fd, paths.bytes, paths.length);
	if (r < 0)
		return r;

	lseek(paths_fd, 0, SEEK_SET);
	return run_git(repository, skip, NULL);
}

/* Makes the record one that git can use outside the jail, with nothing of the agent's to obey. */
static int attach_to_host(const struct subfolder *subfolder, const struct repository *repository)
{
	const int r = kept_replace(subfolder->record, "commondir", repository->common);

	return r < 0 ? r : kept_replace(subfolder->record, "config.worktree", "");
}

/* Git writes it, since with reftable the file of that name is only a stub. */
static int make_head(const struct subfolder *subfolder, const struct repository *repository)
{
	const struct git_command detach = { .arguments = { "--git-dir", subfolder->record,
							   "update-ref", "--no-deref", "HEAD",
							   subfolder->start } };

	int r = attach_to_host(subfolder, repository);
	if (r == 0)
		r = kept_seed(subfolder->record, "HEAD", "ref: refs/heads/.invalid\n");
	if (r == 0)
		r = kept_make_mountpoint(subfolder->record, "reftable", true);
	return r < 0 ? r : run_git(repository, detach, NULL);
}

/* Links NAME in the record to the same in FOLDER, as the jail sees that. */
static int link_to_shared(const struct subfolder *subfolder, const struct repository *repository,
			  const char *folder, const char *name)
{
	const char *inside = path_below(folder, repository->common);
	char text[TEXT_SIZE];

	snprintf(text, sizeof(text), SHARED "/%s/%s/%s", path_name(repository->common),
		 inside ?: "", name);
	return kept_make_link(subfolder->record, name, text);
}

static int write_files(const struct subfolder *subfolder, const struct repository *repository)
{
	char pattern[PATH_MAX];
	char text[TEXT_SIZE];

	text_copy(pattern, sizeof(pattern), prefix_of(repository));
	view_config_disarm_glob(pattern);

	const struct {
		const char *name;
		const char *before;
		const char *value;
	} files[] = {
		{ "commondir", SHARED "/", path_name(repository->common) },
		{ "info/sparse-checkout", "/", pattern },
		{ "pointer", GIT_POINTER_PREFIX, SPARE_PLACE },
		{ SETTINGS_FILE, "", SETTINGS },
	};
	int r = 0;

	for (size_t i = 0; r == 0 && i < COUNT_OF(files); i++) {
		snprintf(text, sizeof(text), "%s%s\n", files[i].before, files[i].value);
		r = kept_replace(subfolder->record, files[i].name, text);
	}
	if (r == 0)
		r = link_to_shared(subfolder, repository, repository->directory, "config.worktree");
	/* A submodule's .git file leads here. */
	return r < 0 ? r : link_to_shared(subfolder, repository, repository->directory, "modules");
}

struct neighbours {
	const char *record;
	const char *common;
	char around[PATH_MAX];
};

/* Includes, linked hooks and submodules name places relative to the common directory. */
static void link_neighbour(void *record, void *context)
{
	const char *path = ((const struct path_key *)record)->path;
	const struct neighbours *neighbours = context;
	const char *rest = path_below(path, neighbours->around);
	char name[NAME_MAX + 1];
	char link[PATH_MAX];
	char target[PATH_MAX];

	if (rest && !path_below(path, neighbours->common) && path_next(&rest, name) &&
	    path_join(link, SHARED, name) == 0 && path_join(target, neighbours->around, name) == 0)
		kept_make_link(neighbours->record, link, target);
}

/* Git's variables count for every repository, so these hold on a condition. */
static void include_settings(struct environment *environment, const char *place)
{
	const char *former = environment_get(environment, "GIT_CONFIG_COUNT");
	const unsigned long count = strtoul(former ?: "0", NULL, 10);
	char name[64];
	char pattern[PATH_MAX];
	char text[TEXT_SIZE];

	text_copy(pattern, sizeof(pattern), place);
	view_config_disarm_glob(pattern);

	snprintf(name, sizeof(name), "GIT_CONFIG_KEY_%lu", count);
	snprintf(text, sizeof(text), "includeIf.gitdir:%s.path", pattern);
	environment_set(environment, name, text);
	snprintf(name, sizeof(name), "GIT_CONFIG_VALUE_%lu", count);
	snprintf(text, sizeof(text), "%s/" SETTINGS_FILE, place);
	environment_set(environment, name, text);
	snprintf(text, sizeof(text), "%lu", count + 1);
	environment_set(environment, "GIT_CONFIG_COUNT", text);
}

/* Where the checkout is shown, its .git can be covered only by something of the same type. */
static int mount_record(struct subfolder *subfolder, const struct repository *repository,
			struct jail_spec *spec)
{
	struct neighbours neighbours = { subfolder->record, repository->common, "" };
	char entry[PATH_MAX];
	char path[PATH_MAX];

	if (path_join(entry, repository->top, ".git") < 0 ||
	    path_join(path, subfolder->record, "pointer") < 0)
		return -ENAMETOOLONG;

	const char *place = entry;
	if (!text_equal(entry, repository->directory)) {
		place = SPARE_PLACE;
		layout_put(&spec->layout, MOUNT_READ, path, entry);
	}
	if (path_join(path, place, SHARED) < 0 ||
	    path_join(subfolder->view_place, path, path_name(repository->common)) < 0)
		return -ENAMETOOLONG;

	path_pop(strcpy(neighbours.around, repository->common));
	path_map_each(&spec->layout.mounts, link_neighbour, &neighbours);
	layout_put(&spec->layout, MOUNT_KEPT, subfolder->record, place);
	include_settings(&spec->environment, place);
	/* The workspace is a mount, above which git would not look. */
	environment_set(&spec->environment, "GIT_DISCOVERY_ACROSS_FILESYSTEM", "1");
	return 0;
}

int subfolder_lay_out(struct subfolder *subfolder, const struct repository *repository,
		      struct jail_spec *spec, struct error *error)
{
	char state[PATH_MAX];

	int r = state_create(repository->config, state, error);
	if (r < 0)
		return r;

	r = make_record(subfolder, state);
	if (r == 0)
		r = resolve(repository, NULL, "HEAD", subfolder->start);
	if (r == 0)
		r = make_head(subfolder, repository);
	if (r == 0)
		r = make_index(subfolder, repository);
	if (r == 0)
		r = write_files(subfolder, repository);
	if (r == 0)
		r = mount_record(subfolder, repository, spec);
	if (r < 0)
		return error_set(error, r,
				 "cannot set git up for this part of %s (%s); use it all with "
				 "--workspace, or go without git by hiding .git",
				 repository->top, strerror(-r));

	log_line("only this part of %s is in the jail; git there reads the whole history, and "
		 "commits on a HEAD of its own",
		 repository->top);
	return 0;
}

static bool changes_the_rest(const struct repository *repository, const char *start,
			     const char *commit)
{
	char rest[TEXT_SIZE];
	const struct git_command compare = { .arguments = { "diff-tree", "--quiet", "-r", start,
							    commit, "--", rest } };

	write_pathspec_of_rest(repository, rest);
	return run_git(repository, compare, NULL) < 0;
}

void subfolder_report(const struct subfolder *subfolder, const struct repository *repository)
{
	char commit[GIT_OBJECT_ID_SIZE];

	if (!*subfolder->record || attach_to_host(subfolder, repository) < 0 ||
	    resolve(repository, subfolder->record, "HEAD^{commit}", commit) < 0 ||
	    text_equal(commit, subfolder->start))
		return;

	if (changes_the_rest(repository, subfolder->start, commit))
		return log_line(
			"your branch has not moved; the jail's HEAD differs from it outside "
			"the workspace too, so look first: git diff --stat %.12s %.12s",
			subfolder->start, commit);
	log_line("your branch has not moved; put the jail's commits on it from the workspace with: "
		 "git restore --staged --source %.12s . && git merge --ff-only %.12s",
		 commit, commit);
}

void subfolder_release(struct subfolder *subfolder)
{
	char records[PATH_MAX];

	if (!*subfolder->record)
		return;

	path_pop(strcpy(records, subfolder->record));
	auto_close const int records_fd = open(records, O_PATH | O_DIRECTORY | O_CLOEXEC);
	folder_remove_all(records_fd, path_name(subfolder->record));
	close_scoped(&subfolder->lock_fd);
}
