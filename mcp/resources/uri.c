#include "mcp/resources/uri.h"

#include <ctype.h>

#include "shared/json/json.h"

static char *encode(char *to, const char *path)
{
	for (const unsigned char *at = (const unsigned char *)path; *at; at++) {
		if (isalnum(*at) || strchr("/-._~!$&'()*+,;=:@", *at))
			*to++ = (char)*at;
		else
			to += sprintf(to, "%%%02X", *at);
	}
	*to = '\0';
	return to;
}

struct uri uri_from_path(const char *root, const char *path)
{
	struct uri uri;
	char *end = encode(stpcpy(uri.text, "file://"), root);

	if (*path)
		encode(stpcpy(end, "/"), path);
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

/* Takes one byte from *TEXT. A "%" that starts no escape stands for itself. */
static char decode(const char **text)
{
	const char *at = (*text)++;

	if (*at != '%' || !isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]))
		return *at;
	*text += 2;
	return (char)strtoul((const char[]){ at[1], at[2], '\0' }, NULL, 16);
}

int uri_to_path(const char *uri, char ret_path[static PATH_MAX])
{
	const char *rest = find_path(uri);
	size_t length = 0;

	if (!rest || json_has_nul(rest))
		return -EINVAL;

	while (*rest) {
		if (length == PATH_MAX - 1)
			return -ENAMETOOLONG;
		ret_path[length] = decode(&rest);
		if (!ret_path[length++])
			return -EINVAL;
	}
	ret_path[length] = '\0';
	return 0;
}
