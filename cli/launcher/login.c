#include "launcher/registry/login.h"

#include "cli/launcher/describe.h"
#include "cli/launcher/obtain.h"
#include "cli/launcher/secret.h"
#include "launcher/failure.h"
#include "launcher/registry/password.h"
#include "shared/text/text.h"

static int need_registry(const struct launcher_settings *settings, struct error *error)
{
	if (settings->registry_url)
		return 0;
	return error_set(error, FAILURE_USAGE,
			 "no registry is set; set registry_url in %s, or pass --registry URL",
			 settings->config_file);
}

static int log_in(const struct invocation *invocation, const struct launcher_settings *settings,
		  struct error *error)
{
	struct registry registry = { .settings = settings, .url = settings->registry_url };
	const char *token = invocation_option(invocation, "token");
	const char *user = invocation_option(invocation, "username");
	const bool is_basic = invocation_option(invocation, "basic");
	char secret[LOGIN_MAX_BYTES];

	if (user ? token != NULL : is_basic)
		return error_set(error, FAILURE_USAGE,
				 "give either --token, or --username with or without --basic");
	if (token && !text_equal(token, "-"))
		return login_store(settings, registry.url, token, 0, error);

	const int r = secret_read(user ? "Password: " : "Token: ", secret, sizeof(secret), error);
	if (r < 0)
		return r;
	if (!user)
		return login_store(settings, registry.url, secret, 0, error);

	const char *password = text_after(secret, TEXT_BOM) ?: secret;

	return is_basic ? password_store(&registry, user, password, error)
			: password_trade(&registry, user, password, error);
}

static enum exit_code run_login(const struct invocation *invocation)
{
	auto_launcher_settings struct launcher_settings *settings = NULL;
	struct error error;

	int r = obtain_settings(invocation, &settings, &error);
	if (r == 0)
		r = need_registry(settings, &error) ?: log_in(invocation, settings, &error);
	if (r < 0)
		return obtain_fail(r, &error);

	if (invocation->json) {
		auto_json cJSON *result = cJSON_CreateObject();

		return describe_print_json(
			result, json_add_escaped(result, "registry", settings->registry_url));
	}
	printf("Stored the login for %s.\n", settings->registry_url);
	return EXIT_OK;
}

static enum exit_code run_logout(const struct invocation *invocation)
{
	auto_launcher_settings struct launcher_settings *settings = NULL;
	const bool all = invocation_option(invocation, "all");
	struct error error;

	int r = obtain_settings(invocation, &settings, &error);
	if (r == 0 && all)
		r = login_forget(settings, NULL, &error);
	else if (r == 0)
		r = need_registry(settings, &error)
			    ?: login_forget(settings, settings->registry_url, &error);
	if (r < 0)
		return obtain_fail(r, &error);

	if (invocation->json) {
		auto_json cJSON *result = cJSON_CreateObject();

		return describe_print_json(result, cJSON_AddNumberToObject(result, "removed", r));
	}
	printf("%s for %s.\n", r ? "Removed the login" : "There was no login",
	       all ? "each registry" : settings->registry_url);
	return EXIT_OK;
}

const struct command command_login = {
	.name = "login",
	.summary = "Store a token for a registry, read from the terminal or a pipe",
	.example = "wardfs login --username ada",
	.options =
		(const struct command_option[]){
			{ "token", 0, "TOKEN", "Take it from here, where other users can see it." },
			{ "username", 0, "NAME", "Read a password, and trade it for a token." },
			{ "basic", 0, NULL,
			  "With --username: store the password, for HTTP Basic." },
			OBTAIN_OPTION_REGISTRY,
			OBTAIN_OPTION_VERBOSE,
			{ 0 },
		},
	.run = run_login,
};

const struct command command_logout = {
	.name = "logout",
	.summary = "Remove the stored login for a registry",
	.example = "wardfs logout",
	.options =
		(const struct command_option[]){
			{ "all", 'a', NULL, "Remove those for every registry." },
			OBTAIN_OPTION_REGISTRY,
			OBTAIN_OPTION_CACHE_DIR,
			{ 0 },
		},
	.run = run_logout,
};
