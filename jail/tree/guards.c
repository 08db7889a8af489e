#include "jail/tree/guards.h"

#include "shared/config/places.h"

void guards_lay_out(struct layout *layout, const struct config *config)
{
	char usual_state[PATH_MAX];

	for (size_t i = 0; i < config->own_paths.count; i++)
		layout_guard(layout, config->own_paths.items[i].text, "wardfs's config");
	layout_guard(layout, config->state_dir, "wardfs's state");
	/* With --state-dir, this one still has the control sockets of other runs. */
	if (places_state_folder(usual_state) == 0)
		layout_guard(layout, usual_state, "wardfs's state");
}
