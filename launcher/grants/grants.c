#include "launcher/grants/grants.h"

#include <stdarg.h>

#include "jail/net/proxy.h"
#include "launcher/failure.h"
#include "launcher/grants/internal.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define PLAIN TEXT_ALPHANUMERIC "._-+/:@~*"

void grants_withhold(struct grants *grants, const char *remedy, const char *format, ...)
{
	cJSON *row = cJSON_CreateObject();
	char request[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(request, sizeof(request), format, arguments);
	va_end(arguments);
	grants->is_short_of_memory |= !cJSON_AddItemToArray(grants->withheld, row) ||
				      !json_add_escaped(row, "request", request) ||
				      !json_add_escaped(row, "remedy", remedy);
}

void grants_append(struct grants *grants, cJSON *array, const char *text)
{
	grants->is_short_of_memory |=
		!array || !cJSON_AddItemToArray(array, cJSON_CreateString(text));
}

const char *plain_or(const char *text, const char *placeholder)
{
	return *text && !text[strspn(text, PLAIN)] ? text : placeholder;
}

static bool any_holds(const cJSON *folders, const char *path)
{
	char real[PATH_MAX];

	for (const cJSON *folder = json_first(folders); folder; folder = folder->next)
		if (path_resolve(folder->valuestring, real) == 0 && path_below(path, real))
			return true;
	return false;
}

bool grants_cover(const struct grants *grants, const char *path, bool writes)
{
	const char *workspace = grants->offer->workspace;
	char real[PATH_MAX];

	if (path_resolve(path, real) < 0)
		return false;
	return (workspace && path_below(real, workspace)) || any_holds(grants->writable, real) ||
	       (!writes && any_holds(grants->readable, real));
}

const cJSON *grants_values(const struct grants *grants, const char *key)
{
	return json_member(grants->values, key) ?: json_member(grants->presets, key);
}

static int decide_port(const struct manifest *manifest, struct grants *grants, struct error *error)
{
	const struct input *input = manifest->port_input;
	const cJSON *value = input ? json_first(grants_values(grants, input->key)) : NULL;
	const long port = value ? strtol(value->valuestring, NULL, 10) : manifest->port;

	if (port < 0 || port > UINT16_MAX || (value && port == 0))
		return error_set(error, FAILURE_USAGE, "the port must be from 1 to 65535");

	grants->port = grants->offer->port ?: (uint16_t)port;
	if (grants->port == PROXY_PORT)
		return error_set(error, FAILURE_USAGE,
				 "port %d is that of the jail's proxy; give the server another",
				 PROXY_PORT);
	if (grants->port && grants->offer->all_net)
		return error_set(error, FAILURE_USAGE,
				 "with --allow-all-net, nothing would keep an http server to "
				 "loopback; name its hosts with --allow-net");
	return 0;
}

static int take_policy(struct grants *grants, struct error *error)
{
	const struct launcher_policy *policy = &grants->offer->settings->policy;

	grants->subprocess = policy->allow_subprocess;
	for (size_t i = 0; i < policy->allow_read.count; i++)
		grants_append(grants, grants->readable, policy->allow_read.items[i]);
	for (size_t i = 0; i < policy->allow_write.count; i++)
		grants_append(grants, grants->writable, policy->allow_write.items[i]);
	for (size_t i = 0; i < policy->allow_net.count; i++)
		if (allowlist_add(&grants->hosts, policy->allow_net.items[i], error) < 0)
			return FAILURE_USAGE;
	return 0;
}

int grants_decide(const struct manifest *manifest, const struct offer *offer, struct grants *grants,
		  struct error *error)
{
	*grants = (struct grants){
		.offer = offer,
		.readable = cJSON_CreateArray(),
		.writable = cJSON_CreateArray(),
		.values = cJSON_CreateObject(),
		.presets = cJSON_CreateObject(),
		.secrets = cJSON_CreateObject(),
		.withheld = cJSON_CreateArray(),
	};

	const int r = take_policy(grants, error)
			      ?: decide_variables(manifest, grants, error)
			      ?: decide_inputs(manifest, grants, error)
			      ?: decide_port(manifest, grants, error);
	if (r < 0)
		return r;

	note_unmet_requests(manifest, grants);
	decide_limits(manifest, grants);
	if (grants->is_short_of_memory || grants->variables.failure)
		return error_wrap(error, -ENOMEM, "cannot decide what to grant");
	return 0;
}

void grants_release(struct grants *grants)
{
	allowlist_release(&grants->hosts);
	environment_release(&grants->variables);
	cJSON_Delete(grants->readable);
	cJSON_Delete(grants->writable);
	cJSON_Delete(grants->values);
	cJSON_Delete(grants->presets);
	cJSON_Delete(grants->secrets);
	cJSON_Delete(grants->withheld);
}
