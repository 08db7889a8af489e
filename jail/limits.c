/*
 * A jail's limits: parsing their values, and enforcing them by a cgroup where one is delegated,
 * else by rlimits and affinity.
 */
#include "jail/limits.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "shared/base/clock.h"
#include "shared/base/error.h"
#include "shared/base/macros.h"
#include "shared/base/scope.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/duration.h"
#include "shared/text/text.h"

#define NUMERALS TEXT_DIGITS "."
#define SECONDS_PER_YEAR (INT64_C(366) * 24 * 3600)

struct unit {
	const char *spellings; /* each between spaces; "  " is the bare number */
	double factor;
};

static const struct unit sizes[] = {
	{ "  b ", 1 }, { " k kb kib ", KIB }, { " m mb mib ", MIB }, { " g gb gib ", GIB }, { 0 },
};
static const struct unit things[] = { { "  ", 1 }, { 0 } };
static const struct unit cpu_units[] = { { "  ", 1000 }, { 0 } };

const struct quantity quantity_bytes = { sizes, MIB, INT64_C(1) << 50,
					 "a size of at least 1M, such as 512M or 4G", 0 };
const struct quantity quantity_count = { things, 1, 1 << 22, "a whole number from 1 to 4194304",
					 0 };
const struct quantity quantity_millicores = { cpu_units, 10, INT64_C(1000) * 4096,
					      "a number of CPUs, such as 2 or 0.5", 0 };
const struct quantity quantity_nanoseconds = { NULL, NS_PER_MS, (SECONDS_PER_YEAR * NS_PER_SECOND),
					       "a time above 0, such as 90s, 10m or 2h", 1 };
const struct quantity quantity_seconds = { NULL, 1, SECONDS_PER_YEAR,
					   "a time in whole seconds, such as 90s, 10m or 2h",
					   NS_PER_SECOND };

static double factor_of(const struct unit *units, const char *text, size_t length)
{
	char spelling[16];

	if (length + sizeof("  ") > sizeof(spelling))
		return NAN;
	snprintf(spelling, sizeof(spelling), " %.*s ", (int)length, text);
	for (; units->spellings; units++) {
		if (strcasestr(units->spellings, spelling))
			return units->factor;
	}
	return NAN;
}

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " ");
}

/* The sum of its terms, or NAN. A number without a unit must stand alone: 1G5 is unclear. */
static double sum_terms(const struct unit *units, const char *text)
{
	const char *first = skip_spaces(text);
	const char *term = first;
	double sum = 0;

	do {
		char *end;
		const double number = strtod(term, &end);
		const char *unit = skip_spaces(end);
		const size_t length = strcspn(unit, NUMERALS " ");

		/* strtod also takes signs, exponents and hexadecimal. */
		if (end == term || end != term + strspn(term, NUMERALS) ||
		    (length == 0 && (term != first || *unit)))
			return NAN;
		sum += number * factor_of(units, unit, length);
		term = skip_spaces(unit + length);
	} while (*term);
	return sum;
}

/* In the quantity's own unit, or NAN. */
static double amount_of(const struct quantity *quantity, const char *text)
{
	double ns;

	if (quantity->units)
		return sum_terms(quantity->units, text);

	const char *rest = duration_read(text, false, &ns);
	return rest && !*rest ? ns / (double)quantity->unit_ns : NAN;
}

bool quantity_parse(const struct quantity *quantity, const char *text, int64_t *ret_value)
{
	const double value = amount_of(quantity, text);

	if (!(value >= (double)quantity->least && value <= (double)quantity->most))
		return false;

	/* Where 1 is a real amount, rounding would change what was meant. */
	*ret_value = llround(value);
	return quantity->least > 1 || (double)*ret_value == value;
}

bool quantity_parse_or_zero(const struct quantity *quantity, const char *text, int64_t *ret_value)
{
	*ret_value = 0;
	return amount_of(quantity, text) == 0 || quantity_parse(quantity, text, ret_value);
}

/* Enforcing them. */

#define HIERARCHY "/sys/fs/cgroup"
#define NAME_PREFIX "wardfs-"
#define MAX_TABLE_BYTES (64 * KIB)

/* The processes live a level down, so that a cgroup2 mounted inside does not show the limits. */
#define LEAF "jail"

/*
 * A cgroup with processes in it cannot give controllers to its children, so a jail's goes beside
 * ours. Root may write anywhere, which is no delegation: it must be at the top.
 */
static int find_parent(char ret_path[static PATH_MAX])
{

	auto_free char *table = NULL;

	if (file_read_path("/proc/self/cgroup", MAX_TABLE_BYTES, &table) < 0 ||
	    !text_after(table, "0::/"))
		return -ENOENT;

	char *own = table + strlen("0::/");

	*strchrnul(own, '\n') = '\0';
	path_pop(own);
	if (geteuid() == 0 && *own)
		return -EPERM;

	/* Moving a process takes this right. */
	if (path_join(ret_path, HIERARCHY, own) < 0 || path_push(ret_path, "cgroup.procs") < 0 ||
	    access(ret_path, W_OK) < 0)
		return -EPERM;
	path_pop(ret_path);
	return 0;
}

static void remove_at(const char *path)
{
	char leaf[PATH_MAX];

	if (path_join(leaf, path, LEAF) == 0)
		rmdir(leaf);
	rmdir(path);
}

/* A wardfs that was killed leaves its cgroup behind, empty. */
static void remove_stale_cgroups(const char *parent)
{
	auto_close const int fd = open(parent, O_PATH | O_CLOEXEC);
	auto_listing struct listing listing = { 0 };
	char path[PATH_MAX];

	if (listing_read(fd, "", &listing) < 0)
		return;
	for (int i = 0; i < listing.count; i++) {
		const char *name = listing.entries[i]->d_name;
		const char *owner = text_after(name, NAME_PREFIX);

		if (owner && checked(kill((pid_t)strtol(owner, NULL, 10), 0)) == -ESRCH &&
		    path_join(path, parent, name) == 0)
			remove_at(path);
	}
}

static int open_new_leaf(const char *path)
{
	char leaf[PATH_MAX];

	if (mkdir(path, 0755) < 0)
		return last_error();
	if (path_join(leaf, path, LEAF) < 0)
		return -ENAMETOOLONG;
	if (mkdir(leaf, 0755) < 0)
		return last_error();
	if (path_push(leaf, "cgroup.procs") < 0)
		return -ENAMETOOLONG;
	return checked(open(leaf, O_WRONLY | O_CLOEXEC));
}

static int cgroup_create(struct cgroup *ret_cgroup)
{
	char parent[PATH_MAX];

	const int r = find_parent(parent);
	if (r < 0)
		return r;

	remove_stale_cgroups(parent);
	snprintf(ret_cgroup->path, PATH_MAX, "%s/" NAME_PREFIX "%d-%08x", parent, getpid(),
		 arc4random());
	ret_cgroup->entry_fd = open_new_leaf(ret_cgroup->path);
	if (ret_cgroup->entry_fd < 0)
		remove_at(ret_cgroup->path);
	return MIN(ret_cgroup->entry_fd, 0);
}

/* Fails when the file's controller is not delegated. */
static int cgroup_set(const struct cgroup *cgroup, const char *file, int64_t value)
{
	char path[PATH_MAX];
	if (path_join(path, cgroup->path, file) < 0)
		return -ENAMETOOLONG;

	auto_close const int fd = checked(open(path, O_WRONLY | O_CLOEXEC));

	return fd < 0 ? fd : MIN(checked(dprintf(fd, "%" PRId64, value)), 0);
}

void cgroup_remove(struct cgroup *cgroup)
{
	if (cgroup->entry_fd < 0)
		return;
	close(take_fd(&cgroup->entry_fd));
	remove_at(cgroup->path);
}

#define MILLICORES_PER_CPU 1000
#define CPU_PERIOD_US 100000 /* the kernel's own, in a new cgroup */

/* bubblewrap is in the cgroup, but not in the jail. */
#define PROCESSES_OUTSIDE 1

#define NEEDS_CGROUP "needs a delegated cgroup v2 (try systemd-run --user --scope wardfs ...)"

static void hand_to_cgroup(struct cgroup *cgroup, struct limits *rest)
{
	if (rest->memory_bytes && cgroup_set(cgroup, "memory.max", rest->memory_bytes) == 0) {
		cgroup_set(cgroup, "memory.swap.max", 0); /* missing without swap accounting */
		rest->memory_bytes = 0;
	}
	if (rest->processes &&
	    cgroup_set(cgroup, "pids.max", rest->processes + PROCESSES_OUTSIDE) == 0)
		rest->processes = 0;
	if (rest->millicores &&
	    cgroup_set(cgroup, "cpu.max", rest->millicores * CPU_PERIOD_US / MILLICORES_PER_CPU) ==
		    0)
		rest->millicores = 0;
}

int limits_divide(const struct limits *limits, int own_processes, struct cgroup *ret_cgroup,
		  struct limits *ret_rest, struct error *error)
{
	*ret_rest = *limits;
	if (limits->processes)
		ret_rest->processes += own_processes;
	if ((limits->memory_bytes || limits->processes || limits->millicores) &&
	    cgroup_create(ret_cgroup) == 0)
		hand_to_cgroup(ret_cgroup, ret_rest);

	if (ret_rest->processes && getuid() == 0)
		return error_set(error, -EOPNOTSUPP,
				 "root is exempt from the rlimit on processes, so that limit needs "
				 "cgroup v2; run as an ordinary user, or without the limit");
	if (ret_rest->millicores % MILLICORES_PER_CPU)
		return error_set(error, -EOPNOTSUPP,
				 "a limit of part of a CPU " NEEDS_CGROUP
				 "; or give a whole number");
	return 0;
}

bool limits_are_enforceable(const struct limits *limits)
{
	/* The others always have an rlimit. */
	const struct limits doubtful = { .processes = getuid() == 0 ? limits->processes : 0,
					 .millicores = limits->millicores };
	struct cgroup cgroup = { .entry_fd = -EBADF };
	struct limits rest;
	struct error ignored;

	const int r = limits_divide(&doubtful, 0, &cgroup, &rest, &ignored);

	cgroup_remove(&cgroup);
	return r == 0;
}

void limits_describe(const struct limits *limits, const struct limits *rest, char *ret_text,
		     size_t size)
{
	const struct {
		const char *name;
		double value;
		const char *unit;
		const char *means;
	} rows[] = {
		{ "time", (double)limits->time_ns / NS_PER_SECOND, " s", "timer" },
		{ "memory", (double)limits->memory_bytes / MIB, " MiB",
		  rest->memory_bytes ? "rlimit, each process" : "cgroup" },
		{ "processes", (double)limits->processes, "",
		  rest->processes ? "rlimit" : "cgroup" },
		{ "open files", (double)limits->open_files, "", "rlimit, each process" },
		{ "CPU time", (double)limits->cpu_seconds, " s", "rlimit, each process" },
		{ "CPUs", (double)limits->millicores / MILLICORES_PER_CPU, "",
		  rest->millicores ? "affinity" : "cgroup" },
	};
	size_t used = 0;

	*ret_text = '\0';
	for (size_t i = 0; i < COUNT_OF(rows) && used < size; i++) {
		if (rows[i].value > 0)
			used += (size_t)snprintf(ret_text + used, size - used, "%s%s %.10g%s (%s)",
						 used ? ", " : "", rows[i].name, rows[i].value,
						 rows[i].unit, rows[i].means);
	}
}

int limits_pin_cpus(const struct limits *rest)
{
	int64_t left = rest->millicores / MILLICORES_PER_CPU;
	cpu_set_t cpus;

	if (!left)
		return 0;
	if (sched_getaffinity(0, sizeof(cpus), &cpus) < 0)
		return last_error();

	/* From the one that it is on, or all jails would crowd onto the first. */
	for (int i = 0, first = MAX(sched_getcpu(), 0); i < CPU_SETSIZE; i++) {
		const int cpu = (first + i) % CPU_SETSIZE;

		if (CPU_ISSET(cpu, &cpus) && left-- <= 0)
			CPU_CLR(cpu, &cpus);
	}
	return checked(sched_setaffinity(0, sizeof(cpus), &cpus));
}

static int lower_rlimit(int resource, int64_t soft, int64_t hard)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0)
		return last_error();
	limit.rlim_max = MIN(limit.rlim_max, (rlim_t)hard);
	limit.rlim_cur = MIN(limit.rlim_max, (rlim_t)soft);
	return checked(setrlimit(resource, &limit));
}

int limits_apply(const struct limits *rest)
{
	const struct {
		int resource;
		int64_t limit;
		int64_t hard_extra;
	} rows[] = {
		/* Not RLIMIT_AS: Node reserves far more address space than it uses. */
		{ RLIMIT_DATA, rest->memory_bytes, 0 },
		{ RLIMIT_NPROC, rest->processes, 0 },
		{ RLIMIT_NOFILE, rest->open_files, 0 },
		/* SIGXCPU names the cause; SIGKILL follows a second later. */
		{ RLIMIT_CPU, rest->cpu_seconds, 1 },
	};
	int r = 0;

	for (size_t i = 0; r == 0 && i < COUNT_OF(rows); i++) {
		if (rows[i].limit)
			r = lower_rlimit(rows[i].resource, rows[i].limit,
					 rows[i].limit + rows[i].hard_extra);
	}
	return r;
}
