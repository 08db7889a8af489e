#include "policy/links.h"

#include <fcntl.h>

#include "policy/internal.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define MAX_LINKS_FOLLOWED 40 /* as in the kernel */

static bool read_link(const struct policy *policy, const struct destination *at,
		      char ret_text[static PATH_MAX])
{
	if (!at->inside)
		return file_read_link(policy->root_fd, at->path, ret_text) == 0;
	if (!at->supposed_link || !text_equal(at->inside, at->supposed_link))
		return file_read_link(policy->root_fd, path_or_dot(at->inside), ret_text) == 0;

	text_copy(ret_text, PATH_MAX, at->supposed_text);
	return true;
}

/* Moves by one component. Returns 1 with RET_TEXT if that is a link, which is then not entered. */
static int enter(const struct policy *policy, struct destination *at, const char *name,
		 char ret_text[static PATH_MAX])
{
	const char *root = policy->config->workspace_root;

	if (text_equal(name, ".."))
		path_pop(at->path);
	else if (!text_equal(name, ".") && path_push(at->path, name) < 0)
		return -ENAMETOOLONG;

	/* A call into its own mount would hang the guard. */
	if (policy->mountpoint && text_equal(at->path, policy->mountpoint))
		strcpy(at->path, root);

	at->inside = path_below(at->path, root);
	/* Views are mounted there, and in a jail's home an agent could redirect the way. */
	if (path_below(at->path, policy->config->state_dir)) {
		at->strays = true;
		return -EACCES;
	}

	const bool is_link = read_link(policy, at, ret_text);

	if (at->on_step && !path_is_dots(name))
		at->on_step(at, is_link);
	if (!is_link)
		return 0;
	if (at->inside && at->on_link)
		at->on_link(at->inside, at->context);
	path_pop(at->path);
	return 1;
}

int links_resolve(const struct policy *policy, const char *link, const char *text,
		  struct destination *destination)
{
	const char *root = policy->config->workspace_root;
	const char *in_view = policy->mountpoint ? path_below(text, policy->mountpoint) : NULL;
	char pending[PATH_MAX];
	char next[PATH_MAX];
	char name[NAME_MAX + 1];
	int followed = 0;

	text_copy(pending, sizeof(pending), in_view ?: text);
	destination->strays = !in_view && *text == '/';
	if (path_join(destination->path, destination->strays ? "/" : root,
		      *text == '/' ? "" : link) < 0)
		return -ENAMETOOLONG;
	if (*text != '/')
		path_pop(destination->path);

	/* The link's own components are the last OWN bytes of what is pending. */
	size_t own = strlen(pending);
	for (const char *rest = pending; path_next(&rest, name);) {
		destination->rest = rest;
		const int r = enter(policy, destination, name, next);
		destination->rest = NULL;
		if (r < 0)
			return r;

		const size_t left = strlen(rest);
		destination->strays |= left < own && !destination->inside;
		own = MIN(own, left);
		if (r == 0)
			continue;

		if (++followed > MAX_LINKS_FOLLOWED)
			return -ELOOP;
		if (strlen(next) + left >= PATH_MAX)
			return -ENAMETOOLONG;
		if (*next == '/')
			strcpy(destination->path, "/");
		rest = strcpy(pending, strcat(next, rest));
	}
	destination->inside = path_below(destination->path, root);
	return 0;
}

static bool is_allowed_outside(const struct policy *policy, const char *target)
{
	const struct rule *rule = rules_link_target(policy->rules, target);
	struct stat status;

	if (!rule || !text_equal(rule->source, CONFIG_SOURCE_DEFAULT))
		return rule != NULL;

	/* The default patterns stand for interpreters, not for whatever is named like one. */
	return stat(target, &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & 0111);
}

static int write_relative(const char *link, const char *target, char ret_text[static PATH_MAX])
{
	*ret_text = '\0';
	for (const char *slash = link; (slash = strchr(slash, '/')); slash++)
		if (path_push(ret_text, "..") < 0)
			return -ENAMETOOLONG;
	return path_push(ret_text, *ret_text ? target : path_or_dot(target)) < 0 ? -ENAMETOOLONG
										 : 0;
}

int links_confine(const struct policy *policy, const char *link, char text[static PATH_MAX],
		  struct refusal *refusal)
{
	struct destination destination = { 0 };

	/* A loop within the workspace is the kernel's to report. Each link in it is judged too. */
	if (links_resolve(policy, link, text, &destination) < 0)
		return destination.strays ? refuse(refusal, RULE_LINK_ESCAPE) : 0;

	if (destination.inside)
		return destination.strays ? write_relative(link, destination.inside, text) : 0;
	if (!is_allowed_outside(policy, destination.path))
		return refuse(refusal, RULE_LINK_ESCAPE);

	/* From the mountpoint, a relative way out would end somewhere else. */
	if (destination.strays && *text != '/')
		strcpy(text, destination.path);
	return 0;
}

int links_present(const struct policy *policy, const char *link, char text[static PATH_MAX],
		  struct refusal *refusal)
{
	return policy->jailed ? 0 : links_confine(policy, link, text, refusal);
}
