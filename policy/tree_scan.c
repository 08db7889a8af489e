#include "policy/tree_scan.h"

#include <fcntl.h>

#include "policy/git_config.h"
#include "policy/internal.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/inotify.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"

static int compare_ids(const void *a, const void *b)
{
	return file_id_compare(((const struct blocked_name *)a)->id,
			       ((const struct blocked_name *)b)->id);
}

static void remove_name(struct inodes *inodes, struct blocked_name *name)
{
	if (name->same_inode == name) {
		tdelete(name, &inodes->by_id, compare_ids);
	} else {
		struct blocked_name *before = name;

		while (before->same_inode != name)
			before = before->same_inode;
		before->same_inode = name->same_inode;
		*(void **)tfind(name, &inodes->by_id, compare_ids) = before;
	}
	path_map_remove(&inodes->names, name);
}

void inodes_note_gone(struct inodes *inodes, const char *path)
{
	for (struct blocked_name *name; (name = path_map_any_within(&inodes->names, path));)
		remove_name(inodes, name);
}

int inodes_note(struct inodes *inodes, const char *path, const struct stat *status)
{
	inodes_note_gone(inodes, path);
	if (inodes->names.count >= TREE_SCAN_MAX_RECORDS)
		return -E2BIG;

	struct blocked_name *name = path_map_put(&inodes->names, path, sizeof(*name));
	if (!name)
		return -ENOMEM;
	name->id = file_id_of(status);
	name->same_inode = name;

	struct blocked_name **first = tsearch(name, &inodes->by_id, compare_ids);
	if (!first) {
		path_map_remove(&inodes->names, name);
		return -ENOMEM;
	}
	name->same_inode = (*first)->same_inode;
	(*first)->same_inode = name;
	return 0;
}

void inodes_release(struct inodes *inodes)
{
	tree_release(&inodes->by_id);
	path_map_clear(&inodes->names);
}

const struct blocked_name *inodes_find(const struct inodes *inodes, const struct stat *status)
{
	return tree_find(&inodes->by_id, &(struct blocked_name){ .id = file_id_of(status) },
			 compare_ids);
}

void inodes_strengthen(struct policy *policy, const struct subject *subject,
		       struct verdict *verdict)
{
	const struct blocked_name *first = inodes_find(&policy->inodes, subject->status);
	const struct blocked_name *name = first;

	while (name) {
		struct subject path_pair =
			policy_subject(policy, name->key.path, false, subject->status);

		path_pair.path_class.granted = subject->path_class.granted ||
					       path_map_nearest(&policy->granted, subject->path);
		const struct rule *rule = policy_judge_path(policy, &path_pair).rule;

		if (rule_protection(rule) >= PROTECTION_ASK &&
		    rule_protection(rule) > rule_protection(verdict->rule))
			*verdict = (struct verdict){ .rule = rule,
						     .relation = RELATION_HARD_LINK,
						     .other = name->key.path };
		name = name->same_inode == first ? NULL : name->same_inode;
	}
}

#define ARRIVALS (IN_CREATE | IN_MOVED_TO)
#define DEPARTURES (IN_DELETE | IN_MOVED_FROM)

/* Without inotify the tree is scanned again after this long, for at most 1/20 of the time. */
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

static void note_result(struct tree_scan *tree_scan, int result)
{
	if (result < 0)
		tree_scan->failure = result;
}

/* What has vanished needs no record, and what the guard cannot read the agent cannot either. */
static bool is_out_of_reach(int code)
{
	return code == -ENOENT || code == -ENOTDIR || code == -ELOOP || code == -EACCES ||
	       code == -ENAMETOOLONG || code == -ENOTCONN;
}

static void forget_folder(struct tree_scan *tree_scan, struct folder *folder)
{
	tdelete(folder, &tree_scan->folders_by_watch, compare_watches);
	path_map_remove(&tree_scan->folders, folder);
}

static int watch_folder(struct tree_scan *tree_scan, int fd, const char *path,
			const struct path_class *path_class)
{
	/* An editor may change git's config in place. */
	const uint32_t edits = path_class->in_git_directory ? IN_CLOSE_WRITE : 0;
	const int watch =
		inotify_watch_folder(tree_scan->inotify_fd, fd, ARRIVALS | DEPARTURES | edits);
	if (watch < 0) {
		if (watch != -EACCES)
			tree_scan->watch_failure = watch;
		return 0;
	}

	/* The folder may be known under an older name, and the name for an older folder. */
	struct folder *folder = tree_find(&tree_scan->folders_by_watch,
					  &(struct folder){ .watch = watch }, compare_watches);
	if (folder)
		forget_folder(tree_scan, folder);
	if ((folder = path_map_get(&tree_scan->folders, path)))
		forget_folder(tree_scan, folder);

	folder = path_map_put(&tree_scan->folders, path, sizeof(*folder));
	if (!folder)
		return -ENOMEM;
	folder->watch = watch;
	return tsearch(folder, &tree_scan->folders_by_watch, compare_watches) ? 0 : -ENOMEM;
}

/* It is watched first, so that nothing arrives unseen between that and the listing. */
static int enter_folder(struct policy *policy, const char *path,
			const struct path_class *path_class, enum pass pass,
			struct listing *ret_listing)
{
	auto_close const int fd = file_open_beneath(policy->root_fd, path, O_PATH | O_DIRECTORY);
	if (fd < 0)
		return fd;

	const int r = pass == PASS_EVERYTHING
			      ? watch_folder(&policy->tree_scan, fd, path, path_class)
			      : 0;
	return r < 0 ? r : listing_read(fd, "", ret_listing);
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
static int scan(struct policy *policy, char *path, unsigned type,
		const struct path_class *path_class, enum pass pass)
{
	auto_listing struct listing listing = { 0 };

	if (type == DT_REG)
		return note_file(policy,
				 &(struct subject){ .path = path, .path_class = *path_class });
	if (type == DT_LNK && pass == PASS_EVERYTHING)
		return aliases_note_link(policy, path);
	if (type != DT_DIR || path_class->in_dependency || path_class->in_own_state)
		return 0;

	int r = enter_folder(policy, path, path_class, pass, &listing);
	if (is_out_of_reach(r))
		return 0;

	for (int i = 0; r == 0 && i < listing.count; i++) {
		const struct dirent *entry = listing.entries[i];
		const int length = path_push(path, entry->d_name);
		if (length < 0)
			continue;

		const struct path_class child =
			policy_step(policy, path_class, path, entry->d_type == DT_DIR);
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

	const struct path_class path_class =
		policy_path_class(policy, start, S_ISDIR(status.st_mode));
	note_result(&policy->tree_scan,
		    scan(policy, strcpy(path, start), IFTODT(status.st_mode), &path_class, pass));
}

static void forget(struct policy *policy, const char *path)
{
	struct tree_scan *tree_scan = &policy->tree_scan;

	note_result(tree_scan, aliases_note_gone(policy, path));
	inodes_note_gone(&policy->inodes, path);
	for (struct folder *folder; (folder = path_map_any_within(&tree_scan->folders, path));)
		forget_folder(tree_scan, folder);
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

static void report_arrival(const struct tree_scan *tree_scan, const char *path, bool is_folder)
{
	if (tree_scan->observer)
		tree_scan->observer(path, is_folder, tree_scan->observer_context);
}

static void scan_everything(struct policy *policy)
{
	struct tree_scan *tree_scan = &policy->tree_scan;
	const int64_t start_ns = clock_monotonic_ns();
	const bool was_blind = tree_scan->watch_failure;

	tree_scan->folders_epoch++;
	tree_scan->moves++;
	do {
		tree_scan->failure = 0;
		tree_scan->outdated = false;
		forget(policy, "");
		scan_from(policy, "", PASS_EVERYTHING);
		settle_aliases(policy);
	} while (tree_scan->outdated);
	report_arrival(tree_scan, "", true);

	const int64_t end_ns = clock_monotonic_ns();
	tree_scan->rescan_ns = end_ns + MAX(MIN_RESCAN_NS, RESCAN_FACTOR * (end_ns - start_ns));
	if (tree_scan->watch_failure && !was_blind)
		log_line("%s, so links made from now on are found by scanning again",
			 inotify_advice(tree_scan->watch_failure));
}

static void take_event(const struct inotify_event *event, void *context)
{
	struct policy *policy = context;
	struct tree_scan *tree_scan = &policy->tree_scan;
	char path[PATH_MAX];

	if (event->mask & IN_Q_OVERFLOW)
		tree_scan->failure = -EOVERFLOW;
	if (event->mask & (IN_ISDIR | IN_UNMOUNT))
		tree_scan->folders_epoch++;
	if (event->mask & (DEPARTURES | IN_MOVED_TO))
		tree_scan->moves++;
	if (!event->len)
		return;

	const struct folder *folder =
		tree_find(&tree_scan->folders_by_watch, &(struct folder){ .watch = event->wd },
			  compare_watches);
	if (!folder) {
		/* It was moved out of the scanned tree. */
		inotify_rm_watch(tree_scan->inotify_fd, event->wd);
		return;
	}
	if (path_join(path, folder->key.path, event->name) < 0)
		return;

	/* An exchange reports a departure after the arrival, so only a deletion is believed. */
	forget(policy, path);
	if (!(event->mask & IN_DELETE))
		scan_from(policy, path, PASS_EVERYTHING);
	if (event->mask & ARRIVALS)
		report_arrival(tree_scan, path, event->mask & IN_ISDIR);
}

int tree_scan_start(struct policy *policy)
{
	policy->tree_scan.inotify_fd = checked(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
	scan_everything(policy);
	return policy->tree_scan.failure;
}

int tree_scan_catch_up(struct policy *policy)
{
	struct tree_scan *tree_scan = &policy->tree_scan;

	if (tree_scan->inotify_fd >= 0)
		inotify_drain(tree_scan->inotify_fd, take_event, policy);
	settle_aliases(policy);
	if (tree_scan->failure || tree_scan->outdated ||
	    (tree_scan->watch_failure && clock_monotonic_ns() >= tree_scan->rescan_ns))
		scan_everything(policy);
	return tree_scan->failure;
}

void tree_scan_release(struct tree_scan *tree_scan)
{
	tree_release(&tree_scan->folders_by_watch);
	path_map_clear(&tree_scan->folders);
	inotify_discard(tree_scan->inotify_fd);
}
