#include "cli/jail_options.h"

#include "jail/limits.h"

int jail_options_read_limits(const struct invocation *invocation, struct limits *limits,
			     struct error *error)
{
	const struct {
		const char *option;
		const struct quantity *quantity;
		int64_t *value;
	} rows[] = {
		{ "timeout", &quantity_nanoseconds, &limits->time_ns },
		{ "max-memory", &quantity_bytes, &limits->memory_bytes },
		{ "max-processes", &quantity_count, &limits->processes },
		{ "max-open-files", &quantity_count, &limits->open_files },
		{ "max-cpu-time", &quantity_seconds, &limits->cpu_seconds },
		{ "max-cpus", &quantity_millicores, &limits->millicores },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const char *text = invocation_option(invocation, rows[i].option);

		if (text && !quantity_parse(rows[i].quantity, text, rows[i].value))
			return error_set(error, -EINVAL, "--%s must be %s, not \"%.80s\"",
					 rows[i].option, rows[i].quantity->wanted, text);
	}
	return 0;
}

static int load_config(const void *invocation, const char *folder, struct config **ret_config,
		       struct error *error)
{
	if (folder)
		return invocation_load_other_config(invocation, folder, ret_config, error);
	return invocation_load_config(invocation, NULL, ret_config, error);
}

int jail_options_read_request(const struct invocation *invocation, struct run_grants *grants,
			      struct run_request *ret_request, struct error *error)
{
	const struct {
		const char *option;
		struct text_list *list;
	} rows[] = {
		{ "allow-read", &grants->readable },   { "allow-write", &grants->writable },
		{ "allow-git", &grants->git_folders }, { "allow-env", &grants->variables },
		{ "allow-net", &grants->hosts },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		size_t cursor = 0;

		for (const char *text;
		     (text = invocation_next_option(invocation, rows[i].option, &cursor));) {
			if (text_list_add(rows[i].list, text) < 0)
				return error_wrap(error, -ENOMEM, "cannot read the arguments");
		}
	}
	grants->has_no_network = invocation_option(invocation, "no-net");
	*ret_request =
		(struct run_request){ invocation->command->name, grants, load_config, invocation };
	return 0;
}
