#include "jail/net/gate.h"

#include "jail/net/dial.h"
#include "jail/net/lookup.h"
#include "shared/base/clock.h"

#define CONNECT_NS (30 * NS_PER_SECOND)
#define RULE_UNLISTED "allow-net"
#define RULE_PRIVATE "private-address"

static int record(struct gate *gate, const struct endpoint *target, const char *rule,
		  const char *remedy)
{
	const struct endpoint_text name = endpoint_format(target);
	const struct proxy_verdict verdict = { name.text, rule, remedy };

	HOLD(&gate->record_lock);
	return gate->options.record(&verdict, gate->options.context);
}

/* A web site is wanted on both its ports; anything else is best opened by one port alone. */
static struct endpoint_text entry_for(struct endpoint wanted)
{
	const bool is_web = wanted.port == 80 || wanted.port == 443;

	if (is_web && !wanted.numeric && !endpoint_is_localhost(&wanted))
		wanted.port = 0;
	return endpoint_format(&wanted);
}

static int refuse_unlisted(struct gate *gate, const struct endpoint *target, struct error *error)
{
	const struct endpoint_text remedy = entry_for(*target);

	record(gate, target, RULE_UNLISTED, remedy.text);
	return error_set(error, -EACCES, "%s is not allowed; start wardfs with --allow-net %s",
			 endpoint_format(target).text, remedy.text);
}

static int refuse_private(struct gate *gate, const struct endpoint *target,
			  const struct in6_addr *address, struct error *error)
{
	const struct endpoint_text remedy = entry_for(endpoint_from_address(address, target->port));

	record(gate, target, RULE_PRIVATE, remedy.text);
	return error_set(error, -EACCES,
			 "%s leads to an address that is not public; start wardfs with "
			 "--allow-net %s as well",
			 target->host, remedy.text);
}

static struct addresses admitted_among(const struct addresses *found,
				       const struct allowlist *allowlist, uint16_t port)
{
	struct addresses admitted = { 0 };

	for (size_t i = 0; i < found->count; i++)
		if (allowlist_admits_answer(allowlist, &found->items[i], port))
			admitted.items[admitted.count++] = found->items[i];
	return admitted;
}

int gate_open(struct gate *gate, const struct endpoint *target, struct error *error)
{
	const struct allowlist *allowlist = gate->options.allowlist;
	struct addresses found = { 0 };

	/* Before any lookup, since a name can itself carry data out. */
	if (!allowlist_admits(allowlist, target))
		return refuse_unlisted(gate, target, error);

	const int looked_up = lookup(target, gate->stop_fd, &found);
	const struct addresses admitted = admitted_among(&found, allowlist, target->port);
	if (found.count > 0 && admitted.count == 0)
		return refuse_private(gate, target, &found.items[0], error);

	if (record(gate, target, NULL, NULL) < 0)
		return error_set(error, -ENOLINK, "the audit cannot record the connection to %s",
				 endpoint_format(target).text);
	if (looked_up == -ENXIO)
		return error_set(error, looked_up, "no address was found for %s", target->host);
	if (looked_up < 0)
		return error_wrap(error, looked_up, "cannot look up %s", target->host);

	const int server = dial(&admitted, target->port, patience_for(gate->stop_fd, CONNECT_NS));
	if (server < 0)
		return error_wrap(error, server, "cannot connect to %s",
				  endpoint_format(target).text);
	return server;
}
