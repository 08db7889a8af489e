/* SHA-256, and bytes as hexadecimal text. */
#pragma once

#include <openssl/evp.h>

#define SHA256_BYTES 32
#define DIGEST_HEX_SIZE (2 * EVP_MAX_MD_SIZE + 1)

/* RET_HEX takes two characters a byte, and a NUL. */
void hex_encode(const unsigned char *bytes, size_t length, char *ret_hex);

/* Fails with -ENOMEM. */
int sha256_sum(const void *bytes, size_t length, unsigned char ret_sum[static SHA256_BYTES]);

/*
 * For names of files and locks, where no other value would do. It waits for memory if it must, and
 * aborts after a second without any.
 */
void sha256_hex(const void *bytes, size_t length, char ret_hex[static DIGEST_HEX_SIZE]);
