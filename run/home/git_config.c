#include "run/home/git_config.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "jail/tree/kept.h"
#include "policy/git/layout.h"
#include "run/home/credentials.h"
#include "shared/config/places.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define MAX_FILES 256
#define INCLUDED_FOLDER ".config/git/included"

/* What a jail of the first release had: an identity, which its own .gitconfig included. */
#define IDENTITY_FILE ".gitconfig.person"

/* Keys are matched as git lists them, with the section and the name in lower case. */
#define INCLUDE_KEYS "@(include|includeif.*).path"
#define SIGNING_KEYS "@(@(commit|tag|push).gpgsign|tag.forcesignannotated)"
#define SSH_REWRITE_KEYS "url.@(ssh://*|+([!/:])@+([!/:]):*).insteadof"
#define CREDENTIAL_KEYS                                              \
	"@(credential.*|core.askpass|sendemail.*smtppass|imap.pass|" \
	"http.?(*.)@(extraheader|cookiefile|savecookies|?(proxy)ssl@(key|cert)*))"
#define PATH_KEYS                                                                           \
	"@(core.@(excludesfile|attributesfile|hookspath)|init.templatedir|commit.template|" \
	"blame.ignorerevsfile|mailmap.file|diff.orderfile|fsck.skiplist|"                   \
	"gpg.ssh.@(allowedsignersfile|revocationfile)|http.?(*.)@(sslcainfo|sslcapath))"
#define COMMAND_KEYS                                                                  \
	"@(alias.*|pager.*|*.@(pager|editor|fsmonitor|external|command|cmd|textconv|" \
	"driver|clean|smudge|process|difffilter))"

struct git_config_copier {
	struct settings *settings;
	const char *originals;
	char git[PATH_MAX];
	bool has_ssh;
	bool can_sign;
	struct text_list files; /* places copied so far, to end a loop of includes */
	struct error *error;
};

static bool is_key(const char *key, const char *pattern)
{
	return fnmatch(pattern, key, FNM_EXTMATCH) == 0;
}

/* Entries of "KEY\nVALUE\0", or "KEY\0" for one that is simply true. */
static int finish_listing(const struct capturing *capturing, struct text_list *ret_entries)
{
	int status = 0;

	const ssize_t length = process_capture_finish(capturing, &ret_entries->items, &status);
	if (length < 0)
		return (int)length;
	ret_entries->size = (size_t)length;
	return status == 0 ? 0 : -EBADMSG;
}

static int list_file(const struct git_config_copier *copier, const char *real,
		     struct text_list *ret_entries)
{
	const struct capturing capturing = git_command_start(&(struct git_command){
		.program = copier->git,
		.folder_fd = -EBADF,
		.arguments = { "config", "--file", real, "--no-includes", "--list", "-z" },
		.variable = "GIT_DIR=/dev/null",
	});

	return finish_listing(&capturing, ret_entries);
}

static void write_quoted(FILE *file, const char *text, size_t length)
{
	fputc('"', file);
	for (size_t i = 0; i < length; i++) {
		if (strchr("\"\\\n", text[i]))
			fputc('\\', file);
		fputc(text[i] == '\n' ? 'n' : text[i], file);
	}
	fputc('"', file);
}

static void write_entry(FILE *file, const char *key, const char *value)
{
	const char *first_dot = strchrnul(key, '.');
	const char *last_dot = strrchr(key, '.');

	if (!last_dot)
		return;
	fprintf(file, "[%.*s", (int)(first_dot - key), key);
	if (last_dot > first_dot) {
		fputc(' ', file);
		write_quoted(file, first_dot + 1, (size_t)(last_dot - first_dot - 1));
	}
	fprintf(file, "]\n\t%s%s", last_dot + 1, value ? " = " : "");
	if (value)
		write_quoted(file, value, strlen(value));
	fputc('\n', file);
}

static bool stays_outside(const struct git_config_copier *copier, const char *key,
			  const char *value)
{
	if (is_key(key, CREDENTIAL_KEYS) || credentials_are_in_code(key) ||
	    credentials_are_in_code(value))
		return true;
	/* Without a key, ssh would fail where the URL as it was written works. */
	if (is_key(key, SSH_REWRITE_KEYS) && !copier->has_ssh && text_after(value, "http"))
		return true;
	return !is_key(key, "@(alias.*|user.signingkey|secrets.*)") &&
	       credentials_are_setting(key, value);
}

static void note_dropped(struct git_config_copier *copier, const char *key)
{
	const char *first_dot = strchrnul(key, '.');
	const char *last_dot = strrchr(key, '.') ?: first_dot;
	char shown[128];

	snprintf(shown, sizeof(shown), "git's %.*s%s%s", (int)(first_dot - key), key,
		 last_dot > first_dot ? ".*" : "", last_dot);
	text_list_add(&copier->settings->stripped, shown);
}

static int bring_file(struct git_config_copier *copier, const char *path, const char *place);

/* NOLINTNEXTLINE(misc-no-recursion): MAX_FILES bounds it */
static int write_include(struct git_config_copier *copier, FILE *file, const char *folder,
			 const char *key, const char *value)
{
	const struct references *references = copier->settings->references;
	char path[PATH_MAX];
	char real[PATH_MAX];
	char place[PATH_MAX];
	struct error ignored;

	if (places_locate(value, folder, path, &ignored) < 0)
		return 0;

	/* One in the workspace is read through the view. */
	const int r = layout_resolve(references->layout, path, real);
	if (r == -EPERM)
		write_entry(file, key, path);
	if (r < 0)
		return 0;

	if (path_join(place, references->home->place, INCLUDED_FOLDER) < 0 ||
	    path_push(place, kept_name_for(real).text) < 0)
		return -ENAMETOOLONG;
	write_entry(file, key, place);
	return bring_file(copier, path, place);
}

static void follow_value(struct references *references, const char *key, const char *value,
			 bool is_trusted)
{
	const char *command = value + (*value == '!');

	if (is_trusted && is_key(key, PATH_KEYS))
		references_add_path(references, NULL, value);
	else if (is_trusted && is_key(key, COMMAND_KEYS))
		references_add_command(references, command);
	else if (is_key(key, PATH_KEYS) || is_key(key, COMMAND_KEYS) || is_key(key, INCLUDE_KEYS))
		references_check_command(references, command);
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_FILES bounds it */
static int write_entries(struct git_config_copier *copier, FILE *file, struct text_list *entries,
			 const char *folder, bool is_trusted)
{
	struct references *references = copier->settings->references;
	int r = 0;

	TEXT_LIST_EACH(entry, entries) {
		const char *line_end = strchr(entry, '\n');
		const char *value = line_end ? line_end + 1 : NULL;
		auto_free char *key = strndup(entry, strcspn(entry, "\n"));

		if (!key)
			return -ENOMEM;
		if (is_key(key, SIGNING_KEYS) && !copier->can_sign)
			continue;
		if (stays_outside(copier, key, value ?: "")) {
			note_dropped(copier, key);
			continue;
		}
		if (value && is_trusted && is_key(key, INCLUDE_KEYS)) {
			r = write_include(copier, file, folder, key, value);
			if (r < 0)
				return r;
			continue;
		}

		write_entry(file, key, value);
		if (value)
			follow_value(references, key, value, is_trusted);
	}
	return 0;
}

/* A file that an agent can change still gives the person's identity, but brings in no other. */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_FILES bounds it */
static int rewrite(struct git_config_copier *copier, const char *path, const struct copy *copy,
		   const struct stat *status)
{
	auto_text_list struct text_list entries = { 0 };
	auto_free char *text = NULL;
	char folder[PATH_MAX];
	size_t length = 0;

	const bool is_trusted =
		layout_resolve(copier->settings->references->layout, path, folder) == 0;

	int r = list_file(copier, path, &entries);
	if (r < 0)
		return error_set(copier->error, r,
				 "git cannot read %s, so the jail would lack your hooks and ignore "
				 "files; see what git config --list says",
				 path);

	FILE *file = open_memstream(&text, &length);
	if (!file)
		return -ENOMEM;

	text_copy(folder, sizeof(folder), path);
	path_pop(folder);
	r = write_entries(copier, file, &entries, folder, is_trusted);
	if (fclose(file) != 0)
		return -ENOMEM;
	return r < 0 ? r : copy_update(copy, text, length, status);
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_FILES bounds it */
static int bring_file(struct git_config_copier *copier, const char *path, const char *place)
{
	const struct references *references = copier->settings->references;
	struct stat status;
	struct copy copy;

	if (text_list_has(&copier->files, place) ||
	    copy_locate(references->layout, copier->originals, place, &copy) < 0)
		return 0;
	if (argz_count(copier->files.items, copier->files.size) == MAX_FILES)
		return error_set(copier->error, -E2BIG,
				 "your git config includes over %d files; join some", MAX_FILES);
	if (text_list_add(&copier->files, place) < 0)
		return -ENOMEM;

	if (settings_note_unreadable(copier->settings, path) || stat(path, &status) < 0 ||
	    !S_ISREG(status.st_mode)) {
		copy_forget(&copy);
		return 0;
	}
	return rewrite(copier, path, &copy, &status);
}

/* Migrates a first-release private home: its .gitconfig is appended to the person's copy. */
static int bring_main_file(struct git_config_copier *copier, const char *path, const char *place)
{
	const char *kept = copier->settings->references->home->kept;
	auto_free char *earlier = NULL;
	auto_free char *copied = NULL;
	auto_free char *joined = NULL;
	struct stat status;

	if (kept_stat(kept, IDENTITY_FILE, &status) == 0)
		kept_read(kept, ".gitconfig", COPY_MAX_BYTES, &earlier);

	const int r = bring_file(copier, path, place);
	if (r < 0 || !earlier)
		return r;

	kept_remove(kept, IDENTITY_FILE);
	if (kept_read(kept, ".gitconfig", COPY_MAX_BYTES, &copied) < 0 ||
	    text_equal(copied, earlier))
		return 0;

	if (asprintf(&joined, "%s%s", copied, earlier) < 0) {
		joined = NULL;
		return -ENOMEM;
	}
	return kept_replace(kept, ".gitconfig", joined);
}

static int bring_global_files(struct git_config_copier *copier, struct environment *environment,
			      const char *config_home)
{
	const struct references *references = copier->settings->references;
	const struct home *home = references->home;
	const char *chosen = getenv("GIT_CONFIG_GLOBAL");
	char path[PATH_MAX];
	char real[PATH_MAX];
	char place[PATH_MAX];

	if (!chosen && path_join(path, config_home, "git") == 0 &&
	    layout_locate(references->layout, path, real) == 0 &&
	    home_place_of(home, real, place) == 0 && path_push(path, "config") >= 0 &&
	    path_push(place, "config") >= 0) {
		const int r = bring_file(copier, path, place);
		if (r < 0)
			return r;
	}

	if (path_join(place, home->place, ".gitconfig") < 0 ||
	    path_from(path, chosen ? copier->settings->folder : home->real,
		      chosen ?: ".gitconfig") < 0)
		return -ENAMETOOLONG;
	if (chosen)
		environment_set(environment, "GIT_CONFIG_GLOBAL", place);
	return bring_main_file(copier, path, place);
}

/* Lists the signing keys in the workspace, so that its config and conditional includes count. */
static struct capturing start_listing_signing(const struct git_config_copier *copier)
{
	auto_close const int fd = open(copier->settings->workspace, O_PATH | O_CLOEXEC);
	const char *name = getenv("GIT_CONFIG_GLOBAL") ? "GIT_CONFIG_GLOBAL" : "XDG_CONFIG_HOME";
	char variable[PATH_MAX];

	snprintf(variable, sizeof(variable), "%s=%s", name, getenv(name) ?: "");
	return git_command_start(&(struct git_command){
		.program = copier->git,
		.folder_fd = fd,
		.arguments = { "config", "-z", "--type=bool", "--get-regexp",
			       "^((commit|tag)\\.gpgsign|tag\\.forcesignannotated)$" },
		.variable = variable,
	});
}

/* The repository's own keys that decide what a commit holds. */
static struct capturing start_listing_local(const struct git_config_copier *copier)
{
	auto_close const int fd = open(copier->settings->workspace, O_PATH | O_CLOEXEC);

	return git_command_start(&(struct git_command){
		.program = copier->git,
		.folder_fd = fd,
		.arguments = { "config", "-z", "--local", "--includes", "--get-regexp",
			       "^(core\\.(excludes|attributes)file|filter\\..*)$" },
	});
}

/* An agent may have set these keys, so the files that they name are reported, never brought. */
static void check_local_keys(struct references *references, const struct capturing *capturing)
{
	auto_text_list struct text_list entries = { 0 };

	finish_listing(capturing, &entries);
	TEXT_LIST_EACH(entry, &entries)
		references_check_command(references, strchrnul(entry, '\n'));
}

/* Sets the keys as git -c would, which overrides the repository's own config. */
static void turn_off_signing(struct environment *environment, const struct text_list *entries)
{
	const char *given = environment_get(environment, "GIT_CONFIG_PARAMETERS");
	auto_free char *parameters = NULL;
	bool signs_commits = false;
	bool signs_tags = false;

	TEXT_LIST_EACH(entry, entries) {
		const bool is_on = text_ends_with(entry, "\ntrue");

		if (text_after(entry, "commit."))
			signs_commits = is_on;
		else
			signs_tags = is_on;
	}
	if (!signs_commits && !signs_tags)
		return;

	if (asprintf(
		    &parameters,
		    "%s%s'commit.gpgsign=false' 'tag.gpgsign=false' 'tag.forcesignannotated=false'",
		    given ?: "", given ? " " : "") < 0) {
		parameters = NULL;
		environment->failure = -ENOMEM;
		return;
	}
	environment_set(environment, "GIT_CONFIG_PARAMETERS", parameters);
	log_line("%s will be unsigned, since your keys stay outside the jail",
		 signs_commits ? "commits" : "tags");
}

static bool is_granted(const struct references *references, const char *name)
{
	char path[PATH_MAX];
	char real[PATH_MAX];

	return path_join(path, references->home->real, name) == 0 &&
	       path_resolve(path, real) == 0 && layout_shows(references->layout, real);
}

int git_config_bring(struct settings *settings, struct environment *environment,
		     const char *originals, const char *config_home, struct error *error)
{
	struct git_config_copier copier = { .settings = settings,
					    .originals = originals,
					    .error = error };
	auto_text_list struct text_list signing = { 0 };

	if (process_find_program("git", settings->workspace, copier.git) < 0)
		return 0;

	copier.has_ssh = environment_get(environment, "SSH_AUTH_SOCK") ||
			 is_granted(settings->references, ".ssh");
	copier.can_sign = copier.has_ssh || is_granted(settings->references, ".gnupg");

	const struct capturing capturing = start_listing_signing(&copier);
	const struct capturing local = start_listing_local(&copier);

	*error->message = '\0';
	const int r = bring_global_files(&copier, environment, config_home);

	finish_listing(&capturing, &signing);
	check_local_keys(settings->references, &local);
	text_list_release(&copier.files);
	if (r < 0)
		return *error->message ? r : error_wrap(error, r, "cannot copy your git config");
	if (!copier.can_sign)
		turn_off_signing(environment, &signing);
	return 0;
}
