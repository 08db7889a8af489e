/* Makes and parses file URIs. */
#include "mcp/protocol/uri.h"

#include "shared/json/json.h"
#include "shared/text/encoding.h"

/* What a path may hold as it is, by RFC 3986. */
#define PATH_PUNCTUATION "/!$&'()*+,;=:@"

struct file_uri uri_from_path(const char *root, const char *path)
{
	struct file_uri uri;
	char *end = percent_encode(root, PATH_PUNCTUATION, stpcpy(uri.text, "file://"),
				   PERCENT_ENCODED_SIZE(PATH_MAX - 1));

	if (*path)
		percent_encode(path, PATH_PUNCTUATION, stpcpy(end, "/"),
			       PERCENT_ENCODED_SIZE(PATH_MAX - 1));
	return uri;
}

static const char *find_path(const char *uri)
{
	static const char *const openings[] = { "file://localhost/", "file:///", "file:/" };

	for (size_t i = 0; i < COUNT_OF(openings); i++) {
		const size_t length = strlen(openings[i]);

		/* One more slash would start the name of a host. */
		if (strncasecmp(uri, openings[i], length) == 0)
			return length == strlen("file:/") && uri[length] == '/' ? NULL
										: uri + length - 1;
	}
	return NULL;
}

int uri_to_path(const char *uri, char ret_path[static PATH_MAX])
{
	const char *rest = find_path(uri);

	if (!rest || json_has_nul(rest))
		return -EINVAL;
	return percent_decode(rest, ret_path, PATH_MAX);
}
