/* Compares what a manifest requests with what is granted, to tell the person of the difference. */
#include <envz.h>

#include "launcher/grants/internal.h"
#include "launcher/grants/placeholders.h"
#include "launcher/grants/words.h"
#include "shared/config/places.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define HTTPS_PORT 443

static const char *const own_folders[] = { "/tmp", "/tmp/", "/var/tmp" };
static const char *const system_folders[] = { "/usr", "/etc", "/opt", "/lib", "/bin" };

static void withhold(struct grants *grants, const char *what, const char *flag, const char *text,
		     const char *placeholder)
{
	const char *word = plain_or(text, placeholder);
	const char *quote = strchr(word, '*') ? "'" : "";
	char remedy[PATH_MAX];

	snprintf(remedy, sizeof(remedy), "grant it with %s %s%s%s", flag, quote, word, quote);
	grants_withhold(grants, remedy, "%s %s", what, text);
}

static bool is_host_granted(const struct grants *grants, const char *text)
{
	const char *domain = text_after(text, "*.");
	char name[ENDPOINT_MAX_HOST + sizeof(":65535")];
	struct endpoint target;

	/* Only another wildcard admits a name that nobody would list. */
	snprintf(name, sizeof(name), "%s%s", domain ? "any-0-name." : "", domain ?: text);
	if (endpoint_parse(name, &target) < 0)
		return false;
	target.port = target.port ?: HTTPS_PORT;
	return allowlist_admits(&grants->hosts, &target);
}

static void check_host(struct grants *grants, const char *host)
{
	if (grants->offer->all_net)
		return;
	if (text_equal(host, "*"))
		grants_withhold(grants, "grant it with --allow-all-net", "the whole network");
	else if (!is_host_granted(grants, host))
		withhold(grants, "the host", "--allow-net", host, "HOST");
}

static void check_variable(struct grants *grants, const char *name)
{
	if (text_equal(name, "*"))
		grants_withhold(grants, "grant each with --allow-env NAME", "every variable");
	else if (!variable_is_basic(name) && !text_equal(name, "HOME") &&
		 !envz_entry(grants->variables.entries, grants->variables.size, name))
		withhold(grants, "the variable", "--allow-env", name, "NAME");
}

static bool is_in_every_jail(const char *path, bool writes)
{
	for (size_t i = 0; i < COUNT_OF(own_folders); i++)
		if (text_equal(path, own_folders[i]))
			return true;
	for (size_t i = 0; !writes && i < COUNT_OF(system_folders); i++)
		if (path_below(path, system_folders[i]))
			return true;
	return !writes && path_below(path, MANIFEST_FOLDER);
}

static void check_path(struct grants *grants, const char *text, bool writes)
{
	const char *what = writes ? "writing" : "reading";
	char path[PATH_MAX];
	struct error ignored;

	if (places_locate(text, MANIFEST_FOLDER, path, &ignored) < 0 ||
	    is_in_every_jail(path, writes) || grants_cover(grants, path, writes))
		return;
	if (path_below(path, MANIFEST_FOLDER))
		grants_withhold(grants, "a package is always read-only", "%s %s", what, text);
	else
		withhold(grants, what, writes ? "--allow-write" : "--allow-read", path, "PATH");
}

static void check_input(struct grants *grants, const struct input *input)
{
	const cJSON *presets = json_member(grants->presets, input->key);

	if (input->is_required && !grants_values(grants, input->key))
		grants_withhold(grants, input_remedy(input).message, "a value for %s", input->key);
	if (input->type != INPUT_FOLDER && input->type != INPUT_FILE)
		return;

	/* A default is the manifest's wish, and no grant. */
	for (const cJSON *preset = json_first(presets); preset; preset = preset->next) {
		auto_free char *path = placeholders_expand_default(preset->valuestring);

		check_path(grants, path ?: "", false);
	}
}

void note_unmet_requests(const struct manifest *manifest, struct grants *grants)
{
	const struct requests *requests = &manifest->requests;

	for (const cJSON *item = json_first(requests->hosts); item; item = item->next)
		check_host(grants, item->valuestring);
	for (const cJSON *item = json_first(requests->variables); item; item = item->next)
		check_variable(grants, item->valuestring);
	for (const cJSON *item = json_first(requests->readable); item; item = item->next)
		check_path(grants, item->valuestring, false);
	for (const cJSON *item = json_first(requests->writable); item; item = item->next)
		check_path(grants, item->valuestring, true);
	if (requests->subprocess && !grants->subprocess)
		grants_withhold(grants, "grant it with --allow-subprocess", "subprocesses");
	for (size_t i = 0; i < manifest->input_count; i++)
		check_input(grants, &manifest->inputs[i]);
}
