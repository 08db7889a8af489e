/*
 * The person's limits replace the defaults, and a manifest's can lower either. Where the system
 * cannot keep one, a default is dropped, a manifest's is reported, and the person's is left for the
 * jail to refuse.
 */
#include "launcher/grants/internal.h"

#define MILLICORES_PER_CPU 1000

/* Room for Node or Python with their threads, on a machine of many cores. */
static const struct limits defaults = {
	.memory_bytes = 2 * GIB,
	.processes = 512,
	.open_files = 1024,
};

static const struct kind {
	size_t offset;
	const char *name;
	const char *flag;
} kinds[] = {
	{ offsetof(struct limits, time_ns), "time", "--timeout" },
	{ offsetof(struct limits, memory_bytes), "memory", "--max-memory" },
	{ offsetof(struct limits, processes), "processes", "--max-processes" },
	{ offsetof(struct limits, open_files), "open files", "--max-open-files" },
	{ offsetof(struct limits, cpu_seconds), "CPU time", "--max-cpu-time" },
	{ offsetof(struct limits, millicores), "CPUs", "--max-cpus" },
};

static int64_t *field(const struct limits *limits, const struct kind *kind)
{
	return (int64_t *)((const char *)limits + kind->offset);
}

static bool can_keep(const struct kind *kind, int64_t value)
{
	struct limits alone = { 0 };

	*field(&alone, kind) = value;
	return limits_are_enforceable(&alone);
}

/* The nearest that the system can do to a manifest's limit; 0 for nothing. */
static int64_t approach(const struct kind *kind, int64_t wanted, struct grants *grants)
{
	const bool is_cpus = kind->offset == offsetof(struct limits, millicores);

	if (can_keep(kind, wanted))
		return wanted;

	grants_withhold(grants,
			is_cpus ? "part of a CPU needs a cgroup, so it is rounded up"
				: "for root that needs a cgroup, so it is not enforced",
			"its own limit on %s", kind->name);
	return is_cpus ? roundup(wanted, MILLICORES_PER_CPU) : 0;
}

static int64_t decide(const struct kind *kind, int64_t wanted, struct grants *grants)
{
	int64_t limit = *field(&grants->offer->settings->limits, kind);
	char remedy[80];

	if (!limit && *field(&defaults, kind) && can_keep(kind, *field(&defaults, kind)))
		limit = *field(&defaults, kind);
	if (limit && wanted > limit) {
		snprintf(remedy, sizeof(remedy), "the stricter one holds; raise that with %s",
			 kind->flag);
		grants_withhold(grants, remedy, "a higher limit on %s", kind->name);
	} else if (wanted && wanted != limit) {
		const int64_t own = approach(kind, wanted, grants);

		if (own && (!limit || own < limit))
			limit = own;
	}
	return limit;
}

void decide_limits(const struct manifest *manifest, struct grants *grants)
{
	for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++)
		*field(&grants->limits, kind) =
			decide(kind, *field(&manifest->requests.limits, kind), grants);
}
