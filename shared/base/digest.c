#include "shared/base/digest.h"

#include <errno.h>

void hex_encode(const unsigned char *bytes, size_t length, char *ret_hex)
{
	*ret_hex = '\0';
	for (size_t i = 0; i < length; i++)
		sprintf(ret_hex + 2 * i, "%02x", bytes[i]);
}

int digest_hex(const EVP_MD *algorithm, const void *bytes, size_t length,
	       char ret_hex[static DIGEST_HEX_SIZE])
{
	unsigned char digest[EVP_MAX_MD_SIZE];
	unsigned size;

	if (!EVP_Digest(bytes, length, digest, &size, algorithm, NULL))
		return -EIO;
	hex_encode(digest, size, ret_hex);
	return 0;
}
