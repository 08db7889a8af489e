#include "jail/net/doors.h"
#include "jail/net/proxy.h"
#include "shared/text/text.h"

/* How programs name the jail's own loopback, and how an allowlist spells each. */
static const struct {
	const char *direct;
	const char *host;
} loopbacks[] = {
	{ "localhost", "localhost" },
	{ "127.0.0.1", "127.0.0.1" },
	{ "::1,[::1]", "[::1]" },
	{ "0.0.0.0", "0.0.0.0" },
};

/* Then no port can be forwarded, and the proxy is the only way there. */
static bool is_allowed_on_every_port(const struct allowlist *allowlist, const char *host)
{
	for (size_t i = 0; i < allowlist->count; i++) {
		const struct allowed *entry = &allowlist->entries[i];

		if (!entry->subdomains && !entry->endpoint.port &&
		    text_equal(entry->endpoint.host, host))
			return true;
	}
	return false;
}

static void list_direct_hosts(const struct allowlist *allowlist, char *list, size_t size)
{
	size_t length = 0;

	list[0] = '\0';
	for (size_t i = 0; i < COUNT_OF(loopbacks); i++)
		if (!is_allowed_on_every_port(allowlist, loopbacks[i].host))
			length += (size_t)snprintf(list + length, size - length, "%s%s",
						   length ? "," : "", loopbacks[i].direct);
}

void proxy_variables(const struct allowlist *allowlist,
		     struct proxy_variable ret_variables[static PROXY_VARIABLE_COUNT])
{
	char url[sizeof(ret_variables->value)];
	char direct[sizeof(ret_variables->value)];
	const struct {
		const char *name;
		const char *value;
	} variables[PROXY_VARIABLE_COUNT] = {
		{ "http_proxy", url },	       { "HTTP_PROXY", url },
		{ "https_proxy", url },	       { "HTTPS_PROXY", url },
		{ "all_proxy", url },	       { "ALL_PROXY", url },
		{ "no_proxy", direct },	       { "NO_PROXY", direct },
		{ "NODE_USE_ENV_PROXY", "1" }, /* without it, Node ignores the others */
	};

	snprintf(url, sizeof(url), "http://127.0.0.1:%d", PROXY_PORT);
	list_direct_hosts(allowlist, direct, sizeof(direct));
	for (size_t i = 0; i < PROXY_VARIABLE_COUNT; i++) {
		ret_variables[i].name = variables[i].name;
		text_copy(ret_variables[i].value, sizeof(ret_variables[i].value),
			  variables[i].value);
	}
}
