#include "cli/launcher/offer.h"

#include "jail/limits/quantity.h"
#include "launcher/failure.h"

static int add_to_policy(const struct invocation *invocation, struct launcher_settings *settings,
			 struct error *error)
{
	static const struct {
		const char *flag;
		const char *key;
	} lists[] = {
		{ "--allow-net", "allow_net" },
		{ "--allow-env", "allow_env" },
		{ "--allow-read", "allow_read" },
		{ "--allow-write", "allow_write" },
	};
	int r = 0;

	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		const char *name = lists[i].flag + strlen("--");
		size_t cursor = 0;

		for (const char *text;
		     r == 0 && (text = invocation_next_option(invocation, name, &cursor));)
			r = launcher_settings_set(settings, lists[i].key, text, lists[i].flag,
						  error);
	}
	if (invocation_option(invocation, "allow-subprocess"))
		settings->policy.allow_subprocess = true;
	return r;
}

int offer_read(const struct invocation *invocation, struct launcher_settings *settings,
	       struct offer *offer, struct error *error)
{
	const char *port = invocation_option(invocation, "port");
	int64_t number = 0;
	size_t cursor = 0;

	if (port && (!quantity_parse(&quantity_count, port, &number) || number > UINT16_MAX))
		return error_set(error, FAILURE_USAGE,
				 "--port must be from 1 to 65535, not \"%.80s\"", port);

	offer->settings = settings;
	offer->port = (uint16_t)number;
	offer->env_file = invocation_option(invocation, "env-file");
	offer->all_net = invocation_option(invocation, "allow-all-net");
	for (const char *text; (text = invocation_next_option(invocation, "set", &cursor));) {
		if (offer->assignment_count == COUNT_OF(offer->assignments))
			return error_set(error, FAILURE_USAGE, "--set is given over %zu times",
					 COUNT_OF(offer->assignments));
		offer->assignments[offer->assignment_count++] = text;
	}
	return add_to_policy(invocation, settings, error)
		       ?: jail_options_read_limits(invocation, &settings->limits, error);
}
