/* Telling the person's credentials from their settings, by name and by form. */
#pragma once

#include "jail/tree/layout.h"

/* Masks the places in the home at HOME where tools keep their logins. */
void credentials_mask(struct layout *layout, const char *home);

/* Whether a file of this name is a key. With BY_WORD, so is a data file named like a secret. */
bool credentials_have_name(const char *name, bool by_word);

/* Whether a setting is one, as _authToken=... is. */
bool credentials_are_setting(const char *key, const char *value);

/* Whether the text of a settings or data file holds one. */
bool credentials_are_in_settings(const char *text);

/* The same for code, where only a literal that looks random counts. */
bool credentials_are_in_code(const char *text);

/* Cuts them out of the text of a settings file, and leaves it valid. Returns whether it had any. */
bool credentials_remove(char *text);
