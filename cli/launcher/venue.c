#include "cli/launcher/venue.h"

#include "cli/jail_options.h"
#include "jail/tree/layout.h"
#include "launcher/failure.h"
#include "shared/config/places.h"
#include "shared/config/setting.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

static int load_own(struct venue *venue, const struct invocation *invocation, struct error *error)
{
	return invocation_load_launcher_config(invocation, &venue->own, error) < 0 ? FAILURE_USAGE
										   : 0;
}

/* No view can be mounted in a jail, but the jail's own guards all that is below it. */
static int find_enclosing(struct venue *venue, const char *named, struct error *error)
{
	struct view_mount view;

	if (places_resolve(named, NULL, venue->enclosing, error) < 0)
		return FAILURE_USAGE;
	if (mounts_find_view(venue->enclosing, &view) <= 0)
		return error_set(
			error, FAILURE_USAGE,
			"in a jail, --workspace must lie within that jail's own workspace");
	venue->workspace = venue->enclosing;
	return 0;
}

/*
 * With no view of our own nothing applies a policy, but another's view can be shown read-only.
 * Without any workspace, the person's file and variables are meant for their other commands.
 */
static int refuse_policy(const struct venue *venue, struct error *error)
{
	const bool is_nested = venue->workspace;

	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++) {
		const char *source = venue->own->sources[setting->id];

		if (setting->tightening == TIGHTEN_NEVER)
			continue;
		if (!is_nested && text_after(source, "--"))
			return error_set(error, FAILURE_USAGE,
					 "%s would have no effect; it is for a workspace, so add "
					 "--workspace or leave it out",
					 source);
		if (is_nested && setting->id != SETTING_READ_ONLY &&
		    !text_equal(source, CONFIG_SOURCE_DEFAULT))
			return error_set(error, FAILURE_USAGE,
					 "%s (%s) would have no effect; in a jail, the outer "
					 "command sets the workspace's policy",
					 setting->key, source);
	}
	return 0;
}

int venue_load(struct venue *venue, const struct invocation *invocation, struct error *error)
{
	const char *named = invocation_option(invocation, "workspace");

	if (!named || jail_encloses_us()) {
		const int r = named ? find_enclosing(venue, named, error) : 0;

		return r ?: load_own(venue, invocation, error) ?: refuse_policy(venue, error);
	}
	venue->views.is_for_server = true;

	auto_run_grants struct run_grants grants = { 0 };
	struct run_request request;

	if (jail_options_read_request(invocation, &grants, &request, error) < 0 ||
	    run_views_load(&venue->views, &request, error) < 0)
		return FAILURE_USAGE;

	venue->workspace = venue->views.each[0].config->workspace_root;
	return 0;
}

int venue_start(struct venue *venue, const char *name, struct error *error)
{
	int r = venue->own ? config_name_agent(venue->own, name) : 0;

	for (size_t i = 0; r == 0 && i < venue->views.count; i++)
		r = config_name_agent(venue->views.each[i].config, name);
	if (r < 0)
		return error_wrap(error, r, "cannot name the agent");
	return run_views_spawn(&venue->views, error) < 0 ? -EIO : 0;
}

void venue_guard(const struct venue *venue, struct layout *layout)
{
	if (!venue->own)
		return run_views_guard(&venue->views, layout);

	layout_guard_own_files(layout, venue->own);
	if (venue->workspace)
		layout_guard(layout, venue->workspace, "the workspace");
}

int venue_open_jail(struct venue *venue, struct jail_spec *spec, struct logbook *logbook,
		    struct jail **ret_jail, struct error *error)
{
	struct run_views *views = &venue->views;
	const char *control_socket = views->each[0].access.control_socket;

	if (!venue->own)
		return run_views_open(views, error)
			       ?: run_views_open_jail(views, spec, ret_jail, error)
			       ?: logbook_join_guard(logbook, control_socket, error);

	if (venue->workspace)
		layout_put(&spec->layout, venue->own->read_only ? MOUNT_READ : MOUNT_VIEW,
			   venue->workspace, venue->workspace);
	return jail_open(spec, ret_jail, error)
		       ?: logbook_open_database(logbook, venue->own, error);
}

void venue_open_logbook(struct venue *venue, const struct invocation *invocation,
			struct logbook *logbook)
{
	struct error ignored;

	if (logbook->guard < 0 && !logbook->log &&
	    (venue->own || load_own(venue, invocation, &ignored) == 0))
		logbook_open_database(logbook, venue->own, &ignored);
}

void venue_release(struct venue *venue)
{
	run_views_release(&venue->views);
	config_free(venue->own);
}
