/* A setting's value, read from text. */
#pragma once

#include "launcher/settings/keys.h"

/* Sets KEY, or adds to its list. A relative path is meant in FOLDER; NULL is the current one. */
int key_set(const struct key *key, struct launcher_settings *settings, const char *text,
	    const char *folder, struct error *error);

void key_clear(const struct key *key, struct launcher_settings *settings);
