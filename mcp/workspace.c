#include "mcp/workspace.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "control/client.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define MAX_LINKS 40 /* as in the kernel */

/* Appends the components of TEXT, which it cuts up. */
static enum path_verdict push_components(char path[static PATH_MAX], char *text)
{
	for (const char *name; (name = strsep(&text, "/"));) {
		if (text_equal(name, ".."))
			return PATH_CLIMBS;
		if (!text_equal(name, ".") && path_push(path, name) < 0)
			return PATH_TOO_LONG;
	}
	return PATH_INSIDE;
}

static enum path_verdict parse_path(const char *root, const char *given,
				    char ret_path[static PATH_MAX])
{
	char bytes[TEXT_ESCAPED_SIZE(PATH_MAX)];
	char absolute[PATH_MAX];

	if (json_has_nul(given))
		return PATH_HAS_NUL;
	if (strlen(given) >= sizeof(bytes))
		return PATH_TOO_LONG;

	const char *from_home = path_below(given, "~");
	text_copy(bytes, sizeof(bytes), from_home ?: given);
	text_unescape(bytes);

	if (!from_home && *bytes != '/') {
		*ret_path = '\0';
		return push_components(ret_path, bytes);
	}

	if (path_resolve(from_home ? getenv("HOME") ?: "/" : "/", absolute) < 0)
		return PATH_TOO_LONG;

	const enum path_verdict verdict = push_components(absolute, bytes);
	if (verdict != PATH_INSIDE)
		return verdict;

	const char *inside = path_below(absolute, root);
	if (!inside)
		return PATH_OUTSIDE;
	text_copy(ret_path, PATH_MAX, inside);
	return PATH_INSIDE;
}

enum path_verdict workspace_parse_path(const char *root, const char *given,
				       char ret_path[static PATH_MAX])
{
	const enum path_verdict verdict = parse_path(root, given, ret_path);

	if (verdict != PATH_INSIDE) {
		text_copy(ret_path, PATH_MAX, given);
		text_unescape(ret_path);
	}
	return verdict;
}

static int refuse_climbing(struct call *call, const char *given)
{
	static const struct denial denial = {
		.code = "PATH_TRAVERSAL",
		.rule = "workspaceRoot",
		.reason = "a path may not have a \"..\" component",
		.remedy = "spell the path out from the workspace's root, without \"..\"",
	};

	return call_deny(call, &denial, given);
}

static int refuse_outside(struct call *call, const char *given)
{
	struct denial denial = {
		.code = "WORKSPACE_BOUNDARY_VIOLATION",
		.rule = "workspaceRoot",
		.reason = "outside the workspace",
	};

	snprintf(denial.remedy, sizeof(denial.remedy), "use a path under, or relative to, %s",
		 call->config->workspace_root);
	return call_deny(call, &denial, given);
}

int workspace_path_of(struct call *call, const char *given, char ret_path[static PATH_MAX])
{
	switch (workspace_parse_path(call->config->workspace_root, given, ret_path)) {
	case PATH_INSIDE:
		return 0;
	case PATH_OUTSIDE:
		return refuse_outside(call, ret_path);
	case PATH_CLIMBS:
		return refuse_climbing(call, ret_path);
	case PATH_HAS_NUL:
		return call_fail(call, "VALIDATION_ERROR", "remove it; no file name can hold one",
				 "a path holds a NUL character");
	case PATH_TOO_LONG:
		break;
	}
	return call_fail_errno(call, -ENAMETOOLONG, ret_path);
}

int workspace_path(struct call *call, const char *argument, char ret_path[static PATH_MAX])
{
	return workspace_path_of(call, call_string(call, argument), ret_path);
}

struct shown_path workspace_show(const struct call *call, const char *path)
{
	char absolute[2 * PATH_MAX];
	struct shown_path shown;

	snprintf(absolute, sizeof(absolute), "%s%s%s", call->config->workspace_root,
		 *path ? "/" : "", path);
	text_escape(absolute, shown.text, sizeof(shown.text));
	return shown;
}

int workspace_open(const struct call *call, const char *path, int flags)
{
	const struct open_how how = {
		.flags = (unsigned)flags | O_CLOEXEC,
		.resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS,
	};
	char resolved[PATH_MAX];
	struct denial denial;

	const int fd = checked(
		(int)syscall(SYS_openat2, call->root_fd, path_or_dot(path), &how, sizeof(how)));
	if (fd != -EAGAIN || control_call_denial(call->control, &denial) != 0)
		return fd;

	/* The kernel gives up on a link with ".." if anything, anywhere, is renamed meanwhile. */
	const int r = workspace_resolve(call, path, resolved);
	return r < 0 ? r : file_open_beneath(call->root_fd, resolved, flags);
}

int workspace_require_regular(const struct stat *status)
{
	if (S_ISREG(status->st_mode))
		return 0;
	return S_ISDIR(status->st_mode) ? -EISDIR : -ENXIO;
}

int workspace_open_file(struct call *call, const char *path, struct stat *ret_status)
{
	/* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
	auto_close int fd = workspace_open(call, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);

	int r = fd < 0 ? fd : checked(fstat(fd, ret_status));
	if (r >= 0)
		r = workspace_require_regular(ret_status);
	return r < 0 ? call_fail_errno(call, r, path) : take_fd(&fd);
}

/* 1 with RET_TARGET if PATH is a link, else 0. No link may come before its last component. */
static int read_link(const struct call *call, const char *path, char ret_target[static PATH_MAX])
{
	struct stat status;

	int r = file_stat_beneath(call->root_fd, path, &status);
	if (r < 0 || !S_ISLNK(status.st_mode))
		return r;

	auto_close const int fd = file_open_beneath(call->root_fd, path, O_PATH | O_NOFOLLOW);
	r = fd < 0 ? fd : file_read_link(fd, "", ret_target);
	if (r < 0)
		return r;
	return *ret_target == '/' ? -EXDEV : 1;
}

/* Moves PATH on by one component. Returns 1 with RET_TARGET, and stays, if that is a link. */
static int step(const struct call *call, char path[static PATH_MAX], const char *name,
		char ret_target[static PATH_MAX])
{
	if (!*name || text_equal(name, "."))
		return 0;
	if (text_equal(name, "..")) {
		if (!*path)
			return -EXDEV;
		path_pop(path);
		return 0;
	}
	if (path_push(path, name) < 0)
		return -ENAMETOOLONG;

	const int r = read_link(call, path, ret_target);
	if (r > 0)
		path_pop(path);
	return r;
}

int workspace_resolve(const struct call *call, const char *path, char ret_path[static PATH_MAX])
{
	char pending[PATH_MAX];
	char target[PATH_MAX];
	int links = 0;

	text_copy(pending, sizeof(pending), path);
	*ret_path = '\0';

	for (char *rest = pending; rest;) {
		const int r = step(call, ret_path, strsep(&rest, "/"), target);

		if (r < 0)
			return r == -ENOENT && !rest ? 0 : r;
		if (r == 0)
			continue;
		if (++links > MAX_LINKS)
			return -ELOOP;
		if (path_push(target, rest ?: "") < 0)
			return -ENAMETOOLONG;
		text_copy(pending, sizeof(pending), target);
		rest = pending;
	}
	return 0;
}

int workspace_stat(const struct call *call, const char *path, struct stat *ret_status)
{
	char resolved[PATH_MAX];

	return workspace_resolve(call, path, resolved)
		       ?: file_stat_beneath(call->root_fd, resolved, ret_status);
}

int workspace_link_text(const struct call *call, const char *path, char ret_text[static PATH_MAX])
{
	auto_close const int fd = file_open_beneath(call->root_fd, path, O_PATH | O_NOFOLLOW);

	int r = fd < 0 ? fd : file_read_link(fd, "", ret_text);
	if (r < 0)
		return r;

	/*
	 * Outside a jail the view respells an absolute link as a relative one. Inside, the guard
	 * does not answer, and the text is right already.
	 */
	r = control_link_text(call->control, path, ret_text);
	return r == -EPERM ? 0 : r;
}
