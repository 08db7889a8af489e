#include "jail/person/home.h"

#include <fcntl.h>

#include "jail/tree/kept.h"
#include "shared/base/clock.h"
#include "shared/base/file.h"
#include "shared/base/path.h"
#include "shared/base/process.h"
#include "shared/base/text.h"
#include "shared/config/places.h"

#define SPARE_PLACE JAIL_OWN_FOLDER "/home"
#define IDENTITY_FILE ".gitconfig.person"
#define GIT_TIMEOUT_NS (2 * NS_PER_SECOND)
#define MAX_IDENTITY_BYTES (64 * KIB)

/* Out of sight even when the person shows a folder above them, unless they are named themselves. */
static const char *const credentials[] = {
	".ssh",
	".aws",
	".azure",
	".kube",
	".gnupg",
	".docker",
	".mcp",
	".netrc",
	".git-credentials",
	".pypirc",
	".password-store",
	".config/gcloud",
	".config/gh",
	".config/git/credentials",
	".local/share/keyrings",
	".cargo/credentials",
	".cargo/credentials.toml",
};

/* The workspace may be the home, or hold it; and HOME may be / or /tmp. */
static bool can_replace(struct layout *layout, struct home *home, const char *named)
{
	char real[PATH_MAX];
	const int r = layout_follow(layout, named, real);

	return (r == 0 || (r == -ENOENT && !layout_holder(layout, home->real))) &&
	       *path_name(home->real) && !path_map_get(&layout->mounts, home->real);
}

int home_lay_out(struct jail_spec *spec, const char *kept, struct home *ret_home,
		 struct error *error)
{
	char named[PATH_MAX];
	char path[PATH_MAX];

	int r = places_locate("~", NULL, named, error)
			?: places_resolve(named, NULL, ret_home->real, error);
	if (r < 0)
		return r;
	if (kept && (r = checked(mkdir(kept, 0700))) < 0 && r != -EEXIST)
		return error_wrap(error, r, "cannot make the jail's home %s", kept);

	const bool in_place = can_replace(&spec->layout, ret_home, named);

	ret_home->kept = kept;
	text_copy(ret_home->place, PATH_MAX, in_place ? ret_home->real : SPARE_PLACE);
	layout_put(&spec->layout, kept ? MOUNT_KEPT : MOUNT_SCRATCH, kept, ret_home->place);
	environment_set(&spec->environment, "HOME", in_place ? named : SPARE_PLACE);

	for (size_t i = 0; i < COUNT_OF(credentials); i++) {
		if (path_join(path, ret_home->real, credentials[i]) == 0)
			layout_mask(&spec->layout, path);
	}
	return 0;
}

/* Entries of "KEY\nVALUE\0". Running in FOLDER lets the person's includeIf sections apply. */
static ssize_t ask_git(const char *folder, char **ret_entries)
{
	auto_close const int folder_fd = open(folder, O_PATH | O_CLOEXEC);
	char git[PATH_MAX];
	int status;

	if (process_find_program("git", folder, git) < 0)
		return 0;

	const struct capture capture = {
		.program = git,
		.arguments = (const char *[]){ "git", "config", "--null", "--get-regexp",
					       "^user\\.(name|email)$", NULL },
		.environment = (const char *const *)environ,
		.folder_fd = folder_fd,
		.stream = STDOUT_FILENO,
		.timeout_ns = GIT_TIMEOUT_NS,
		.max_bytes = MAX_IDENTITY_BYTES,
	};

	return process_capture(&capture, ret_entries, &status);
}

static void write_setting(FILE *file, const char *entry)
{
	const char *key = text_after(entry, "user.");
	const char *value = strchr(entry, '\n');

	if (!key || !value)
		return;
	fprintf(file, "[user]\n\t%.*s = \"", (int)(value - key), key);
	while (*++value) {
		if (strchr("\"\\\n", *value))
			fputc('\\', file);
		fputc(*value == '\n' ? 'n' : *value, file);
	}
	fputs("\"\n", file);
}

static char *identity_as_config(const char *folder)
{
	auto_free char *entries = NULL;
	const ssize_t length = ask_git(folder, &entries);
	char *config = NULL;
	size_t size;

	FILE *file = open_memstream(&config, &size);
	if (!file)
		return NULL;
	for (ssize_t at = 0; at < length; at += (ssize_t)strlen(entries + at) + 1)
		write_setting(file, entries + at);
	fclose(file);
	return config;
}

int home_bring_git_identity(const struct home *home, const char *folder, struct error *error)
{
	auto_free char *config = identity_as_config(folder);

	/* In a file of its own, it follows the person's changes and leaves the agent's alone. */
	const int r = !config ? -ENOMEM :
				kept_replace(home->kept, IDENTITY_FILE, config)
					?: kept_seed(home->kept, ".gitconfig",
						     "[include]\n\tpath = " IDENTITY_FILE "\n");

	return r < 0 ? error_wrap(error, r, "cannot write in the jail's home %s", home->kept) : 0;
}
