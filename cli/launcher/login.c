/* wardfs login and wardfs logout. */
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "cli/launcher/common.h"
#include "launcher/failure.h"
#include "launcher/registry/login.h"
#include "shared/base/error.h"
#include "shared/text/text.h"

static struct termios usual;

static void restore_and_end(int number)
{
	tcsetattr(STDIN_FILENO, TCSANOW, &usual);
	signal(number, SIG_DFL);
	raise(number);
}

static void handle_endings(void (*handler)(int))
{
	signal(SIGINT, handler);
	signal(SIGQUIT, handler);
	signal(SIGTERM, handler);
}

static char *read_unseen(const char *prompt, char *buffer, size_t size)
{
	struct termios quiet = usual;

	quiet.c_lflag = (quiet.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
	handle_endings(restore_and_end);
	tcsetattr(STDIN_FILENO, TCSANOW, &quiet);
	fputs(prompt, stderr);

	char *line = fgets(buffer, (int)size, stdin);

	tcsetattr(STDIN_FILENO, TCSANOW, &usual);
	handle_endings(SIG_DFL);
	return line;
}

/* Reads one line of standard input. On a terminal it shows PROMPT, and hides what is typed. */
static int secret_read(const char *prompt, char *buffer, size_t size, struct error *error)
{
	const char *line = tcgetattr(STDIN_FILENO, &usual) == 0 ? read_unseen(prompt, buffer, size)
								: fgets(buffer, (int)size, stdin);
	const size_t length = line ? strcspn(line, "\r\n") : 0;

	if (length == 0)
		return error_set(error, FAILURE_USAGE,
				 "nothing was read; type the secret, or pipe it in");
	if (length == size - 1)
		return error_set(error, FAILURE_USAGE, "the secret is longer than %zu KiB",
				 size / KIB);
	buffer[length] = '\0';
	return 0;
}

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

	return is_basic ? login_store_password(&registry, user, password, error)
			: login_with_password(&registry, user, password, error);
}

static enum exit_code run_login(const struct invocation *invocation)
{
	auto_launcher_settings struct launcher_settings *settings = NULL;
	struct error error;

	int r = launcher_read_settings(invocation, &settings, &error);
	if (r == 0)
		r = need_registry(settings, &error);
	if (r == 0)
		r = log_in(invocation, settings, &error);
	if (r < 0)
		return launcher_fail(r, &error);

	if (invocation->json) {
		auto_json cJSON *result = cJSON_CreateObject();

		return launcher_print_json(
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

	int r = launcher_read_settings(invocation, &settings, &error);
	if (r == 0 && !all)
		r = need_registry(settings, &error);
	if (r == 0)
		r = login_forget(settings, all ? NULL : settings->registry_url, &error);
	if (r < 0)
		return launcher_fail(r, &error);

	if (invocation->json) {
		auto_json cJSON *result = cJSON_CreateObject();

		return launcher_print_json(result, cJSON_AddNumberToObject(result, "removed", r));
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
			LAUNCHER_OPTION_REGISTRY,
			LAUNCHER_OPTION_VERBOSE,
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
			LAUNCHER_OPTION_REGISTRY,
			LAUNCHER_OPTION_CACHE_DIR,
			{ 0 },
		},
	.run = run_logout,
};
