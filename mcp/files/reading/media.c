#include "mcp/resources/media.h"

#include <inttypes.h>

#include "mcp/files/toolset.h"
#include "mcp/resources/uri.h"
#include "mcp/workspace.h"

static bool add_playable(struct call *call, const char *kind, const struct media *media)
{
	cJSON *block = call_add_block(call, kind);

	return media_add_base64(block, "data", media) &&
	       cJSON_AddStringToObject(block, "mimeType", media->type);
}

static bool add_embedded(struct call *call, const char *path, const struct media *media)
{
	cJSON *resource = cJSON_AddObjectToObject(call_add_block(call, "resource"), "resource");

	return cJSON_AddStringToObject(resource, "uri",
				       uri_from_path(call->config->workspace_root, path).text) &&
	       cJSON_AddStringToObject(resource, "mimeType", media->type ?: MEDIA_TYPE_UNKNOWN) &&
	       media_add_base64(resource, "blob", media);
}

static bool add_media(struct call *call, const char *path, const struct media *media)
{
	if (text_after(media->type ?: "", "image/"))
		return add_playable(call, "image", media);
	if (text_after(media->type ?: "", "audio/"))
		return add_playable(call, "audio", media);
	return add_embedded(call, path, media);
}

static int send_whole(struct call *call, const char *path)
{
	auto_media struct media media = { 0 };

	return media_read(call, path, &media) ?: (add_media(call, path, &media) ? 0 : -ENOMEM);
}

static int send_part(struct call *call, const char *path, off_t offset)
{
	auto_media struct media media = { 0 };

	const off_t size = media_read_part(call, path, offset, &media);
	if (size < 0)
		return (int)size;
	if (!add_embedded(call, path, &media))
		return -ENOMEM;

	const off_t end = offset + (off_t)media.length;
	if (end >= size)
		return 0;
	return call_add_format(
		call, "[The file has %" PRId64 " bytes. Call again with byteOffset=%" PRId64 ".]",
		size, end);
}

static int read_media_file(struct call *call)
{
	const off_t offset = call_integer(call, "byteOffset", -1);
	char path[PATH_MAX];

	const int r = workspace_path(call, "path", path);
	if (r < 0)
		return r;
	return offset < 0 ? send_whole(call, path) : send_part(call, path, offset);
}

const struct tool tool_read_media_file = {
	.name = "read_media_file",
	.description =
		"Read an image, a sound or any file in base64; past 5 MiB, in parts by byteOffset.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = read_media_file,
};
