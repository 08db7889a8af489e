#pragma once

#include "shared/json/json.h"

/* Prints what wardfs team has gathered as a table for each kind of thing that there is any of. */
void sections_print(const cJSON *overview);
