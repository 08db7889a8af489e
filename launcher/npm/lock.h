/* npm's package-lock.json, in which it says what it installed and from where. */
#pragma once

#include "shared/json/json.h"
#include "shared/text/digest.h"

/* Refuses it unless every package came from a registry, with a digest that npm could check. */
int lock_check(const cJSON *lock, struct error *error);

bool lock_find_sha512(const cJSON *lock, const char *name, char ret_hex[static DIGEST_HEX_SIZE]);
