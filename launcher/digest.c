/* Computing and parsing digests, with OpenSSL. */
#include "launcher/digest.h"

#include <ctype.h>

#include "shared/base/macros.h"
#include "shared/base/scope.h"
#include "shared/fs/file.h"
#include "shared/text/text.h"

DEFINE_SCOPED(EVP_MD_CTX, EVP_MD_CTX_free)

static const struct digest_algorithm {
	const char *prefix;
	size_t digits;
	const EVP_MD *(*get)(void);
} algorithms[] = {
	{ "sha256:", 64, EVP_sha256 },
	{ "sha512:", 128, EVP_sha512 },
};

static const struct digest_algorithm *algorithm_of(const struct digest *digest)
{
	for (size_t i = 0; digest && i < COUNT_OF(algorithms); i++) {
		if (text_after(digest->text, algorithms[i].prefix))
			return &algorithms[i];
	}
	return &algorithms[0];
}

bool digest_parse(const char *text, struct digest *ret_digest)
{
	struct digest digest = { 0 };

	for (size_t i = 0; text[i] && i < sizeof(digest.text) - 1; i++)
		digest.text[i] = (char)tolower((unsigned char)text[i]);

	const struct digest_algorithm *algorithm = algorithm_of(&digest);
	const char *hex = text_after(digest.text, algorithm->prefix);

	if (!hex || strspn(hex, TEXT_LOWER_HEX) != algorithm->digits || hex[algorithm->digits])
		return false;
	*ret_digest = digest;
	return true;
}

static struct digest spell(const struct digest_algorithm *algorithm, const unsigned char *sum)
{
	struct digest digest;

	hex_encode(sum, algorithm->digits / 2, stpcpy(digest.text, algorithm->prefix));
	return digest;
}

struct digest digest_of_bytes(const void *bytes, size_t length, const struct digest *like)
{
	const struct digest_algorithm *algorithm = algorithm_of(like);
	unsigned char sum[EVP_MAX_MD_SIZE];

	if (!EVP_Digest(bytes, length, sum, NULL, algorithm->get(), NULL))
		return (struct digest){ "" };
	return spell(algorithm, sum);
}

int digest_of_file(int fd, const struct digest *like, struct digest *ret_digest)
{
	const struct digest_algorithm *algorithm = algorithm_of(like);
	scoped(EVP_MD_CTX_free_scoped) EVP_MD_CTX *context = EVP_MD_CTX_new();
	unsigned char block[64 * KIB];
	ssize_t length;

	if (!context || !EVP_DigestInit(context, algorithm->get()))
		return -ENOMEM;
	for (off_t at = 0; (length = file_read_at(fd, block, sizeof(block), at)) > 0; at += length)
		EVP_DigestUpdate(context, block, (size_t)length);
	if (length < 0)
		return (int)length;

	EVP_DigestFinal(context, block, NULL);
	*ret_digest = spell(algorithm, block);
	return 0;
}

bool digest_equal(const struct digest *a, const struct digest *b)
{
	return *a->text && text_equal(a->text, b->text);
}
