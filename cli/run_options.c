#include "cli/run_options.h"

#include <string.h>

#include "cli/limit_options.h"
#include "shared/config/places.h"

enum {
	ALLOW_READ,
	ALLOW_WRITE,
	ALLOW_GIT,
	ALLOW_ENV,
	ALLOW_NET,
	NO_NET,
};

_Static_assert(ALLOW_NET + 1 == RUN_REPEATABLE_OPTIONS, "the --allow options come first");

const struct command_option run_options[] = {
	[ALLOW_READ] = { .name = "allow-read",
			 .value = "PATH",
			 .help = "Show this file or folder too, read-only." },
	[ALLOW_WRITE] = { .name = "allow-write",
			  .value = "PATH",
			  .help = "Show it writable, with no policy, audit or undo." },
	[ALLOW_GIT] = { .name = "allow-git",
			.value = "PATH",
			.help = "Give git the directories and objects in this folder that the "
				"repository points to." },
	[ALLOW_ENV] = { .name = "allow-env",
			.value = "NAME",
			.help = "Pass on this variable although it looks like a credential." },
	[ALLOW_NET] = { .name = "allow-net",
			.value = "HOST",
			.help = "Admit only these hosts, through a proxy: example.com, "
				"*.example.com." },
	[NO_NET] = { .name = "no-net", .help = "Cut off the network." },
	LIMIT_OPTIONS,
	{ 0 },
};

typedef int path_taker(const char *path, void *context, struct error *error);

static int each_path(const struct invocation *invocation, int option, path_taker *take,
		     void *context, struct error *error)
{
	const char *name = run_options[option].name;
	char path[PATH_MAX];
	struct error cause;
	size_t cursor = 0;

	for (const char *text; (text = invocation_next_option(invocation, name, &cursor));) {
		if (!*text)
			return error_set(error, -EINVAL, "--%s is empty; give it a path", name);

		int r = places_locate(text, NULL, path, &cause);
		if (r == 0)
			r = take(path, context, &cause);
		if (r < 0)
			return error_set(error, r, "--%s: %s", name, cause.message);
	}
	return 0;
}

static int grant_reading(const char *path, void *layout, struct error *error)
{
	return layout_grant(layout, path, false, error);
}

static int grant_writing(const char *path, void *layout, struct error *error)
{
	return layout_grant(layout, path, true, error);
}

static int collect(const char *path, void *paths, struct error *error)
{
	char real[PATH_MAX];

	if (!realpath(path, real) || !path_map_put(paths, real, sizeof(struct path_key)))
		return error_wrap(error, last_error(), "cannot bring %s into the jail", path);
	return 0;
}

int run_options_git_folders(const struct invocation *invocation, struct path_map *ret_folders,
			    struct error *error)
{
	return each_path(invocation, ALLOW_GIT, collect, ret_folders, error);
}

bool run_options_show(const struct invocation *invocation, const char *path)
{
	auto_path_map struct path_map granted = { 0 };
	struct error ignored;

	each_path(invocation, ALLOW_READ, collect, &granted, &ignored);
	each_path(invocation, ALLOW_WRITE, collect, &granted, &ignored);
	return path_map_nearest(&granted, path);
}

static int pass_variables(const struct invocation *invocation, struct environment *environment,
			  struct error *error)
{
	size_t cursor = 0;

	for (const char *name;
	     (name = invocation_next_option(invocation, run_options[ALLOW_ENV].name, &cursor));) {
		if (environment_check_name(name, error) < 0)
			return -EINVAL;
		environment_pass(environment, name);
	}
	return 0;
}

static int choose_network(const struct invocation *invocation, struct jail_spec *spec,
			  struct allowlist *allowlist, struct error *error)
{
	const bool cut = invocation_option(invocation, run_options[NO_NET].name);
	size_t cursor = 0;

	spec->network = cut ? JAIL_NETWORK_NONE : JAIL_NETWORK_HOST;
	spec->proxy.allowlist = allowlist;
	for (const char *host;
	     (host = invocation_next_option(invocation, run_options[ALLOW_NET].name, &cursor));) {
		if (cut)
			return error_set(error, -EINVAL,
					 "--no-net and --allow-net contradict each other; "
					 "--allow-net alone cuts off every other host");

		const int r = allowlist_add(allowlist, host, error);
		if (r < 0)
			return r;
		spec->network = JAIL_NETWORK_PROXY;
	}
	return 0;
}

int run_options_apply(const struct invocation *invocation, struct jail_spec *spec,
		      struct allowlist *allowlist, struct error *error)
{
	/* Of a path that is given both ways, the narrower grant stays. */
	return limit_options_read(invocation, &spec->limits, error)
		       ?: choose_network(invocation, spec, allowlist, error)
		       ?: pass_variables(invocation, &spec->environment, error)
		       ?: each_path(invocation, ALLOW_WRITE, grant_writing, &spec->layout, error)
		       ?: each_path(invocation, ALLOW_READ, grant_reading, &spec->layout, error);
}
