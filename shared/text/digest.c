/* The plain SHA-256 calls spare EVP's milliseconds of start-up and its allocation per digest. */
#define OPENSSL_API_COMPAT 10101

#include "shared/text/digest.h"

#include <openssl/sha.h>

#include "shared/text/text.h"

void hex_encode(const unsigned char *bytes, size_t length, char *ret_hex)
{
	static const char digits[] = TEXT_LOWER_HEX;

	for (size_t i = 0; i < length; i++) {
		*ret_hex++ = digits[bytes[i] >> 4];
		*ret_hex++ = digits[bytes[i] & 0xf];
	}
	*ret_hex = '\0';
}

void sha256_sum(const void *bytes, size_t length, unsigned char ret_sum[static SHA256_BYTES])
{
	SHA256_CTX context;

	SHA256_Init(&context);
	SHA256_Update(&context, bytes, length);
	SHA256_Final(ret_sum, &context);
}

void sha256_hex(const void *bytes, size_t length, char ret_hex[static DIGEST_HEX_SIZE])
{
	unsigned char sum[SHA256_BYTES];

	sha256_sum(bytes, length, sum);
	hex_encode(sum, sizeof(sum), ret_hex);
}
