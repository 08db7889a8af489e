/* The plain SHA-256 calls spare EVP's milliseconds of start-up. */
#define OPENSSL_API_COMPAT 10101

#include "shared/base/digest.h"

#include <openssl/sha.h>
#include <stdio.h>

void hex_encode(const unsigned char *bytes, size_t length, char *ret_hex)
{
	*ret_hex = '\0';
	for (size_t i = 0; i < length; i++)
		sprintf(ret_hex + 2 * i, "%02x", bytes[i]);
}

void sha256_hex(const void *bytes, size_t length, char ret_hex[static DIGEST_HEX_SIZE])
{
	unsigned char digest[SHA256_DIGEST_LENGTH];
	SHA256_CTX context;

	SHA256_Init(&context);
	SHA256_Update(&context, bytes, length);
	SHA256_Final(digest, &context);
	hex_encode(digest, sizeof(digest), ret_hex);
}
