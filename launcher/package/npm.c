/*
 * `npm install` runs in a jail that has the system, Node and the request's folder, and nothing of
 * the person's. It reaches only the registries of npm's configuration and npm_hosts, unless it must
 * go through the person's own proxy. Scripts are off, and its git and shell are `false`. What it
 * installed is checked afterwards.
 */
#include "launcher/package/npm.h"

#include <envz.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/mman.h>

#include "launcher/cache.h"
#include "launcher/document.h"
#include "launcher/failure.h"
#include "launcher/package/archive.h"
#include "launcher/package/npm_config.h"
#include "launcher/reference.h"
#include "run/home/toolchains.h"
#include "shared/base/clock.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/json/json.h"
#include "shared/text/digest.h"
#include "shared/text/text.h"

#define NPM_DOWNLOADS "downloads"    /* npm's own cache, within the request's folder */
#define JAILED_FOLDER "/tmp/package" /* the request's folder, in the jail */
#define TIMEOUT_NS (10 * NS_PER_MINUTE)
#define MEASURE_EVERY_MS 1000
#define MAX_WARNINGS_BYTES (16 * MIB)
#define TAR_WARNING "TAR_ENTRY_ERROR "
#define MACHINE_CODES " ENOSPC EDQUOT EFBIG ENOMEM EMFILE ENFILE EROFS EIO "

/* As variables, since an npm that is too old for one of them would stumble over its flag. */
static const char *const switches[][2] = {
	{ "npm_config_ignore_scripts", "true" },
	{ "npm_config_script_shell", "/bin/false" },
	{ "npm_config_git", "/bin/false" },
	{ "npm_config_allow_git", "none" },
	{ "npm_config_allow_file", "none" },
	{ "npm_config_allow_directory", "none" },
	{ "npm_config_bin_links", "false" },
	{ "npm_config_audit", "false" },
	{ "npm_config_fund", "false" },
	{ "npm_config_update_notifier", "false" },
	{ "npm_config_package_lock", "true" },
	{ "npm_config_lockfile_version", "3" },
	{ "npm_config_strict_ssl", "true" },
	{ "npm_config_cache", JAILED_FOLDER "/" NPM_DOWNLOADS },
	{ "npm_config_logs_max", "0" },
	{ "npm_config_loglevel", "warn" },
	{ "npm_config_fetch_retry_mintimeout", "500" },
};

struct npm_run {
	const struct npm_request *request;
	struct npm_program npm;
	struct npm_config config;
	struct jail_spec spec;

	/* The start of npm's JSON. That of a failure is short; a success lists every package. */
	char report[64 * KIB];
	int warnings_fd;
	char refused_host[sizeof(struct endpoint_text)];
	bool is_too_large;
	struct jail_outcome outcome;
};

static int note_refusal(const struct proxy_verdict *verdict, void *context)
{
	struct npm_run *run = context;

	if (verdict->rule)
		text_copy(run->refused_host, sizeof(run->refused_host), verdict->target);
	return 0;
}

static void set_variables(struct npm_run *run)
{
	const struct environment *configured = &run->config.variables;
	struct environment *environment = &run->spec.environment;
	char retries[24];

	environment_set(environment, "PATH", run->npm.search_path);
	environment_pass(environment, "NODE_EXTRA_CA_CERTS");
	for (size_t i = 0; i < COUNT_OF(switches); i++)
		environment_set(environment, switches[i][0], switches[i][1]);

	snprintf(retries, sizeof(retries), "%d", (int)run->request->settings->max_attempts - 1);
	environment_set(environment, "npm_config_fetch_retries", retries);
	if (configured->failure || envz_merge(&environment->entries, &environment->size,
					      configured->entries, configured->size, true))
		environment->failure = -ENOMEM;
}

static int plan_network(struct npm_run *run, struct error *error)
{
	const struct word_list *hosts = &run->request->settings->npm_hosts;
	struct npm_config *config = &run->config;

	/* Our proxy cannot pass a connection on to another. */
	run->spec.network = config->has_proxy && config->leaves_machine ? JAIL_NETWORK_HOST
									: JAIL_NETWORK_PROXY;
	run->spec.proxy = (struct proxy_options){ &config->registries, note_refusal, run };
	if (run->spec.network == JAIL_NETWORK_PROXY) {
		envz_remove(&config->variables.entries, &config->variables.size,
			    "npm_config_https-proxy");
		envz_remove(&config->variables.entries, &config->variables.size,
			    "npm_config_noproxy");
	}
	for (size_t i = 0; i < hosts->count; i++) {
		if (allowlist_add(&config->registries, hosts->items[i], error) < 0)
			return FAILURE_USAGE;
	}
	return 0;
}

static int plan_jail(struct npm_run *run, struct error *error)
{
	struct jail_spec *spec = &run->spec;
	struct home home;

	layout_mask(&spec->layout, run->request->settings->login_file);

	int r = home_lay_out(spec, NULL, &home, error);
	if (r < 0)
		return r;
	r = plan_network(run, error);
	if (r < 0)
		return r;

	toolchains_lay_out(&spec->layout, &home);
	if (*run->config.ca_file)
		layout_offer(&spec->layout, run->config.ca_file);
	layout_put(&spec->layout, MOUNT_WRITE, run->request->folder, JAILED_FOLDER);
	spec->folder = JAILED_FOLDER "/" CACHE_FILES;
	spec->limits.time_ns = TIMEOUT_NS;
	set_variables(run);
	return 0;
}

/* Twice the limits leave room for npm's downloads. What it has installed is measured afterwards. */
static bool has_outgrown(const struct npm_run *run)
{
	const struct npm_request *request = run->request;
	struct tree_size size;
	struct stat warnings = { 0 };

	fstat(run->warnings_fd, &warnings);
	tree_measure(request->folder_fd, ".", &size);
	observer_tell(request->observer, "installing with npm", (uint64_t)size.files, 0);
	return size.bytes > 2 * request->settings->max_unpacked_bytes ||
	       size.files > 2 * request->settings->max_files + 1000 ||
	       warnings.st_size > (off_t)MAX_WARNINGS_BYTES;
}

static void supervise(struct npm_run *run, struct jail *jail, int output_fd)
{
	struct pollfd output = { .fd = output_fd, .events = POLLIN };
	char chunk[16 * KIB];
	size_t used = 0;

	for (ssize_t length = 1; length > 0 && !run->is_too_large;) {
		if (poll(&output, 1, MEASURE_EVERY_MS) <= 0) {
			run->is_too_large = has_outgrown(run);
			continue;
		}
		length = read(output_fd, chunk, sizeof(chunk));

		const size_t kept = MIN((size_t)MAX(length, 0), sizeof(run->report) - 1 - used);
		memcpy(run->report + used, chunk, kept);
		used += kept;
	}
	if (run->is_too_large)
		jail_signal(jail, SIGKILL);
}

static int run_jail(struct npm_run *run, struct error *error)
{
	auto_close const int null_fd = checked(open("/dev/null", O_RDWR | O_CLOEXEC));
	auto_jail struct jail *jail = NULL;
	int ends[2];

	if (null_fd < 0 || run->warnings_fd < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return error_wrap(error, last_error(), "cannot start npm");

	auto_close int output_fd = ends[0];

	memcpy(run->spec.stdio, (int[]){ null_fd, ends[1], run->warnings_fd },
	       sizeof(run->spec.stdio));

	int r = jail_open(&run->spec, &jail, error);

	close(ends[1]);
	if (r < 0)
		return -ECHILD; /* whatever its code, the fault is not the package's */
	if ((r = jail_begin(jail)) < 0)
		return error_wrap(error, r, "cannot start npm");

	supervise(run, jail, output_fd);
	close(take_fd(&output_fd));
	jail_wait(jail, &run->outcome);
	observer_tell(run->request->observer, NULL, 0, 0);
	return 0;
}

static bool is_among(const char *code, const char *codes)
{
	char word[64];

	snprintf(word, sizeof(word), " %s ", code);
	return strstr(codes, word);
}

/* Maps an error CODE of npm's to one of launcher/failure.h. */
static int failure_for(const char *code)
{
	if (is_among(code, MACHINE_CODES))
		return -ECHILD;
	if (is_among(code, " ETARGET ETIMEDOUT ENOTFOUND EAI_AGAIN ECONNREFUSED ECONNRESET ") ||
	    strstr(code, "CERT") || strstr(code, "UNABLE_TO_") || text_after(code, "E4") ||
	    text_after(code, "E5"))
		return FAILURE_NETWORK;
	return FAILURE_REFUSED;
}

/* A private package is often denied as if it did not exist. */
static const char *remedy_for(const char *code)
{
	if (!is_among(code, " E401 E403 E404 ENEEDAUTH "))
		return "";
	return "; wardfs gives npm no login, so if the package needs one, install it yourself and "
	       "use wardfs launch -- COMMAND";
}

static int explain_failure(const struct npm_run *run, struct error *error)
{
	auto_json cJSON *report = cJSON_Parse(run->report);
	const cJSON *problem = json_member(report, "error");
	const char *code = json_string(problem, "code") ?: "no code";
	const char *summary = json_string(problem, "summary") ?: "it gave no reason";
	const char *name = run->request->name;

	if (run->is_too_large)
		return error_set(error, FAILURE_REFUSED,
				 "%s outgrew max_unpacked_size or max_files while npm installed it",
				 name);
	if (run->outcome.timed_out)
		return error_set(error, FAILURE_NETWORK, "npm did not install %s in 10 minutes",
				 name);
	if (*run->refused_host)
		return error_set(error, FAILURE_REFUSED,
				 "installing %s led npm to %s, which is not its registry; if your "
				 "registry keeps files there, add it to npm_hosts",
				 name, run->refused_host);
	return error_set(error, json_string(problem, "code") ? failure_for(code) : -ECHILD,
			 "npm cannot install %s (%.40s): %.*s%s", name, code,
			 (int)MIN(strcspn(summary, "\n"), 400), summary, remedy_for(code));
}

/* When npm cannot write a file of a tarball, it warns, goes on and succeeds. */
static int check_warnings(const struct npm_run *run, struct error *error)
{
	auto_free char *text = NULL;
	char code[16];

	lseek(run->warnings_fd, 0, SEEK_SET);

	const ssize_t length = file_read_all(run->warnings_fd, MAX_WARNINGS_BYTES, &text);
	if (length < 0)
		return error_wrap(error, (int)length, "cannot read npm's warnings");

	for (const char *at = text; (at = strstr(at, TAR_WARNING));) {
		at += strlen(TAR_WARNING);
		text_copy(code, MIN(sizeof(code), strcspn(at, ":") + 1), at);
		if (is_among(code, MACHINE_CODES))
			return error_set(
				error, -ECHILD,
				"npm could not write all of %s in the cache (%s); make room",
				run->request->name, code);
	}
	return 0;
}

static int npm_run_install(const struct npm_request *request, struct error *error)
{
	auto_close const int warnings_fd = memfd_create("warnings", MFD_CLOEXEC);
	struct npm_run run = { .request = request, .warnings_fd = warnings_fd };
	char *const command[] = { run.npm.file, (char[]){ "install" }, (char[]){ "--json" }, NULL };

	jail_spec_init(&run.spec);
	run.spec.command = command;

	int r = npm_program_find(request, &run.npm, error);
	if (r == 0)
		r = npm_config_read(&run.npm, &run.config, error);
	if (r == 0)
		r = plan_jail(&run, error);
	if (r == 0)
		r = run_jail(&run, error);
	if (r == 0 && (run.outcome.status != 0 || run.is_too_large))
		r = explain_failure(&run, error);
	if (r == 0)
		r = check_warnings(&run, error);

	jail_spec_release(&run.spec);
	npm_config_release(&run.config);
	free(run.npm.search_path);
	return r;
}

/* Checking package-lock.json, in which npm says what it installed and from where. */

#define SHA512_BYTES 64
#define SHA512_BASE64_LENGTH 88

/* A range, a tag, or an alias for another package of the registry; no URL, path or repository. */
static bool is_from_registry(const char *wanted)
{
	return text_after(wanted, "npm:") ||
	       (!strpbrk(wanted, ":/\\") && *wanted != '.' && !text_ends_with(wanted, ".tgz") &&
		!text_ends_with(wanted, ".tar") && !text_ends_with(wanted, ".tar.gz"));
}

static int check_dependencies(const cJSON *package, struct error *error)
{
	static const char *const lists[] = { "dependencies", "optionalDependencies",
					     "peerDependencies" };
	const cJSON *wanted;

	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		cJSON_ArrayForEach(wanted, json_member(package, lists[i])) {
			if (!is_from_registry(cJSON_GetStringValue(wanted) ?: ""))
				return error_set(error, FAILURE_REFUSED,
						 "%.200s takes %.200s from git, a file or a URL, "
						 "which no registry vouches for",
						 package->string, wanted->string ?: "a package");
		}
	}
	return 0;
}

static int check_package(const cJSON *package, struct error *error)
{
	const char *source = json_string(package, "resolved") ?: "https:";

	/* The project is ours, and a bundled package came within one that has a digest. */
	if (!package->string || !*package->string || cJSON_IsTrue(json_member(package, "inBundle")))
		return 0;
	if (!json_string(package, "integrity") ||
	    !(text_after(source, "https:") || text_after(source, "http:")))
		return error_set(error, FAILURE_REFUSED,
				 "%.200s did not come from a registry with a digest",
				 package->string);
	return check_dependencies(package, error);
}

/*
 * Refuses the lock file unless every package came from a registry, with a digest that npm could
 * check.
 */
static int check_lock_file(const cJSON *lock, struct error *error)
{
	const cJSON *packages = json_member(lock, "packages");
	const cJSON *package;

	if (!cJSON_IsObject(packages))
		return error_set(error, -ENOPKG, "this npm is too old; install version 7 or later");

	cJSON_ArrayForEach(package, packages) {
		const int r = check_package(package, error);
		if (r < 0)
			return r;
	}
	return 0;
}

static bool find_locked_sha512(const cJSON *lock, const char *name,
			       char ret_hex[static DIGEST_HEX_SIZE])
{
	unsigned char sum[SHA512_BASE64_LENGTH];
	char key[PATH_MAX];

	snprintf(key, sizeof(key), "node_modules/%s", name);

	const cJSON *package = json_member(json_member(lock, "packages"), key);
	const char *base64 = text_after(json_string(package, "integrity") ?: "", "sha512-") ?: "";

	if (strlen(base64) < SHA512_BASE64_LENGTH ||
	    EVP_DecodeBlock(sum, (const unsigned char *)base64, SHA512_BASE64_LENGTH) <
		    SHA512_BYTES)
		return false;
	hex_encode(sum, SHA512_BYTES, ret_hex);
	return true;
}

/* An installation, from the project file to the sealed files. */

#define MAX_NAME 214
#define LOCK_FILE CACHE_FILES "/package-lock.json"

static const char *skip_word(const char *text)
{
	const size_t length = strspn(text, TEXT_ALPHANUMERIC "._-");

	return length && *text != '.' ? text + length : NULL;
}

int npm_check_wanted(const char *name, const char *version, struct error *error)
{
	const char *end = skip_word(name + (*name == '@'));

	if (end && *name == '@')
		end = *end == '/' ? skip_word(end + 1) : NULL;
	if (!end || *end || end - name > MAX_NAME || !version_is_exact(version))
		return error_set(error, FAILURE_REFUSED,
				 "the registry's \"%.200s@%.80s\" is no npm package at an exact "
				 "version",
				 name, version);
	return 0;
}

static int write_project(const struct npm_request *request, struct error *error)
{
	auto_json cJSON *project = cJSON_CreateObject();
	cJSON *dependencies = cJSON_AddObjectToObject(project, "dependencies");

	int r = -ENOMEM;

	if (cJSON_AddStringToObject(dependencies, request->name, request->version))
		r = document_write(request->folder_fd, CACHE_FILES "/package.json", project);

	return r < 0 ? error_wrap(error, r, "cannot write in %s", request->folder) : 0;
}

static int seal_file(const struct walk_entry *entry, void *context)
{
	const int *root_fd = context;

	if (entry->type == DT_DIR)
		return 0;
	if (entry->type != DT_REG)
		return FAILURE_REFUSED;
	return checked(fchmodat(*root_fd, entry->path, UNPACKED_FILE_MODE, 0));
}

/* Makes what npm installed read-only, and checks it as an unpacked archive is checked. */
static int seal_files(const struct npm_request *request, struct error *error)
{
	struct tree_size size = { 0 };

	int root_fd = request->folder_fd;
	const struct folder_visitor visitor = { .visit = seal_file, .context = &root_fd };

	int r = folder_walk(root_fd, CACHE_FILES, &visitor);
	if (r == 0)
		r = tree_measure(request->folder_fd, CACHE_FILES, &size);
	if (r == FAILURE_REFUSED)
		return error_set(error, r, "%s, as installed, has a link or a device",
				 request->name);
	if (r < 0)
		return error_wrap(error, r, "cannot check what npm installed");
	if (size.bytes > request->settings->max_unpacked_bytes ||
	    size.files > request->settings->max_files)
		return error_set(error, FAILURE_REFUSED,
				 "%s, as installed, is past max_unpacked_size or max_files",
				 request->name);
	return 0;
}

/* npm files each download under the SHA-512 that it checked. */
static int check_tarball(const struct npm_request *request, const cJSON *lock, struct error *error)
{
	struct digest digest = { "" };
	char hex[DIGEST_HEX_SIZE];
	char path[PATH_MAX];

	if (!request->file_sha256 || !*request->file_sha256)
		return 0;
	if (find_locked_sha512(lock, request->name, hex)) {
		snprintf(path, sizeof(path),
			 NPM_DOWNLOADS "/_cacache/content-v2/sha512/%.2s/%.2s/%s", hex, hex + 2,
			 hex + 4);

		auto_close const int fd = file_open_beneath(request->folder_fd, path, O_RDONLY);

		digest_of_file(fd, NULL, &digest);
	}
	if (strcasecmp(text_after(digest.text, "sha256:") ?: "", request->file_sha256) != 0)
		return error_set(error, FAILURE_REFUSED,
				 "the tarball of %s does not have the registry's fileSha256",
				 request->name);
	return 0;
}

static int verify_installed(const struct npm_request *request, struct digest *ret_digest,
			    struct error *error)
{
	auto_close const int fd = file_open_beneath(request->folder_fd, LOCK_FILE, O_RDONLY);
	auto_json cJSON *lock = NULL;

	if (fd < 0 || digest_of_file(fd, NULL, ret_digest) < 0 ||
	    document_read(request->folder_fd, LOCK_FILE, &lock, error) < 0)
		return error_set(error, -ECHILD, "npm left no lock file that can be read");
	int r = check_lock_file(lock, error);
	if (r < 0)
		return r;
	r = check_tarball(request, lock, error);
	if (r < 0)
		return r;
	return seal_files(request, error);
}

int npm_install(const struct npm_request *request, struct digest *ret_digest, struct error *error)
{
	int r = write_project(request, error);
	if (r == 0)
		r = npm_run_install(request, error);
	if (r == 0)
		r = verify_installed(request, ret_digest, error);

	folder_remove_all(request->folder_fd, NPM_DOWNLOADS);
	return r;
}

/* As npx chooses: the one that is named like the package, or the only one. */
static const char *bin_of(const cJSON *manifest, const char *name)
{
	const cJSON *bin = json_member(manifest, "bin");
	const char *only = cJSON_GetStringValue(cJSON_IsObject(bin) ? bin->child : bin);
	const cJSON *each;

	cJSON_ArrayForEach(each, bin) {
		if (only && !text_equal(cJSON_GetStringValue(each) ?: "", only))
			only = NULL;
	}
	return json_string(bin, path_name(name)) ?: only;
}

int npm_find_program(int folder_fd, const char *name, const cJSON *manifest,
		     char ret_path[static PATH_MAX], struct error *error)
{
	const char *bin = bin_of(manifest, name);
	struct stat status;

	if (!bin)
		return error_set(error, FAILURE_REFUSED,
				 "the npm package %s has no single \"bin\" to run", name);

	auto_close const int files_fd = file_open_beneath(folder_fd, CACHE_FILES, O_PATH);

	snprintf(ret_path, PATH_MAX, "node_modules/%s/%s", name, text_after(bin, "./") ?: bin);
	if (file_stat_beneath(files_fd, ret_path, &status) < 0 || !S_ISREG(status.st_mode))
		return error_set(error, FAILURE_REFUSED,
				 "the \"bin\" of %s is %.200s, which is no file of the package",
				 name, bin);
	return 0;
}
