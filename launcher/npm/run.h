/*
 * `npm install`, in a jail that has the system, Node and the order's folder, and nothing of the
 * person's. It reaches only the registries of npm's configuration and npm_hosts, unless it must go
 * through the person's own proxy. Scripts are off, and its git and shell are `false`.
 */
#pragma once

#include "launcher/npm/install.h"

#define NPM_DOWNLOADS "downloads" /* npm's own cache, within the order's folder */

int npm_run_install(const struct npm_order *order, struct error *error);
