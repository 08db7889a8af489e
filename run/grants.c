#include "run/grants.h"

#include "shared/config/places.h"

typedef int path_taker(const char *path, void *context, struct error *error);

static int each_path(const struct text_list *texts, const char *option, path_taker *take,
		     void *context, struct error *error)
{
	char path[PATH_MAX];

	TEXT_LIST_EACH(text, texts) {
		if (!*text)
			return error_set(error, -EINVAL, "%s is empty; give it a path", option);

		int r = places_locate(text, NULL, path, error);
		if (r == 0)
			r = take(path, context, error);
		if (r < 0)
			return error_set(error, r, "%s: %s", option, error->message);
	}
	return 0;
}

static int grant_reading(const char *path, void *layout, struct error *error)
{
	return layout_grant(layout, path, false, error);
}

static int grant_writing(const char *path, void *layout, struct error *error)
{
	return layout_grant(layout, path, true, error);
}

static int collect(const char *path, void *paths, struct error *error)
{
	char real[PATH_MAX];

	if (!realpath(path, real) || !path_map_put(paths, real, sizeof(struct path_key)))
		return error_wrap(error, last_error(), "cannot bring %s into the jail", path);
	return 0;
}

int run_grants_git_folders(const struct run_grants *grants, struct path_map *ret_folders,
			   struct error *error)
{
	return each_path(&grants->git_folders, "--allow-git", collect, ret_folders, error);
}

bool run_grants_show(const struct run_grants *grants, const char *path)
{
	auto_path_map struct path_map granted = { 0 };
	struct error ignored;

	each_path(&grants->readable, "--allow-read", collect, &granted, &ignored);
	each_path(&grants->writable, "--allow-write", collect, &granted, &ignored);
	return path_map_nearest(&granted, path);
}

static int choose_network(const struct run_grants *grants, struct jail_spec *spec,
			  struct allowlist *allowlist, struct error *error)
{
	if (grants->has_no_network && grants->hosts.size)
		return error_set(error, -EINVAL,
				 "--no-net and --allow-net contradict each other; "
				 "--allow-net alone cuts off every other host");

	spec->network = grants->has_no_network ? JAIL_NETWORK_NONE : JAIL_NETWORK_HOST;
	spec->proxy.allowlist = allowlist;
	TEXT_LIST_EACH(host, &grants->hosts) {
		const int r = allowlist_add(allowlist, host, error);
		if (r < 0)
			return r;
		spec->network = JAIL_NETWORK_PROXY;
	}
	return 0;
}

int run_grants_apply(const struct run_grants *grants, struct jail_spec *spec,
		     struct allowlist *allowlist, struct error *error)
{
	spec->limits = grants->limits;

	int r = choose_network(grants, spec, allowlist, error);
	if (r < 0)
		return r;

	TEXT_LIST_EACH(name, &grants->variables) {
		r = environment_check_name(name, error);
		if (r < 0)
			return r;
		environment_pass(&spec->environment, name);
	}

	/* Of a path that is given both ways, the narrower grant stays. */
	r = each_path(&grants->writable, "--allow-write", grant_writing, &spec->layout, error);
	if (r < 0)
		return r;
	return each_path(&grants->readable, "--allow-read", grant_reading, &spec->layout, error);
}

void run_grants_release(struct run_grants *grants)
{
	text_list_release(&grants->readable);
	text_list_release(&grants->writable);
	text_list_release(&grants->git_folders);
	text_list_release(&grants->variables);
	text_list_release(&grants->hosts);
}
