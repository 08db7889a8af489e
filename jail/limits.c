/* Enforcing a jail's limits: by a cgroup where one is delegated, else by rlimits and affinity. */
#include "jail/limits.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>

#include "shared/base/clock.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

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
