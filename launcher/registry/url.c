#include "launcher/registry/url.h"

#include <ctype.h>
#include <curl/curl.h>

#include "jail/net/address.h"
#include "launcher/failure.h"
#include "shared/base/library.h"
#include "shared/base/scope.h"
#include "shared/text/encoding.h"
#include "shared/text/text.h"

#define FUNCTIONS(each) \
	each(curl_url) each(curl_url_set) each(curl_url_get) each(curl_url_cleanup) each(curl_free)

DEFINE_LIBRARY(curl, CURL_LIBRARY, FUNCTIONS, NULL);

/* Whether it was there, and fitted. */
static bool copy_part(CURLU *parsed, CURLUPart which, char *buffer, size_t size)
{
	char *part = NULL;

	curl.curl_url_get(parsed, which, &part, CURLU_DEFAULT_PORT);
	text_copy(buffer, size, part ?: "");

	const bool is_whole = part && strlen(part) < size;

	curl.curl_free(part);
	return is_whole;
}

static bool take_parts(CURLU *parsed, struct url *url)
{
	struct endpoint endpoint;
	char scheme[8];
	char path[sizeof(url->shown)];

	if (!copy_part(parsed, CURLUPART_SCHEME, scheme, sizeof(scheme)) ||
	    !copy_part(parsed, CURLUPART_HOST, url->host, sizeof(url->host)) ||
	    !copy_part(parsed, CURLUPART_PORT, url->port, sizeof(url->port)))
		return false;
	for (char *at = url->host; *at; at++)
		*at = (char)tolower((unsigned char)*at);

	copy_part(parsed, CURLUPART_PATH, path, sizeof(path));
	snprintf(url->origin, sizeof(url->origin), "%s://%s:%s", scheme, url->host, url->port);
	snprintf(url->shown, sizeof(url->shown), "%s%s", url->origin, path);
	url->is_secure = text_equal(scheme, "https");
	url->is_loopback =
		endpoint_parse(url->host, &endpoint) == 0 && endpoint_is_loopback(&endpoint);
	return url->is_secure || text_equal(scheme, "http");
}

int url_parse(const char *text, struct url *ret_url, struct error *error)
{
	const int r = library_load(&curl_library, error);
	if (r < 0)
		return r;

	CURLU *parsed = curl.curl_url();
	const bool is_good =
		parsed &&
		curl.curl_url_set(parsed, CURLUPART_URL, text, CURLU_DISALLOW_USER) == 0 &&
		take_parts(parsed, ret_url);

	curl.curl_url_cleanup(parsed);
	if (!is_good)
		return error_set(error, FAILURE_NETWORK,
				 "the registry led to an address that is not plain https");
	return 0;
}

struct url_part url_escape(const char *text)
{
	struct url_part part;

	percent_encode(text, "", part.text, sizeof(part.text));
	return part;
}
