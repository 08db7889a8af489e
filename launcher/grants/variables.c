/* The person's variables: those that they name, and those of their env file. */
#include <argz.h>

#include "launcher/failure.h"
#include "launcher/grants/env_file.h"
#include "launcher/grants/internal.h"
#include "shared/config/places.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

static bool is_allowed_by_name(const struct word_list *allowed, const char *name)
{
	for (size_t i = 0; i < allowed->count; i++)
		if (text_equal(allowed->items[i], name))
			return true;
	return false;
}

/* A manifest that lists no variables may need any. */
static bool may_be_needed(const cJSON *requested, const char *name)
{
	const cJSON *item = json_first(requested);

	while (item && !text_equal(item->valuestring, name) && !text_equal(item->valuestring, "*"))
		item = item->next;
	return item || !json_first(requested);
}

static int take_env_file(const struct manifest *manifest, struct grants *grants,
			 struct error *error)
{
	const struct word_list *allowed = &grants->offer->settings->policy.allow_env;
	scoped(environment_release) struct environment file = { 0 };
	char path[PATH_MAX];

	if (places_locate(grants->offer->env_file, NULL, path, error) < 0)
		return FAILURE_USAGE;

	const int r = env_file_read(path, &file, error);
	if (r < 0)
		return r;

	grants->is_short_of_memory |= file.failure < 0;
	for (char *name = NULL; (name = argz_next(file.entries, file.size, name));) {
		char *equals = strchr(name, '=');

		*equals = '\0';
		if (is_allowed_by_name(allowed, name) ||
		    may_be_needed(manifest->requests.variables, name))
			environment_set(&grants->variables, name, equals + 1);
		else
			log_line("%s does not ask for %s, so it does not get that from the env "
				 "file; to pass it on, add --allow-env %s",
				 grants->offer->name, name, name);
		*equals = '=';
	}
	return 0;
}

int decide_variables(const struct manifest *manifest, struct grants *grants, struct error *error)
{
	const struct word_list *allowed = &grants->offer->settings->policy.allow_env;

	for (size_t i = 0; i < allowed->count; i++) {
		const int r = environment_check_name(allowed->items[i], error);
		if (r < 0)
			return r;
		environment_pass(&grants->variables, allowed->items[i]);
	}
	return grants->offer->env_file ? take_env_file(manifest, grants, error) : 0;
}
