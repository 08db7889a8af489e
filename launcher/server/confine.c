#include "launcher/server/confine.h"

#include "launcher/failure.h"
#include "launcher/server/program.h"
#include "run/home/toolchains.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

static int grant_paths(struct layout *layout, const cJSON *paths, bool writable,
		       struct error *error)
{
	for (const cJSON *path = json_first(paths); path; path = path->next)
		if (layout_grant(layout, path->valuestring, writable, error) < 0)
			return FAILURE_USAGE;
	return 0;
}

int confine_paths(struct layout *layout, const struct grants *grants, struct error *error)
{
	/* Of a path that is given both ways, the narrower grant stays. */
	return grant_paths(layout, grants->writable, true, error)
		       ?: grant_paths(layout, grants->readable, false, error);
}

static void choose_folder(struct confinement *confinement, const struct manifest *manifest,
			  const char *workspace, const struct home *home)
{
	char *folder = confinement->folder;

	if (*manifest->folder)
		text_copy(folder, PATH_MAX, manifest->folder);
	else if (!workspace || !getcwd(folder, PATH_MAX) || !path_below(folder, workspace))
		text_copy(folder, PATH_MAX, workspace ?: home->place);
	confinement->spec.folder = folder;
}

int confine(struct confinement *confinement, const struct package *package,
	    const struct manifest *manifest, const struct grants *grants, struct error *error)
{
	struct jail_spec *spec = &confinement->spec;
	struct home home;

	/* Even with no host granted, the proxy is what records a refusal and names its remedy. */
	spec->network = grants->offer->all_net ? JAIL_NETWORK_HOST : JAIL_NETWORK_PROXY;
	spec->proxy.allowlist = &grants->hosts;
	spec->steers_node = true;
	spec->limits = grants->limits;
	spec->is_alone = !grants->subprocess;

	const int r = words_make_command(manifest, grants, &confinement->line, error)
			      ?: home_lay_out(spec, NULL, &home, error)
			      ?: words_make_environment(manifest, grants, &spec->environment, error)
			      ?: confine_paths(&spec->layout, grants, error);
	if (r < 0)
		return r;

	spec->command = confinement->line.arguments;
	choose_folder(confinement, manifest, grants->offer->workspace, &home);
	toolchains_lay_out(&spec->layout, &home);
	if (package)
		layout_put(&spec->layout, MOUNT_READ, package->folder, MANIFEST_FOLDER);
	else
		program_show_installed(confinement);
	program_settle(confinement, package);
	return 0;
}

void confinement_release(struct confinement *confinement)
{
	jail_spec_release(&confinement->spec);
	command_line_release(&confinement->line);
}
