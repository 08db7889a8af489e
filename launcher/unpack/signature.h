#pragma once

#include <sys/types.h>

/*
 * The length of a bundle without the signature that `mcpb sign` appends, which can hide a zip's
 * directory from its reader. The signature is not checked.
 */
off_t signature_strip(int fd);
