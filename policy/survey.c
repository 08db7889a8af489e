#include "policy/survey.h"

#include <fcntl.h>

#include "policy/git/config.h"
#include "policy/internal.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/inotify.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"

#define ARRIVALS (IN_CREATE | IN_MOVED_TO)
#define DEPARTURES (IN_DELETE | IN_MOVED_FROM)

/* A blind survey scans again after this long, and never for more than a twentieth of the time. */
#define MIN_RESCAN_NS NS_PER_SECOND
#define RESCAN_FACTOR 20

struct folder {
	struct path_key key;
	int watch;
};

/* Finding links comes first, since the targets that they protect may hold hard links. */
enum pass {
	PASS_EVERYTHING,
	PASS_INODES,
};

static int compare_watches(const void *a, const void *b)
{
	return TREE_COMPARE(((const struct folder *)a)->watch, ((const struct folder *)b)->watch);
}

static void note_result(struct survey *survey, int result)
{
	if (result < 0)
		survey->failure = result;
}

/* What has vanished needs no record, and what the guard cannot read the agent cannot either. */
static bool is_out_of_reach(int code)
{
	return code == -ENOENT || code == -ENOTDIR || code == -ELOOP || code == -EACCES ||
	       code == -ENAMETOOLONG || code == -ENOTCONN;
}

static void forget_folder(struct survey *survey, struct folder *folder)
{
	tdelete(folder, &survey->folders_by_watch, compare_watches);
	path_map_remove(&survey->folders, folder);
}

static int watch_folder(struct survey *survey, int fd, const char *path,
			const struct standing *standing)
{
	/* An editor may change git's config in place. */
	const uint32_t edits = standing->in_git_directory ? IN_CLOSE_WRITE : 0;
	const int watch =
		inotify_watch_folder(survey->inotify_fd, fd, ARRIVALS | DEPARTURES | edits);
	if (watch < 0) {
		if (watch != -EACCES)
			survey->blindness = watch;
		return 0;
	}

	/* The folder may be known under an older name, and the name for an older folder. */
	struct folder *folder = tree_find(&survey->folders_by_watch,
					  &(struct folder){ .watch = watch }, compare_watches);
	if (folder)
		forget_folder(survey, folder);
	if ((folder = path_map_get(&survey->folders, path)))
		forget_folder(survey, folder);

	folder = path_map_put(&survey->folders, path, sizeof(*folder));
	if (!folder)
		return -ENOMEM;
	folder->watch = watch;
	return tsearch(folder, &survey->folders_by_watch, compare_watches) ? 0 : -ENOMEM;
}

/* It is watched first, so that nothing arrives unseen between that and the listing. */
static int enter_folder(struct policy *policy, const char *path, const struct standing *standing,
			enum pass pass, struct listing *ret_listing)
{
	auto_close const int fd = file_open_beneath(policy->root_fd, path, O_PATH | O_DIRECTORY);
	if (fd < 0)
		return fd;

	const int r =
		pass == PASS_EVERYTHING ? watch_folder(&policy->survey, fd, path, standing) : 0;
	return r ?: listing_read(fd, "", ret_listing);
}

static int note_file(struct policy *policy, const struct subject *file)
{
	struct stat status;

	const struct rule *rule = policy_judge_names(policy, file).rule;

	if (rule && rule->kind == RULE_GIT_CONFIG)
		return git_config_follow(policy, file->path);
	if (rule_protection(rule) < PROTECTION_ASK)
		return 0;

	const int r = file_stat_beneath(policy->root_fd, file->path, &status);
	if (r < 0)
		return is_out_of_reach(r) ? 0 : r;
	return inodes_note(&policy->inodes, file->path, &status);
}

/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
static int scan(struct policy *policy, char *path, unsigned type, const struct standing *standing,
		enum pass pass)
{
	auto_listing struct listing listing = { 0 };

	if (type == DT_REG)
		return note_file(policy, &(struct subject){ .path = path, .standing = *standing });
	if (type == DT_LNK && pass == PASS_EVERYTHING)
		return aliases_note_link(policy, path);
	if (type != DT_DIR || standing->in_dependency || standing->in_own_state)
		return 0;

	int r = enter_folder(policy, path, standing, pass, &listing);
	if (is_out_of_reach(r))
		return 0;

	for (int i = 0; r == 0 && i < listing.count; i++) {
		const struct dirent *entry = listing.entries[i];
		const int length = path_push(path, entry->d_name);
		if (length < 0)
			continue;

		const struct standing child =
			policy_step(policy, standing, path, entry->d_type == DT_DIR);
		r = scan(policy, path, entry->d_type, &child, pass);
		path[length] = '\0';
	}
	return r;
}

static void scan_from(struct policy *policy, const char *start, enum pass pass)
{
	char path[PATH_MAX];
	struct stat status;

	if (fstatat(policy->root_fd, path_or_dot(start), &status, AT_SYMLINK_NOFOLLOW) < 0)
		return;

	const struct standing standing = policy_standing(policy, start, S_ISDIR(status.st_mode));
	note_result(&policy->survey,
		    scan(policy, strcpy(path, start), IFTODT(status.st_mode), &standing, pass));
}

static void forget(struct policy *policy, const char *path)
{
	struct survey *survey = &policy->survey;

	note_result(survey, aliases_note_gone(policy, path));
	inodes_note_gone(&policy->inodes, path);
	for (struct folder *folder; (folder = path_map_any_within(&survey->folders, path));)
		forget_folder(survey, folder);
}

static void scan_target(void *record, void *policy)
{
	scan_from(policy, ((const struct path_key *)record)->path, PASS_INODES);
}

static void settle_aliases(struct policy *policy)
{
	path_map_each(&policy->aliases.unscanned, scan_target, policy);
	path_map_clear(&policy->aliases.unscanned);
}

static void report_arrival(const struct survey *survey, const char *path, bool is_folder)
{
	if (survey->observer)
		survey->observer(path, is_folder, survey->observer_context);
}

static void scan_everything(struct policy *policy)
{
	struct survey *survey = &policy->survey;
	const int64_t start_ns = clock_monotonic_ns();
	const bool was_blind = survey->blindness;

	survey->folders_epoch++;
	survey->moves++;
	do {
		survey->failure = 0;
		survey->outdated = false;
		forget(policy, "");
		scan_from(policy, "", PASS_EVERYTHING);
		settle_aliases(policy);
	} while (survey->outdated);
	report_arrival(survey, "", true);

	const int64_t end_ns = clock_monotonic_ns();
	survey->rescan_ns = end_ns + MAX(MIN_RESCAN_NS, RESCAN_FACTOR * (end_ns - start_ns));
	if (survey->blindness && !was_blind)
		log_line("%s, so links made from now on are found by scanning again",
			 inotify_advice(survey->blindness));
}

static void take_event(const struct inotify_event *event, void *context)
{
	struct policy *policy = context;
	struct survey *survey = &policy->survey;
	char path[PATH_MAX];

	if (event->mask & IN_Q_OVERFLOW)
		survey->failure = -EOVERFLOW;
	if (event->mask & (IN_ISDIR | IN_UNMOUNT))
		survey->folders_epoch++;
	if (event->mask & (DEPARTURES | IN_MOVED_TO))
		survey->moves++;
	if (!event->len)
		return;

	const struct folder *folder = tree_find(
		&survey->folders_by_watch, &(struct folder){ .watch = event->wd }, compare_watches);
	if (!folder) {
		/* It was moved out of the survey's sight. */
		inotify_rm_watch(survey->inotify_fd, event->wd);
		return;
	}
	if (path_join(path, folder->key.path, event->name) < 0)
		return;

	/* An exchange reports a departure after the arrival, so only a deletion is believed. */
	forget(policy, path);
	if (!(event->mask & IN_DELETE))
		scan_from(policy, path, PASS_EVERYTHING);
	if (event->mask & ARRIVALS)
		report_arrival(survey, path, event->mask & IN_ISDIR);
}

int survey_start(struct policy *policy)
{
	policy->survey.inotify_fd = checked(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
	scan_everything(policy);
	return policy->survey.failure;
}

int survey_catch_up(struct policy *policy)
{
	struct survey *survey = &policy->survey;

	if (survey->inotify_fd >= 0)
		inotify_drain(survey->inotify_fd, take_event, policy);
	settle_aliases(policy);
	if (survey->failure || survey->outdated ||
	    (survey->blindness && clock_monotonic_ns() >= survey->rescan_ns))
		scan_everything(policy);
	return survey->failure;
}

void survey_release(struct survey *survey)
{
	tree_release(&survey->folders_by_watch);
	path_map_clear(&survey->folders);
	inotify_discard(survey->inotify_fd);
}
