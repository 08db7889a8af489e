/* Reads a file for one result, and gives its MIME type and base64 form. */
#include "mcp/tools/media.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <unistr.h>

#include "mcp/tools/workspace.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"

#define BASE64_SIZE(bytes) (((bytes) + 2) / 3 * 4 + 1)

static const struct {
	const char *extension;
	const char *type;
} types[] = {
	{ ".bmp", "image/bmp" },	{ ".css", "text/css" },
	{ ".csv", "text/csv" },		{ ".flac", "audio/flac" },
	{ ".gif", "image/gif" },	{ ".gz", "application/gzip" },
	{ ".htm", "text/html" },	{ ".html", "text/html" },
	{ ".jpeg", "image/jpeg" },	{ ".jpg", "image/jpeg" },
	{ ".js", "text/javascript" },	{ ".json", "application/json" },
	{ ".md", "text/markdown" },	{ ".mjs", "text/javascript" },
	{ ".mp3", "audio/mpeg" },	{ ".mp4", "video/mp4" },
	{ ".ogg", "audio/ogg" },	{ ".pdf", "application/pdf" },
	{ ".png", "image/png" },	{ ".svg", "image/svg+xml" },
	{ ".ts", "text/typescript" },	{ ".txt", "text/plain" },
	{ ".wav", "audio/wav" },	{ ".webp", "image/webp" },
	{ ".xml", "application/xml" },	{ ".yaml", "application/yaml" },
	{ ".yml", "application/yaml" }, { ".zip", "application/zip" },
};

static const char *type_of(const char *path)
{
	const char *extension = strrchr(path_name(path), '.') ?: "";

	for (size_t i = 0; i < COUNT_OF(types); i++)
		if (strcasecmp(extension, types[i].extension) == 0)
			return types[i].type;
	return NULL;
}

int media_read(struct call *call, const char *path, struct media *ret_media)
{
	struct stat status;

	auto_close const int fd = workspace_open_file(call, path, &status);
	if (fd < 0)
		return fd;

	const ssize_t length = (size_t)status.st_size > MEDIA_MAX_BYTES
				       ? -EFBIG
				       : file_read_all(fd, MEDIA_MAX_BYTES, &ret_media->bytes);
	if (length == -EFBIG)
		return call_fail(
			call, "FILE_SIZE_EXCEEDED",
			"read it in parts, with read_text_file or with read_media_file and "
			"byteOffset=0",
			"%.200s: has %" PRId64 " bytes, and at most %zu MiB can be sent whole",
			path, status.st_size, MEDIA_MAX_BYTES / MIB);
	if (length < 0)
		return call_fail_errno(call, (int)length, path);

	ret_media->length = (size_t)length;
	ret_media->type = type_of(path);
	return 0;
}

off_t media_read_part(struct call *call, const char *path, off_t offset, struct media *ret_media)
{
	struct stat status;

	auto_close const int fd = workspace_open_file(call, path, &status);
	if (fd < 0)
		return fd;

	const size_t wanted = MIN((size_t)MAX(status.st_size - offset, 0), MEDIA_MAX_BYTES);
	ret_media->bytes = calloc(wanted + 1, 1);

	const ssize_t length =
		ret_media->bytes ? file_read_at(fd, ret_media->bytes, wanted, offset) : -ENOMEM;
	if (length < 0)
		return call_fail_errno(call, (int)length, path);

	ret_media->length = (size_t)length;
	return status.st_size;
}

void media_clear(struct media *media)
{
	free(media->bytes);
}

static size_t length_in_json(const char *text)
{
	size_t length = 0;

	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (*at >= ' ')
			length += 1 + (*at == '"' || *at == '\\');
		else
			length += strchr("\b\f\n\r\t", *at) ? strlen("\\n") : strlen("\\u0001");
	}
	return length;
}

bool media_is_text(const struct media *media)
{
	return strlen(media->bytes) == media->length &&
	       !u8_check((const uint8_t *)media->bytes, media->length) &&
	       length_in_json(media->bytes) <= BASE64_SIZE(MEDIA_MAX_BYTES);
}

bool media_add_base64(cJSON *object, const char *key, const struct media *media)
{
	auto_free char *text = malloc(BASE64_SIZE(media->length));
	if (!text)
		return false;

	EVP_EncodeBlock((unsigned char *)text, (const unsigned char *)media->bytes,
			(int)media->length);
	return cJSON_AddStringToObject(object, key, text);
}
