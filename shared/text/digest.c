/* SHA-256 through OpenSSL. */
#include "shared/text/digest.h"

#include <stdatomic.h>

#include "shared/base/scope.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define HEX_ATTEMPTS 100
#define HEX_RETRY_US 10000

void hex_encode(const unsigned char *bytes, size_t length, char *ret_hex)
{
	static const char digits[] = TEXT_LOWER_HEX;

	for (size_t i = 0; i < length; i++) {
		*ret_hex++ = digits[bytes[i] >> 4];
		*ret_hex++ = digits[bytes[i] & 0xf];
	}
	*ret_hex = '\0';
}

/*
 * Fetching takes a millisecond, so it is done once, and on first use. The library context is our
 * own: the machine's openssl.cnf is not read, and the clean-up at exit does not free it under a
 * thread that is still hashing. Returns NULL if memory ran out.
 */
static const EVP_MD *sha256_algorithm(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static OSSL_LIB_CTX *library;
	static EVP_MD *_Atomic algorithm;

	if (algorithm)
		return algorithm;

	HOLD(&lock);
	if (!library)
		library = OSSL_LIB_CTX_new();
	if (library && !algorithm)
		algorithm = EVP_MD_fetch(library, "SHA256", NULL);
	return algorithm;
}

int sha256_sum(const void *bytes, size_t length, unsigned char ret_sum[static SHA256_BYTES])
{
	const EVP_MD *algorithm = sha256_algorithm();

	return algorithm && EVP_Digest(bytes, length, ret_sum, NULL, algorithm, NULL) ? 0 : -ENOMEM;
}

void sha256_hex(const void *bytes, size_t length, char ret_hex[static DIGEST_HEX_SIZE])
{
	unsigned char sum[SHA256_BYTES];

	for (int attempt = 1; sha256_sum(bytes, length, sum) < 0; attempt++) {
		if (attempt == HEX_ATTEMPTS) {
			log_line("cannot compute SHA-256: out of memory");
			abort();
		}
		usleep(HEX_RETRY_US);
	}
	hex_encode(sum, sizeof(sum), ret_hex);
}
