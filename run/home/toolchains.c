#include "run/home/toolchains.h"

#include <fcntl.h>

#include "run/home/credentials.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define MAX_SETTINGS_BYTES (256 * KIB)

/* Installations that PATH leads to through shims or a workspace's venv, or not at all. */
static const char *const roots_in_home[] = {
	".pyenv",
	".nvm",
	".rustup",
	".asdf",
	".volta",
	".rbenv",
	".sdkman/candidates",
	".local/share/fnm",
	".local/share/mise",
	".local/share/uv/python",
};

static const char *const root_variables[] = {
	"PYENV_ROOT",	"NVM_DIR",   "RUSTUP_HOME",   "ASDF_DATA_DIR",
	"VOLTA_HOME",	"FNM_DIR",   "MISE_DATA_DIR", "UV_PYTHON_INSTALL_DIR",
	"CONDA_PREFIX", "JAVA_HOME", "GOROOT",
};

/* Behind a company's proxy, no download works without the file that these name. */
static const char *const certificate_variables[] = {
	"SSL_CERT_FILE",       "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT",
	"NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO",
};

/* A folder with one of these is an installation, and nothing else. */
static const char *const root_marks[] = { "conda-meta",	 "pyvenv.cfg", "shims",	      "Cellar",
					  "lib/rustlib", "pkg/tool",   "include/node" };

/* Any other folder above a bin may be a project, or the home: only these parts of it are shown. */
static const char *const prefix_parts[] = { "lib", "lib64", "libexec", "include" };

/* In an installation or a home, these name mirrors and versions, but may hold a login too. */
static const char *const settings_files[] = {
	".npmrc",
	"etc/npmrc",
	".condarc",
	"pip.conf",
	".config/pip/pip.conf",
	".pip/pip.conf",
	".config/uv/uv.toml",
	".cargo/config.toml",
	".tool-versions",
	".config/mise/config.toml",
};

static const char *const login_words[] = { "token", "auth", "password", "secret", "/t/" };

static bool exists_in(const char *folder, const char *name, char ret_path[static PATH_MAX])
{
	return path_join(ret_path, folder, name) == 0 && access(ret_path, F_OK) == 0;
}

/* Such a file is shown whole, also to a launched server, so a mere mention rules it out. */
static bool holds_no_login(const char *path)
{
	auto_free char *text = NULL;

	if (file_read_path(path, MAX_SETTINGS_BYTES, &text) < 0)
		return false;
	for (size_t i = 0; i < COUNT_OF(login_words); i++) {
		if (strcasestr(text, login_words[i]))
			return false;
	}
	return !text_has_url_password(text) && !credentials_are_in_settings(text);
}

/* PLACE is where the folder's harmless settings belong, or NULL if they are there already. */
static void sort_settings(struct layout *layout, const char *folder, const char *place)
{
	char path[PATH_MAX];
	char inside[PATH_MAX];

	for (size_t i = 0; i < COUNT_OF(settings_files); i++) {
		if (!exists_in(folder, settings_files[i], path))
			continue;
		if (!holds_no_login(path))
			layout_mask(layout, path);
		else if (place && path_join(inside, place, settings_files[i]) == 0)
			layout_offer_at(layout, MOUNT_READ, path, inside);
	}
}

static void add_root(struct layout *layout, const char *root)
{
	if (layout_offer(layout, root))
		sort_settings(layout, root, NULL);
}

static bool is_root(const char *folder)
{
	char path[PATH_MAX];

	for (size_t i = 0; i < COUNT_OF(root_marks); i++) {
		if (exists_in(folder, root_marks[i], path))
			return true;
	}
	return false;
}

/* Shows the installation that a real folder of programs belongs to. */
static void add_prefix(struct layout *layout, const char *programs)
{
	const char *name = path_name(programs);
	char prefix[PATH_MAX];
	char path[PATH_MAX];

	if (!text_ends_with(name, "bin") && !text_equal(name, "shims"))
		return;

	text_copy(prefix, sizeof(prefix), programs);
	path_pop(prefix);
	if (is_root(prefix))
		add_root(layout, prefix);
	for (size_t i = 0; i < COUNT_OF(prefix_parts); i++) {
		if (exists_in(prefix, prefix_parts[i], path))
			layout_offer(layout, path);
	}
}

static bool is_program(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & 0111);
}

/* A program that is not shown yet: gives its real folder. */
static bool add_file(struct layout *layout, const char *path, char ret_folder[static PATH_MAX])
{
	if (!is_program(path) || layout_follow(layout, path, ret_folder) < 0)
		return false;

	char *package = strstr(ret_folder, "/node_modules/");
	if (package)
		package[strlen("/node_modules")] = '\0';
	if (!layout_offer(layout, ret_folder) || package)
		return false;

	path_pop(ret_folder);
	add_prefix(layout, ret_folder);
	return true;
}

void toolchains_add_program(struct layout *layout, const char *path)
{
	char folder[PATH_MAX];
	char python[PATH_MAX];

	/* A program of pipx or uv lives in a venv, which needs the Python that it was made from. */
	if (add_file(layout, path, folder) && exists_in(folder, "../pyvenv.cfg", python) &&
	    exists_in(folder, "python", python))
		add_file(layout, python, folder);
}

/* Their thousands of links stay within the system's folders. */
static bool is_distributions(const char *folder)
{
	return text_equal(folder, "/usr/bin") || text_equal(folder, "/usr/sbin");
}

static void add_path_folder(struct layout *layout, const char *folder)
{
	auto_listing struct listing listing = { 0 };
	char real[PATH_MAX];
	char path[PATH_MAX];

	if (layout_follow(layout, folder, real) < 0 || is_distributions(real))
		return;
	if (layout_offer(layout, real))
		add_prefix(layout, real);

	const struct mount *holder = layout_holder(layout, real);
	auto_close const int fd = open(real, O_PATH | O_CLOEXEC);

	if (!holder || holder->kind != MOUNT_READ || listing_read(fd, "", &listing) < 0)
		return;
	for (int i = 0; i < listing.count; i++) {
		const struct dirent *entry = listing.entries[i];

		if (entry->d_type == DT_LNK && path_join(path, real, entry->d_name) == 0)
			toolchains_add_program(layout, path);
	}
}

static void add_certificates(struct layout *layout)
{
	struct stat status;

	for (size_t i = 0; i < COUNT_OF(certificate_variables); i++) {
		const char *path = getenv(certificate_variables[i]);

		if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode))
			layout_offer(layout, path);
	}
}

void toolchains_lay_out(struct layout *layout, const struct home *home)
{
	auto_free char *folders = strdup(getenv("PATH") ?: "");
	const char *cargo = getenv("CARGO_HOME");
	char path[PATH_MAX];

	if (!folders)
		layout->failure = -ENOMEM;
	if (cargo && exists_in(cargo, "credentials.toml", path))
		layout_mask(layout, path);
	if (cargo && exists_in(cargo, "credentials", path))
		layout_mask(layout, path);

	for (size_t i = 0; i < COUNT_OF(roots_in_home); i++) {
		if (exists_in(home->real, roots_in_home[i], path))
			add_root(layout, path);
	}
	for (size_t i = 0; i < COUNT_OF(root_variables); i++)
		add_root(layout, getenv(root_variables[i]) ?: "");
	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));)
		add_path_folder(layout, folder);
	/* A kept home gets copies of these, from the presets. */
	sort_settings(layout, home->real, home->kept ? NULL : home->place);
	add_certificates(layout);
}

char *toolchains_trusted_path(struct layout *layout)
{
	auto_free char *folders = strdup(getenv("PATH") ?: "");
	char *trusted = folders ? malloc(strlen(folders) + sizeof(":/")) : NULL;
	char real[PATH_MAX];
	char *end = trusted;

	if (!trusted)
		return NULL;
	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		if (layout_follow(layout, folder, real) == 0)
			end = stpcpy(stpcpy(end, folder), ":");
	}
	strcpy(end, "/"); /* an empty entry would mean the current folder */
	return trusted;
}
