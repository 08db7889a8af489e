/* The version of libfuse's interface that the guard is written for. */
#pragma once

#define FUSE_USE_VERSION 312
#include <fuse_lowlevel.h>

/* The most data in one read or write request. */
#define MAX_TRANSFER_BYTES ((size_t)1 << 20)
