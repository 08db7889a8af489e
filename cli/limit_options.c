#include "cli/limit_options.h"

#include "jail/limits/quantity.h"

int limit_options_read(const struct invocation *invocation, struct limits *limits,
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
