#pragma once

#include <openssl/evp.h>

#define DIGEST_HEX_SIZE (2 * EVP_MAX_MD_SIZE + 1)

/* RET_HEX takes two characters a byte, and a NUL. */
void hex_encode(const unsigned char *bytes, size_t length, char *ret_hex);

void sha256_hex(const void *bytes, size_t length, char ret_hex[static DIGEST_HEX_SIZE]);
