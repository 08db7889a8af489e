#include "mcp/confirm/fingerprint.h"

#include <openssl/evp.h>
#include <sys/random.h>

DEFINE_SCOPED(EVP_MD_CTX, EVP_MD_CTX_free)

enum json_part {
	PART_KEY,
	PART_TEXT,
	PART_NUMBER,
	PART_FIRST_CHILD,
};

static unsigned char secret[32];
static bool has_secret;

static void choose_secret(void)
{
	has_secret = getentropy(secret, sizeof(secret)) == 0;
}

int fingerprint_add(struct fingerprint *sum, uint64_t tag, const void *bytes, size_t length)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	scoped(EVP_MD_CTX_free_scoped) EVP_MD_CTX *digest = EVP_MD_CTX_new();
	uint64_t words[EVP_MAX_MD_SIZE / sizeof(uint64_t)];

	pthread_once(&once, choose_secret);
	if (!digest)
		return -ENOMEM;
	if (!has_secret || !EVP_DigestInit(digest, EVP_sha256()) ||
	    !EVP_DigestUpdate(digest, secret, sizeof(secret)) ||
	    !EVP_DigestUpdate(digest, &tag, sizeof(tag)) ||
	    !EVP_DigestUpdate(digest, bytes, length) ||
	    !EVP_DigestFinal(digest, (unsigned char *)words, NULL))
		return -EIO;

	for (size_t i = 0; i < COUNT_OF(sum->words); i++)
		sum->words[i] += words[i];
	return 0;
}

static int add_text(struct fingerprint *sum, enum json_part part, const char *text)
{
	return text ? fingerprint_add(sum, part, text, strlen(text)) : 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): json_parse bounds the depth */
static int add_value(struct fingerprint *sum, uint64_t position, const cJSON *value)
{
	const uint64_t kind = (uint64_t)value->type & 0xff;
	struct fingerprint parts = { { kind } };
	uint64_t index = 0;
	const cJSON *child;

	int r = add_text(&parts, PART_KEY, value->string)
			?: add_text(&parts, PART_TEXT, cJSON_GetStringValue(value));
	if (r == 0 && cJSON_IsNumber(value))
		r = fingerprint_add(&parts, PART_NUMBER, &value->valuedouble, sizeof(double));

	cJSON_ArrayForEach(child, value)
		r = r ?: add_value(&parts, cJSON_IsArray(value) ? index++ : 0, child);
	return r ?: fingerprint_add(sum, PART_FIRST_CHILD + position, &parts, sizeof(parts));
}

int fingerprint_add_json(struct fingerprint *sum, const cJSON *value)
{
	return add_value(sum, 0, value);
}
