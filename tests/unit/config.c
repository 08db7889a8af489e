#include <criterion/criterion.h>
#include <ftw.h>
#include <sys/stat.h>

#include "shared/config/load.h"
#include "shared/config/spelling.h"
#include "shared/config/value.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

static char home[PATH_MAX];

static void enter_scratch_home(void)
{
	char scratch[] = "/tmp/wardfs-config-XXXXXX";

	cr_assert(mkdtemp(scratch) && realpath(scratch, home));
	cr_assert_eq(clearenv(), 0);
	cr_assert_eq(setenv("HOME", home, true), 0);
	cr_assert_eq(chdir(home), 0);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *place)
{
	return remove(path);
}

static void remove_scratch_home(void)
{
	nftw(home, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TestSuite(config, .init = enter_scratch_home, .fini = remove_scratch_home);

static void write_file(const char *path, const char *text)
{
	auto_fclose FILE *file = fopen(path, "w");

	cr_assert(file && fputs(text, file) >= 0);
}

static struct config *load(const char *file)
{
	struct config *config = NULL;
	struct error error;

	cr_assert_eq(config_load(&(struct config_request){ .file = file }, &config, &error), 0,
		     "%s", error.message);
	return config;
}

static bool owns(const struct config *config, const char *name)
{
	char path[PATH_MAX];

	path_join(path, home, name);
	for (size_t i = 0; i < config->own_paths.count; i++) {
		if (text_equal(config->own_paths.items[i].text, path))
			return true;
	}
	return false;
}

Test(config, rows_are_consistent)
{
	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++) {
		const bool is_list = setting->type == VALUE_LIST;

		cr_expect_eq(setting_find(setting->key), setting);
		cr_expect(setting->default_text || setting->id == SETTING_STATE_DIR, "%s",
			  setting->key);
		cr_expect_eq(setting->adds_up,
			     setting->tightening == TIGHTEN_ADD || setting->has_objects, "%s",
			     setting->key);
		if (setting->tightening != TIGHTEN_NEVER)
			cr_expect_eq(setting->tightening >= TIGHTEN_ADD, is_list, "%s",
				     setting->key);
		for (const struct setting *other = settings; other < setting; other++)
			cr_expect_neq(other->offset, setting->offset, "%s", setting->key);
	}
}

Test(config, defaults_reach_their_fields)
{
	auto_config struct config *config = load(NULL);

	cr_expect_str_eq(config->workspace_root, home);
	cr_expect_str_eq(path_below(config->state_dir, home), ".local/state/wardfs");
	cr_expect_str_eq(config->agent, "agent");
	cr_expect_eq(config->max_file_bytes, 100 * MIB);
	cr_expect_eq(config->max_batch_bytes, GIB);
	cr_expect_eq(config->max_write_bytes, CONFIG_UNLIMITED);
	cr_expect_eq(config->max_operations_per_minute, 100);
	cr_expect_eq(config->on_rate_limit, RATE_LIMIT_THROTTLE);
	cr_expect_str_eq(config->large_file_paths.items[0].text, ".git/");
	cr_expect(config->enable_audit_log && config->require_confirmation && !config->read_only);
	for (int id = 0; id < SETTING_COUNT; id++)
		cr_expect_str_eq(config->sources[id], CONFIG_SOURCE_DEFAULT);
}

Test(config, items_of_one_source_share_its_address)
{
	write_file("mine.json", "{\"allowedSubdirectories\": [\"src\", \"docs\"]}");
	write_file(".wardfs.json", "{\"allowedSubdirectories\": [\"src/app\"]}");

	auto_config struct config *config = load("mine.json");
	const struct config_item *items = config->allowed_subdirectories.items;

	cr_assert_eq(config->allowed_subdirectories.count, 3);
	cr_expect_eq(items[0].source, items[1].source);
	cr_expect_neq(items[1].source, items[2].source);
}

Test(config, own_paths_hold_links_and_their_targets)
{
	cr_assert(mkdir("dotfiles", 0700) == 0 && mkdir("dotfiles/wardfs", 0700) == 0);
	write_file("personal.json", "{}");
	write_file("real.json", "{}");
	cr_assert_eq(symlink("dotfiles", ".config"), 0);
	cr_assert_eq(symlink("../../personal.json", "dotfiles/wardfs/config.json"), 0);
	cr_assert_eq(symlink("real.json", "link.json"), 0);

	auto_config struct config *config = load("./link.json");

	cr_expect(owns(config, ".config/wardfs"));
	cr_expect(owns(config, "dotfiles/wardfs"));
	cr_expect(owns(config, "personal.json"));
	cr_expect(owns(config, "link.json"));
	cr_expect(owns(config, "real.json"));
	cr_expect_not(owns(config, ""));
}

Test(config, operand_names_the_workspace_unless_a_flag_disagrees)
{
	const struct config_flag flag = { SETTING_WORKSPACE_ROOT, "." };
	struct config_request request = { .workspace = "app", .flags = &flag };
	auto_config struct config *config = NULL;
	struct error error;

	cr_assert(mkdir("app", 0700) == 0 && setenv("WARDFS_WORKSPACE_ROOT", "other", true) == 0);
	cr_assert_eq(config_load(&request, &config, &error), 0, "%s", error.message);
	cr_expect_str_eq(path_below(config->workspace_root, home), "app");

	request.flag_count = 1;
	cr_assert_eq(config_load(&request, &config, &error), -EINVAL);
	cr_expect(strstr(error.message, "keep one"));
}

static cJSON *random_value(const struct setting *setting, unsigned *seed)
{
	static const char *const texts[] = { "a", "b", "c", "d" };
	const int pick = rand_r(seed) % 3;

	switch (setting->type) {
	case VALUE_LIST:
		if (setting->has_objects)
			return cJSON_Parse(pick ? "[{}]" : "[]");
		return cJSON_CreateStringArray(texts + pick, rand_r(seed) % 3);
	case VALUE_NAME:
	case VALUE_PATH:
		return cJSON_CreateString(texts[pick]);
	case VALUE_INTEGER:
		return value_from_number(setting, setting->nullable && !pick ? CONFIG_UNLIMITED
									     : setting->min + pick);
	default:
		return value_from_number(setting, rand_r(seed) % 2);
	}
}

static void write_random_file(const char *path, bool may_move_root, unsigned *seed)
{
	auto_json cJSON *root = cJSON_CreateObject();

	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++) {
		if (rand_r(seed) % 2 && (may_move_root || setting->id != SETTING_WORKSPACE_ROOT))
			cJSON_AddItemToObject(root, setting->key, random_value(setting, seed));
	}

	auto_free char *text = cJSON_Print(root);

	write_file(path, text);
}

static bool covers(const struct config_list *whole, const struct config_list *part)
{
	for (size_t i = 0; i < part->count; i++) {
		size_t at = 0;

		while (at < whole->count && !text_equal(whole->items[at].text, part->items[i].text))
			at++;
		if (at == whole->count)
			return false;
	}
	return true;
}

/* Spelt out, so that a wrong direction in the table shows. */
static bool is_as_tight(const struct config *now, const struct config *was)
{
	return text_equal(now->workspace_root, was->workspace_root) &&
	       text_equal(now->state_dir, was->state_dir) && text_equal(now->agent, was->agent) &&
	       now->profile >= was->profile && now->read_only >= was->read_only &&
	       covers(&now->blocked_paths, &was->blocked_paths) &&
	       covers(&now->blocked_patterns, &was->blocked_patterns) &&
	       covers(&now->hidden_paths, &was->hidden_paths) &&
	       covers(&now->read_only_paths, &was->read_only_paths) &&
	       covers(&now->allowed_subdirectories, &was->allowed_subdirectories) &&
	       covers(&was->allowed_patterns, &now->allowed_patterns) &&
	       covers(&was->allowed_link_targets, &now->allowed_link_targets) &&
	       covers(&was->large_file_paths, &now->large_file_paths) &&
	       now->allow_creating_sensitive_files <= was->allow_creating_sensitive_files &&
	       now->max_file_bytes <= was->max_file_bytes &&
	       now->max_write_bytes <= was->max_write_bytes &&
	       now->max_mount_operations_per_second <= was->max_mount_operations_per_second &&
	       now->max_deletes_per_minute <= was->max_deletes_per_minute &&
	       now->on_rate_limit >= was->on_rate_limit &&
	       now->max_operations_per_minute <= was->max_operations_per_minute &&
	       now->max_batch_bytes <= was->max_batch_bytes &&
	       now->require_confirmation >= was->require_confirmation &&
	       now->enable_audit_log >= was->enable_audit_log &&
	       now->audit_level >= was->audit_level;
}

Test(config, no_workspace_file_loosens_anything)
{
	unsigned seed = 1;

	cr_assert(freopen("warnings", "w", stderr));
	for (int round = 0; round < 200; round++) {
		write_random_file("mine.json", false, &seed);
		auto_config struct config *was = load("mine.json");

		write_random_file(".wardfs.json", true, &seed);
		auto_config struct config *now = load("mine.json");

		cr_assert(is_as_tight(now, was), "round %d", round);
		cr_assert_eq(unlink(".wardfs.json"), 0);
	}
}

Test(spelling, slips_are_told_from_other_words)
{
	static const struct {
		const char *typed;
		const char *nearest;
		bool is_slip;
	} cases[] = {
		{ "read_only", "readOnly", true },
		{ "raedOnyl", "readOnly", true },
		{ "agnet", "agent", true },
		{ "argument", "agent", false },
		{ "", "agent", false },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct spelling spelling = { .typed = cases[i].typed };

		spelling_offer(&spelling, "readOnly");
		spelling_offer(&spelling, "agent");
		cr_expect_str_eq(spelling.nearest, cases[i].nearest);
		cr_expect_eq(spelling_is_slip(&spelling), cases[i].is_slip, "%s", cases[i].typed);
	}
}
