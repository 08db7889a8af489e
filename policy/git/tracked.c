#include "policy/git/tracked.h"

#include <fcntl.h>

#include "policy/git/command.h"
#include "policy/git/files.h"
#include "policy/internal.h"
#include "policy/names.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/fs/process.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define MAX_NESTED_CHECKOUTS 256

struct inquiry {
	struct policy *policy;

	struct path_map checkouts;
	int result;

	/* The index is sorted, so most entries share the folder of the one before. */
	char folder[PATH_MAX];
	struct path_class path_class;
};

static struct capturing start_listing(const struct policy *policy, const char *checkout)
{
	auto_close const int folder_fd =
		file_open_beneath(policy->root_fd, checkout, O_PATH | O_DIRECTORY);
	if (folder_fd < 0 || !*policy->git || policy->config->profile == PROFILE_STRICT)
		return (struct capturing){ .pid = -ENOENT, .output_fd = -EBADF };

	const char *named = *checkout ? NULL : getenv("GIT_DIR");
	char variable[PATH_MAX + sizeof("GIT_DIR=")];
	struct git_command command = { .program = policy->git,
				       .folder_fd = folder_fd,
				       .arguments = { "ls-files", "--stage", "-z" } };

	if (named && policy->jailed) {
		snprintf(variable, sizeof(variable), "GIT_DIR=%s", named);
		command.variable = variable;
	}
	return git_command_start(&command);
}

static bool is_blocked_by_name(struct inquiry *inquiry, const char *path)
{
	const struct policy *policy = inquiry->policy;
	const char *rest = path_below(path, inquiry->folder);

	if (!rest || strchr(rest, '/')) {
		path_pop(strcpy(inquiry->folder, path));
		inquiry->path_class = policy_path_class(policy, inquiry->folder, true);
	}

	/* Most names are plainly harmless, and the rules need not be gone through for those. */
	if (!policy->aliases.targets.count &&
	    !names_sensitive_file(path_name(path), &inquiry->path_class))
		return false;

	const struct subject file = {
		.path = path, .path_class = policy_step(policy, &inquiry->path_class, path, false)
	};
	const struct verdict verdict = policy_judge_names(policy, &file);
	return verdict_is_by_name(&verdict);
}

/* An entry is "MODE OBJECT STAGE\tPATH". */
static int take_entry(struct inquiry *inquiry, const char *checkout, char *entry)
{
	const char *mode = strsep(&entry, " ");
	const char *object_id = strsep(&entry, " ");
	char path[PATH_MAX];

	strsep(&entry, "\t");
	if (!entry || !text_after(mode, "100") || path_join(path, checkout, entry) < 0 ||
	    !is_blocked_by_name(inquiry, path))
		return 0;
	return exemptions_track(&inquiry->policy->exemptions, path, object_id);
}

static void take_listing(struct inquiry *inquiry, const char *checkout,
			 const struct capturing *listing)
{
	auto_free char *entries = NULL;
	int status = 0;
	const ssize_t length = process_capture_finish(listing, &entries, &status);

	if (length < 0 && length != -ENOENT)
		log_line("cannot ask git about %s (%s), so tracked keys there stay blocked",
			 path_or_dot(checkout), strerror((int)-length));
	if (status != 0)
		return;

	for (ssize_t at = 0; at < length && inquiry->result == 0;) {
		char *entry = entries + at;

		at += (ssize_t)strlen(entry) + 1;
		inquiry->result = take_entry(inquiry, checkout, entry);
	}
}

static void ask_checkout(void *record, void *context)
{
	const char *checkout = ((const struct path_key *)record)->path;
	struct inquiry *inquiry = context;
	const struct capturing listing = start_listing(inquiry->policy, checkout);

	take_listing(inquiry, checkout, &listing);
}

static void add_checkout(struct inquiry *inquiry, const char *folder)
{
	if (inquiry->checkouts.count < MAX_NESTED_CHECKOUTS &&
	    !path_map_put(&inquiry->checkouts, folder, sizeof(struct path_key)))
		inquiry->result = -ENOMEM;
}

static void find_checkout(void *record, void *context)
{
	const char *path = ((const struct path_key *)record)->path;
	struct inquiry *inquiry = context;
	char folder[PATH_MAX];

	if (!is_blocked_by_name(inquiry, path))
		return;
	for (path_pop(strcpy(folder, path)); *folder; path_pop(folder)) {
		if (git_is_checkout(inquiry->policy->root_fd, folder)) {
			add_checkout(inquiry, folder);
			return;
		}
	}
}

/* The root is always asked: its repository may lie above it, or track a missing file. */
struct capturing tracked_start(const struct policy *policy)
{
	return start_listing(policy, "");
}

int tracked_finish(struct policy *policy, const struct capturing *root_listing)
{
	struct inquiry inquiry = { .policy = policy,
				   .path_class = policy_path_class(policy, "", true) };

	take_listing(&inquiry, "", root_listing);
	path_map_each(&policy->inodes.names, find_checkout, &inquiry);
	path_map_each(&inquiry.checkouts, ask_checkout, &inquiry);
	path_map_clear(&inquiry.checkouts);
	return inquiry.result;
}
