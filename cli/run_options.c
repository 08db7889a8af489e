#include "cli/run_options.h"

#include <string.h>

#include "jail/limits/quantity.h"
#include "shared/config/places.h"

enum {
	ALLOW_READ,
	ALLOW_WRITE,
	ALLOW_ENV,
	ALLOW_NET,
	NO_NET,
	TIMEOUT,
	MAX_MEMORY,
	MAX_PROCESSES,
	MAX_OPEN_FILES,
	MAX_CPU_TIME,
	MAX_CPUS,
	END,
};

_Static_assert(ALLOW_NET + 1 == RUN_REPEATABLE_OPTIONS, "the --allow options come first");

const struct command_option run_options[] = {
	[ALLOW_READ] = { .name = "allow-read",
			 .value = "PATH",
			 .help = "Show this file or folder too, read-only." },
	[ALLOW_WRITE] = { .name = "allow-write",
			  .value = "PATH",
			  .help = "Show it writable, with no policy, audit or undo." },
	[ALLOW_ENV] = { .name = "allow-env",
			.value = "NAME",
			.help = "Pass on this variable although it looks like a credential." },
	[ALLOW_NET] = { .name = "allow-net",
			.value = "HOST",
			.help = "Admit only these hosts, through a proxy: example.com, "
				"*.example.com." },
	[NO_NET] = { .name = "no-net", .help = "Cut off the network." },
	[TIMEOUT] = { .name = "timeout",
		      .value = "TIME",
		      .help = "End the command after this long: 90s, 10m, 2h." },
	[MAX_MEMORY] = { .name = "max-memory", .value = "SIZE", .help = "Limit memory: 512M, 4G." },
	[MAX_PROCESSES] = { .name = "max-processes",
			    .value = "N",
			    .help = "Limit processes and threads." },
	[MAX_OPEN_FILES] = { .name = "max-open-files",
			     .value = "N",
			     .help = "Limit each process's descriptors." },
	[MAX_CPU_TIME] = { .name = "max-cpu-time",
			   .value = "TIME",
			   .help = "Limit each process's time on a CPU." },
	[MAX_CPUS] = { .name = "max-cpus", .value = "N", .help = "Limit the CPUs in use at once." },
	[END] = { 0 },
};

static int read_limits(const struct invocation *invocation, struct limits *limits,
		       struct error *error)
{
	const struct {
		int option;
		const struct quantity *quantity;
		int64_t *value;
	} rows[] = {
		{ TIMEOUT, &quantity_nanoseconds, &limits->time_ns },
		{ MAX_MEMORY, &quantity_bytes, &limits->memory_bytes },
		{ MAX_PROCESSES, &quantity_count, &limits->processes },
		{ MAX_OPEN_FILES, &quantity_count, &limits->open_files },
		{ MAX_CPU_TIME, &quantity_seconds, &limits->cpu_seconds },
		{ MAX_CPUS, &quantity_millicores, &limits->millicores },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const char *name = run_options[rows[i].option].name;
		const char *text = invocation_option(invocation, name);

		if (text && !quantity_parse(rows[i].quantity, text, rows[i].value))
			return error_set(error, -EINVAL, "--%s must be %s, not \"%.80s\"", name,
					 rows[i].quantity->wanted, text);
	}
	return 0;
}

static int grant_paths(const struct invocation *invocation, int option, struct layout *layout,
		       struct error *error)
{
	const char *name = run_options[option].name;
	char path[PATH_MAX];
	struct error cause;
	size_t cursor = 0;

	for (const char *text; (text = invocation_next_option(invocation, name, &cursor));) {
		if (!*text)
			return error_set(error, -EINVAL, "--%s is empty; give it a path", name);

		const int r = places_locate(text, NULL, path, &cause)
				      ?: layout_grant(layout, path, option == ALLOW_WRITE, &cause);
		if (r < 0)
			return error_set(error, r, "--%s: %s", name, cause.message);
	}
	return 0;
}

static int pass_variables(const struct invocation *invocation, struct environment *environment,
			  struct error *error)
{
	size_t cursor = 0;

	for (const char *name;
	     (name = invocation_next_option(invocation, run_options[ALLOW_ENV].name, &cursor));) {
		if (!*name || name[strcspn(name, "=, *")])
			return error_set(error, -EINVAL,
					 "--allow-env takes one variable's name, such as GH_TOKEN; "
					 "set its value outside, and repeat the option for more");
		environment_pass(environment, name);
	}
	return 0;
}

static int choose_network(const struct invocation *invocation, struct jail_spec *spec,
			  struct allowlist *allowlist, struct error *error)
{
	const bool cut = invocation_option(invocation, run_options[NO_NET].name);
	size_t cursor = 0;

	spec->network = cut ? JAIL_NETWORK_NONE : JAIL_NETWORK_HOST;
	spec->proxy.allowlist = allowlist;
	for (const char *host;
	     (host = invocation_next_option(invocation, run_options[ALLOW_NET].name, &cursor));) {
		if (cut)
			return error_set(error, -EINVAL,
					 "--no-net and --allow-net contradict each other; "
					 "--allow-net alone cuts off every other host");

		const int r = allowlist_add(allowlist, host, error);
		if (r < 0)
			return r;
		spec->network = JAIL_NETWORK_PROXY;
	}
	return 0;
}

int run_options_apply(const struct invocation *invocation, struct jail_spec *spec,
		      struct allowlist *allowlist, struct error *error)
{
	/* Of a path that is given both ways, the narrower grant stays. */
	return read_limits(invocation, &spec->limits, error)
		       ?: choose_network(invocation, spec, allowlist, error)
		       ?: pass_variables(invocation, &spec->environment, error)
		       ?: grant_paths(invocation, ALLOW_WRITE, &spec->layout, error)
		       ?: grant_paths(invocation, ALLOW_READ, &spec->layout, error);
}
