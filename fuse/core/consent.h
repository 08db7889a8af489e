/* What becomes of a request on a path in askPaths that the person has not granted. */
#pragma once

#include "fuse/core/request.h"

/* An open is parked until it is answered or expires. Most other requests are refused at once. */
int consent_obtain(struct request *rq, const struct verdict *asking, enum intent intent);

/* Drops the question of a request that has come to its end. */
void consent_conclude(struct request *rq);
