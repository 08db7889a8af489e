#include <criterion/criterion.h>

#include "policy/rules.h"

#define LIST(...)                                                         \
	{                                                                 \
		(struct config_item[]){ __VA_ARGS__ },                    \
			COUNT_OF(((struct config_item[]){ __VA_ARGS__ })) \
	}
#define ITEM(text)                     \
	{                              \
		(char *)(text), person \
	}

static const char person[] = "person";
static const char project[] = "project";

static enum protection protection(struct config config, const char *path, bool is_folder)
{
	scoped(rules_free_scoped) struct rules *rules = NULL;
	struct error error;

	config.workspace_root = (char *)"/srv/space";
	config.state_dir = config.state_dir ?: (char *)"/state";
	cr_assert_eq(rules_compile(&config, &rules, &error), 0, "%s", error.message);

	const struct path_class path_class = rules_walk(rules, path, is_folder);
	return rule_protection(path_class_rule(&path_class, is_folder));
}

static void expect_files(struct config config, enum protection expected, const char *const *paths)
{
	for (; *paths; paths++)
		cr_expect_eq(protection(config, *paths, false), expected, "%s", *paths);
}
#define EXPECT_FILES(config, expected, ...) \
	expect_files(config, expected, (const char *[]){ __VA_ARGS__, NULL })

static const struct config defaults;

Test(rules, secrets_are_blocked_by_name)
{
	EXPECT_FILES(defaults, PROTECTION_BLOCKED, ".env", "app/.ENV", "prod.env", ".env.local",
		     "id_rsa", "id_ed25519_sk", "id_rsa.bak", "id_github", "a.key", "a.p12",
		     "a.pfx", "A.PEM", "secrets.yaml", "api_token.txt", "Passwords.csv",
		     "credentials", ".secret", "token2.json", "secrets/prod/db.yaml",
		     "my-tokens/list", "secrets.git/db.yaml", ".git/credentials",
		     "prod.secret.tfvars");
}

Test(rules, ordinary_names_are_not)
{
	EXPECT_FILES(defaults, PROTECTION_NONE, "token.py", "tokenize.py", "secrets.py",
		     "tokenizer.json", "secretary.txt", ".env.example", ".env.local.SAMPLE",
		     ".env.template", "id_rsa.pub", "id_generator.py", "keys.c", "environment",
		     "secrets/load.c", ".env/bin/activate", "token-service/.git/HEAD",
		     "token-service/.git", ".git/modules/token-lib/config",
		     "venv/lib/site-packages/pip/cacert.pem", "node_modules/a/.env",
		     "vendor/secrets.yaml");
}

Test(rules, nothing_lifts_what_is_always_blocked_or_listed)
{
	const struct config config = { .allowed_patterns = LIST(ITEM("*")),
				       .blocked_patterns = LIST(ITEM("*.db")) };

	EXPECT_FILES(config, PROTECTION_NONE, ".env", "secrets.yaml");
	EXPECT_FILES(config, PROTECTION_BLOCKED, ".ssh/config", "node_modules/.AWS/x", ".kube/a/b",
		     ".gnupg/x", "a/.netrc", ".git-credentials", "vendor/A.DB");
}

Test(rules, what_allows_keeps_its_case)
{
	const struct config config = { .allowed_patterns = LIST(ITEM(".env")) };

	EXPECT_FILES(config, PROTECTION_NONE, ".env", "app/.env");
	EXPECT_FILES(config, PROTECTION_BLOCKED, ".ENV", "Vendor/.env.local");
}

Test(rules, strict_takes_names_to_the_letter)
{
	const struct config config = { .profile = PROFILE_STRICT,
				       .allowed_patterns = LIST(ITEM("*")) };

	EXPECT_FILES(config, PROTECTION_BLOCKED, "tokenize.py", "Secretary/a.c", "id_rsa.pub",
		     "node_modules/a.pem", ".env", ".env.local", "my.ssh/x", "credentials.json");
	EXPECT_FILES(config, PROTECTION_NONE, "main.c", ".env.example");
}

Test(rules, the_strongest_rule_holds_for_all_that_is_below)
{
	const struct config config = { .read_only_paths = LIST(ITEM("docs")),
				       .blocked_paths = LIST(ITEM("/srv/space/docs/private")),
				       .hidden_paths = LIST(ITEM("*.draft")) };

	EXPECT_FILES(config, PROTECTION_READ_ONLY, "docs/a.md", "DOCS/deep/b", "src/docs/private");
	EXPECT_FILES(config, PROTECTION_BLOCKED, "docs/private/a.md", "docs/.env");
	EXPECT_FILES(config, PROTECTION_HIDDEN, "docs/private/a.draft", "a.draft/b");
}

Test(rules, a_path_must_suit_each_list_of_subdirectories)
{
	const struct config config = { .allowed_subdirectories =
					       LIST(ITEM("src"), ITEM("docs/api/"),
						    { (char *)"src/lib", project },
						    { (char *)"docs", project }) };

	EXPECT_FILES(config, PROTECTION_NONE, "src/lib/a.c", "docs/api/b/c");
	EXPECT_FILES(config, PROTECTION_HIDDEN, "README", "src/a.c", "docs/guide/a", "x/src/lib/a",
		     "docs");
	cr_expect_eq(protection(config, "docs", true), PROTECTION_NONE);
}

Test(rules, own_state_and_config_are_out_of_reach)
{
	const struct config config = { .state_dir = (char *)"/srv/space/st[a]te",
				       .own_paths = LIST(ITEM("/srv/space/a/rules.json")) };

	EXPECT_FILES(config, PROTECTION_HIDDEN, "st[a]te/x/audit.db");
	EXPECT_FILES(config, PROTECTION_BLOCKED, "a/rules.json");
	EXPECT_FILES(config, PROTECTION_NONE, "state/x", "rules.json");
}
