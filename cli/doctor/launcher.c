#include "cli/doctor/check.h"
#include "launcher/registry/exchange.h"
#include "launcher/settings/settings.h"
#include "launcher/unpack/archive.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* Whether PATH can be written, or else made. */
static int try_place(const char *path)
{
	char place[PATH_MAX];
	int r;

	text_copy(place, sizeof(place), path);
	while ((r = checked(access(place, W_OK))) == -ENOENT && *path_name(place))
		path_pop(place);
	return r;
}

static int check_place(const char *path, const char *key, struct error *error)
{
	const int r = try_place(path);

	return r < 0 ? error_set(error, r, "cannot write %s: %s; set %s in " LAUNCHER_CONFIG, path,
				 strerror(-r), key)
		     : 0;
}

enum status check_launcher(UNUSED struct examination *examination, struct finding *finding)
{
	auto_launcher_settings struct launcher_settings *settings = NULL;
	struct error error;

	if (launcher_settings_load(&settings, &error) < 0) {
		finding_advise(finding, "correct that setting, or remove it");
		return finding_say(finding, STATUS_BROKEN, "%s", error.message);
	}
	if (exchange_load_library(&error) < 0 || archive_load_library(&error) < 0 ||
	    check_place(settings->cache_dir, "cache_dir", &error) < 0 ||
	    (settings->audit_enabled &&
	     check_place(settings->audit_log_file, "audit_log_file", &error) < 0))
		return finding_from_error(finding, &error);
	return finding_say(finding, STATUS_OK,
			   "its settings and libraries load, and its cache is %s",
			   settings->cache_dir);
}

enum status check_limits(UNUSED struct examination *examination, struct finding *finding)
{
	auto_launcher_settings struct launcher_settings *settings = launcher_settings_salvage();

	if (settings && !limits_are_enforceable(&settings->limits)) {
		finding_advise(finding,
			       "remove it from " LAUNCHER_CONFIG ", or start the client under "
			       "systemd-run --user --scope");
		return finding_say(
			finding, STATUS_BROKEN,
			"no server will launch: here max_pids or max_cpu needs a cgroup");
	}
	if (limits_are_enforceable(&(struct limits){ .millicores = 1500, .processes = 1 }))
		return finding_say(finding, STATUS_OK, "a cgroup can limit a jail as a whole");
	return finding_say(finding, STATUS_OK,
			   "rlimits can limit each process, and CPUs only whole%s",
			   limits_are_enforceable(&(struct limits){ .processes = 1 })
				   ? ""
				   : "; root's number of processes has no limit");
}
