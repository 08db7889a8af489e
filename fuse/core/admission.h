#pragma once

#include "fuse/core/request.h"

/* Lets a request in, parks it, or refuses it, for the rate limits and for room in the audit. */
int admission_check(struct request *rq);
