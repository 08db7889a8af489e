/*
 * Builds a jail's variables, and decides which of ours are credentials or name places on the host.
 */
#include "jail/environment.h"

#include <ctype.h>
#include <envz.h>
#include <fnmatch.h>

#include "shared/base/macros.h"
#include "shared/base/scope.h"
#include "shared/config/setting.h"
#include "shared/text/text.h"
#include "shared/text/text_list.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

/* Matched in any case against the name between underscores, all punctuation counting as those. */
static const char *const secret_names[] = {
	"*TOKEN_*",	 "*SECRET*",	      "*PASSWORD*",   "*PASSWD*",
	"*PASSPHRASE*",	 "*CREDENTIAL*",      "*KEY_*",	      "*_KEYS_*",
	"*_PASS_*",	 "_?*_PWD_*",	      "*_PW_*",	      "*AUTH_*",
	"*_CREDS_*",	 "*_COOKIE*",	      "*_PAT_*",      "*_JWT_*",
	"*_BEARER_*",	 "*_DSN_*",	      "*_WEBHOOK_*",  "_BW_SESSION_",
	"_OP_SESSION_*", "*_AUTHORIZATION_*", "*AUTHIDENT_*", "*_CONNECTION_STRING_*",
};

static const char *const secret_values[] = {
	"*-----BEGIN *PRIVATE KEY*",
	"gh[opsu]_????????????????*",
	"github_pat_*",
	"glpat-*",
	"sk-????????????????????*",
	"xox[abprs]-*",
	"AKIA????????????????",
};

/* The host's sockets and folders. Without these, programs turn to the jail's own home and /tmp. */
static const char *const host_names[] = {
	"XDG_*_HOME",
	"XDG_RUNTIME_DIR",
	"TMPDIR",
	"TMP",
	"TEMP",
	"OLDPWD",
	"SSH_AGENT_PID",
	"GPG_AGENT_INFO",
	"DBUS_*",
	"DOCKER_HOST",
	"CONTAINER_HOST",
	"DISPLAY",
	"WAYLAND_DISPLAY",
	"XAUTHORITY",
	"TMUX",
	"TMUX_PANE",
	"STY",
	"*_ASKPASS",
	"VSCODE_*",
	"CARGO_HOME",
	"NPM_CONFIG_CACHE",
	"PIP_CACHE_DIR",
	"UV_CACHE_DIR",
	"GOCACHE",
	"GOMODCACHE",
	"GOPATH",
	"CLAUDE_CONFIG_DIR",
	"CODEX_HOME",
	"GIT_CONFIG_GLOBAL",
	"GIT_CONFIG_COUNT",
	"GIT_CONFIG_VALUE_*",
	"GIT_CONFIG_PARAMETERS",
};

static bool matches_any(const char *const *patterns, size_t count, const char *text, int flags)
{
	for (size_t i = 0; i < count; i++) {
		if (fnmatch(patterns[i], text, flags) == 0)
			return true;
	}
	return false;
}

bool text_has_url_password(const char *text)
{
	for (const char *at = text; (at = strstr(at, "://"));) {
		at += strlen("://");

		const char *host = memchr(at, '@', strcspn(at, "/ \t\n"));
		if (host && memchr(at, ':', (size_t)(host - at)))
			return true;
	}
	return false;
}

bool variable_looks_secret(const char *name, const char *value)
{
	auto_free char *words = malloc(strlen(name) + sizeof("__"));
	if (!words)
		return true;

	stpcpy(stpcpy(stpcpy(words, "_"), name), "_");
	for (char *at = words; *at; at++) {
		if (!isalpha((unsigned char)*at))
			*at = '_';
	}
	return matches_any(secret_names, COUNT_OF(secret_names), words, FNM_CASEFOLD) ||
	       matches_any(secret_values, COUNT_OF(secret_values), value, 0) ||
	       text_has_url_password(value);
}

bool value_is_switch(const char *value)
{
	return fnmatch("@(true|false|yes|no|on|off|[0-9])", value, FNM_EXTMATCH | FNM_CASEFOLD) ==
	       0;
}

void environment_set(struct environment *environment, const char *name, const char *value)
{
	if (envz_add(&environment->entries, &environment->size, name, value) != 0)
		environment->failure = -ENOMEM;
}

void environment_pass(struct environment *environment, const char *name)
{
	const char *value = getenv(name);

	if (value)
		environment_set(environment, name, value);
}

int environment_check_name(const char *name, struct error *error)
{
	if (*name && !name[strcspn(name, "=, *")])
		return 0;
	return error_set(error, -EINVAL,
			 "--allow-env takes one variable's name, such as GH_TOKEN; "
			 "set its value outside, and repeat the option for more");
}

/* wardfs's own settings have had their effect, so one that is found in a jail was set there. */
static bool is_wardfs_setting(const char *name)
{
	if (!text_after(name, SETTING_VARIABLE_PREFIX))
		return false;
	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++) {
		if (text_equal(setting_variable(setting).text, name))
			return true;
	}
	return false;
}

static bool is_inherited(const char *name, const char *value)
{
	if (matches_any(host_names, COUNT_OF(host_names), name, FNM_CASEFOLD) ||
	    is_wardfs_setting(name))
		return false;
	return value_is_switch(value) || !variable_looks_secret(name, value);
}

void environment_inherit(struct environment *environment)
{
	for (char **entry = environ; *entry; entry++) {
		const char *equals = strchr(*entry, '=');
		if (!equals)
			continue;

		auto_free char *name = strndup(*entry, (size_t)(equals - *entry));

		if (!name)
			environment->failure = -ENOMEM;
		else if (is_inherited(name, equals + 1))
			environment_set(environment, name, equals + 1);
	}
}

const char *environment_get(const struct environment *environment, const char *name)
{
	return envz_get(environment->entries, environment->size, name);
}

void environment_report_dropped(const struct environment *environment)
{
	auto_text_list struct text_list names = { 0 };

	for (char **entry = environ; *entry; entry++) {
		const size_t length = strcspn(*entry, "=");
		auto_free char *name = strndup(*entry, length);

		if (name && (*entry)[length] && (*entry)[length + 1] &&
		    !environment_get(environment, name) && !is_wardfs_setting(name) &&
		    !text_equal(name, "OLDPWD"))
			text_list_add(&names, name);
	}
	text_list_log(&names, "dropped ", "; --allow-env NAME passes one on");
}

void environment_prepend_path(struct environment *environment, const char *folder)
{
	const char *former = environment_get(environment, "PATH");
	char *path;

	if (asprintf(&path, "%s:%s", folder, former && *former ? former : DEFAULT_PATH) < 0) {
		environment->failure = -ENOMEM;
		return;
	}
	environment_set(environment, "PATH", path);
	free(path);
}

void environment_release(struct environment *environment)
{
	free(take_ptr(&environment->entries));
	environment->size = 0;
}
