/* What a preset's settings and variables name, and so the jail needs too. */
#pragma once

#include "run/home/caches.h"
#include "run/home/presets.h"
#include "run/home/settings.h"

/* Call it once the settings are copied. It says which of a provider's credentials are missing. */
int setting_scan_preset(const struct presets *presets, const cJSON *preset,
			const struct settings *settings, struct caches *caches);
