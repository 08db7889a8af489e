/* The input is a config file: first the person's, then one that came with the workspace. */
#include "policy/rules.h"
#include "shared/config/describe.h"
#include "shared/config/load.h"
#include "shared/text/text.h"
#include "tests/fuzz/fuzz.h"

#define WORKSPACE_FILE "workspace/.wardfs.json"

static struct config *defaults;

/* NULL if the settings are refused, which always comes with a reason. */
static struct config *load(const char *file)
{
	const struct config_request request = { .file = file, .workspace = "workspace" };
	auto_config struct config *config = NULL;
	struct error error = { 0 };

	if (config_load(&request, &config, &error) < 0 || rules_check(config, &error) < 0) {
		assert(*error.message);
		return NULL;
	}
	return take_ptr(&config);
}

static bool holds_all(const struct config_list *list, const struct config_list *wanted)
{
	for (size_t i = 0; i < wanted->count; i++) {
		size_t at = 0;

		while (at < list->count && !text_equal(list->items[at].text, wanted->items[i].text))
			at++;
		if (at == list->count)
			return false;
	}
	return true;
}

static void check_is_no_looser(const struct config *config)
{
	assert(text_equal(config->workspace_root, defaults->workspace_root));
	assert(text_equal(config->state_dir, defaults->state_dir));
	assert(text_equal(config->agent, defaults->agent));
	assert(config->enable_audit_log && config->require_confirmation);
	assert(!config->allow_creating_sensitive_files);
	assert(config->max_file_bytes <= defaults->max_file_bytes);
	assert(config->max_batch_bytes <= defaults->max_batch_bytes);
	assert(config->max_deletes_per_minute <= defaults->max_deletes_per_minute);
	assert(config->max_operations_per_minute <= defaults->max_operations_per_minute);
	assert(config->max_journal_bytes >= defaults->max_journal_bytes);
	assert(holds_all(&config->blocked_patterns, &defaults->blocked_patterns));
	assert(holds_all(&defaults->allowed_patterns, &config->allowed_patterns));
	assert(holds_all(&defaults->allowed_link_targets, &config->allowed_link_targets));
	assert(holds_all(&defaults->large_file_paths, &config->large_file_paths));
	assert(holds_all(&defaults->journal_exclude, &config->journal_exclude));
}

int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
	fuzz_enter_scratch();
	defaults = load(NULL);
	assert(defaults);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_write_file("config.json", data, size);
	auto_config struct config *persons = load("config.json");
	if (persons) {
		auto_json cJSON *description = describe_settings(persons);

		fuzz_check_round_trip(description);
	}

	assert(rename("config.json", WORKSPACE_FILE) == 0);
	auto_config struct config *tightened = load(NULL);
	if (tightened)
		check_is_no_looser(tightened);
	unlink(WORKSPACE_FILE);
	return 0;
}
