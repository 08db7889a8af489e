/* Whether the constant parts of a text read as SQL, since many things are called execute or get. */
#pragma once

#include "checks/security/injection/forms.h"

/* The signs in one part. Those of a text's parts are joined with |. */
uint8_t sql_signs_in(struct slice text);

bool sql_signs_suffice(uint8_t signs);
