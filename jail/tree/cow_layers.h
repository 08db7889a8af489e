/*
 * Host folders that a jail sees copy-on-write. What it writes there goes to a layer of its own,
 * which lasts between runs and serves one jail at a time.
 *
 * bubblewrap has overlays only from 0.10, and gives up when one fails. So it binds each folder
 * read-only, and a child of ours mounts the overlays from outside, before the command begins.
 */
#pragma once

#include "jail/tree/layout.h"

/* LAYERS is the host folder that keeps the layers. Call it once, before the first overlay. */
void cow_layers_init(struct layout *layout, const char *layers);

/*
 * Shows the real folder SOURCE at PLACE, and brings its layer up to date: where the host's file has
 * changed since the jail's, the host's wins, and what the jail deleted is back. A new layer starts
 * with what a kept folder has at PLACE. -EPERM if the overlay would uncover something.
 */
int cow_layers_add(struct layout *layout, const char *source, const char *place, bool is_settings);

bool cow_layers_are_wanted(const struct layout *layout);

/* An overlay that fails is left out or, if it is of settings, read-only. Its mount tells why. */
int cow_layers_mount(struct layout *layout, int namespace_fd);

/* Call it when the jail has ended. */
void cow_layers_finish(const struct layout *layout);
