#include "mcp/files/attributes/wanted.h"

#include <fcntl.h>
#include <strings.h>

#include "audit/period.h"
#include "mcp/files/attributes/mode.h"
#include "mcp/files/attributes/owners.h"
#include "mcp/files/attributes/xattrs.h"
#include "shared/base/clock.h"
#include "shared/fs/file.h"

#define UNCHANGED_ID ((id_t)-1)
#define MS_PER_SECOND 1000

static int read_mode(struct call *call, const char **ret_mode)
{
	mode_t trial = 0;

	*ret_mode = call_string(call, "mode");
	if (!*ret_mode || mode_apply(*ret_mode, &trial))
		return 0;
	return call_fail(call, "VALIDATION_ERROR", "write it as chmod takes it: 644, or u+x,go-w",
			 "\"mode\" is not a mode: %.100s", *ret_mode);
}

static int read_owner(struct call *call, const char *argument, enum owner_kind kind, id_t *ret_id)
{
	const char *text = call_string(call, argument);

	*ret_id = UNCHANGED_ID;
	if (!text || owner_parse(text, kind, ret_id))
		return 0;
	return call_fail(call, "VALIDATION_ERROR",
			 "give a name that this system knows, or a number", "no such %s: %.100s",
			 argument, text);
}

static int read_time(struct call *call, const char *argument, struct timespec *ret_time)
{
	const char *text = call_string(call, argument);
	struct period period;
	struct error error;

	*ret_time = (struct timespec){ .tv_nsec = text ? UTIME_NOW : UTIME_OMIT };
	if (!text || strcasecmp(text, "now") == 0)
		return 0;
	if (period_parse(text, clock_wall_ns() / NS_PER_MS, &period, &error) < 0)
		return call_fail(call, "VALIDATION_ERROR", "write it like 2026-03-01T14:30:00Z",
				 "\"%s\": %s", argument, error.message);

	/* A zone can put it just before 1970, where the fraction still counts forwards. */
	const int64_t fraction = (period.first_ms % MS_PER_SECOND + MS_PER_SECOND) % MS_PER_SECOND;
	*ret_time = (struct timespec){ (period.first_ms - fraction) / MS_PER_SECOND,
				       fraction * NS_PER_MS };
	return 0;
}

static bool wants_owner(const struct wanted *wanted)
{
	return wanted->user != UNCHANGED_ID || wanted->group != UNCHANGED_ID;
}

static bool wants_times(const struct wanted *wanted)
{
	return wanted->times[0].tv_nsec != UTIME_OMIT || wanted->times[1].tv_nsec != UTIME_OMIT;
}

int wanted_read(struct call *call, struct wanted *ret_wanted)
{
	struct wanted wanted = { .xattrs = json_member(call->arguments, "xattrs") };

	if (read_mode(call, &wanted.mode) < 0 ||
	    read_owner(call, "owner", OWNER_USER, &wanted.user) < 0 ||
	    read_owner(call, "group", OWNER_GROUP, &wanted.group) < 0 ||
	    read_time(call, "accessed", &wanted.times[0]) < 0 ||
	    read_time(call, "modified", &wanted.times[1]) < 0 ||
	    xattrs_check(call, wanted.xattrs) < 0)
		return -EINVAL;
	if (!wanted.mode && !wants_owner(&wanted) && !wants_times(&wanted) && !wanted.xattrs)
		return call_fail(call, "VALIDATION_ERROR",
				 "give mode, owner, group, accessed, modified or xattrs",
				 "no attribute is named");

	*ret_wanted = wanted;
	return 0;
}

mode_t wanted_mode(const struct wanted *wanted, const struct stat *status)
{
	mode_t mode = status->st_mode;

	if (wanted->mode)
		mode_apply(wanted->mode, &mode);
	return mode & ALLPERMS;
}

static int apply_mode(const struct wanted *wanted, int fd, mode_t mode)
{
	return wanted->mode ? checked(chmod(file_path_of(fd).text, mode)) : 0;
}

int wanted_apply(const struct wanted *wanted, int fd, const struct stat *status)
{
	const mode_t mode = wanted_mode(wanted, status);
	int r = 0;

	if (wants_owner(wanted))
		r = checked(fchownat(fd, "", wanted->user, wanted->group, AT_EMPTY_PATH));

	/* Extended attributes take write permission, so they are set while there is some. */
	if (r == 0 && (mode & S_IWUSR))
		r = apply_mode(wanted, fd, mode) ?: xattrs_apply(fd, wanted->xattrs);
	else if (r == 0)
		r = xattrs_apply(fd, wanted->xattrs) ?: apply_mode(wanted, fd, mode);

	if (r == 0 && wants_times(wanted))
		r = checked(utimensat(AT_FDCWD, file_path_of(fd).text, wanted->times, 0));
	return r;
}
