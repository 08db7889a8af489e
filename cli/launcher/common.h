/* What the launcher's commands share: their options, settings, output and exit codes. */
#pragma once

#include "cli/command.h"
#include "cli/jail_options.h"
#include "launcher/grants/grants.h"
#include "launcher/package/admission.h"
#include "launcher/package/manifest.h"
#include "launcher/package/package.h"
#include "launcher/server/workspace.h"

/* Rows for a command's table of options. */
/* clang-format off */
#define LAUNCHER_OPTION_REGISTRY \
	{ .name = "registry", .value = "URL", .help = "Use this registry, not the configured one." }
#define LAUNCHER_OPTION_CACHE_DIR \
	{ .name = "cache-dir", .value = "DIR", .help = "Keep packages here, not in ~/.mcp/cache." }
#define LAUNCHER_OPTION_VERBOSE \
	{ .name = "verbose", .letter = 'v', .help = "Tell of each request to a registry." }
#define LAUNCHER_OPTION_NO_CACHE \
	{ .name = "no-cache", .help = "Download and unpack the package anew." }
#define LAUNCHER_PACKAGE_OPTIONS \
	LAUNCHER_OPTION_REGISTRY, LAUNCHER_OPTION_CACHE_DIR, LAUNCHER_OPTION_VERBOSE
/* clang-format on */

/* Loads the settings, and applies those of LAUNCHER_PACKAGE_OPTIONS that were given. */
int launcher_read_settings(const struct invocation *invocation,
			   struct launcher_settings **ret_settings, struct error *error);

/*
 * A request that lacks only its reference. It heeds --no-cache, and shows progress on a terminal.
 */
struct package_request launcher_package_request(const struct invocation *invocation,
						const struct launcher_settings *settings);

/*
 * Resolves the command's operand as admission_resolve does, and asks the registry even if the
 * package is cached.
 */
int launcher_resolve_operand(const struct invocation *invocation,
			     const struct launcher_settings *settings, struct package **ret_package,
			     struct error *error);

/* Prints the error, and returns the exit code for a CODE of launcher/failure.h. */
enum exit_code launcher_fail(int code, const struct error *error);

/* The first rows of a command's table of options. */
#define LAUNCHER_REPEATABLE_OPTIONS 5
/* clang-format off */
#define LAUNCHER_GRANT_OPTIONS \
	{ "allow-net", 0, "HOST", "Admit this host, through a proxy: example.com, *.example.com." }, \
	{ "allow-env", 0, "NAME", "Pass on this variable." }, \
	{ "allow-read", 0, "PATH", "Show this file or folder, read-only." }, \
	{ "allow-write", 0, "PATH", "Show it writable, with no policy, audit or undo." }, \
	{ "set", 0, "KEY=VALUE", "Give one of the server's inputs a value that is no secret." }, \
	{ "env-file", 0, "FILE", "Pass on the variables in this file." }, \
	{ "allow-subprocess", 0, NULL, "Let the server start programs, within its jail." }, \
	{ "allow-all-net", 0, NULL, "Give it this machine's own network, unrecorded." }, \
	{ "port", 0, "N", "The server speaks HTTP on this port; open that on loopback." }, \
	LIMIT_OPTIONS
/* clang-format on */

/*
 * Adds to SETTINGS what the flags grant and limit, and fills OPTIONS but for its name, reference
 * and workspace.
 */
int launcher_read_grants(const struct invocation *invocation, struct launcher_settings *settings,
			 struct grant_options *options, struct error *error);

/* Reads which workspace is meant. RET_REQUEST points to GRANTS and to the invocation. */
int launcher_read_workspace(const struct invocation *invocation, struct run_grants *grants,
			    struct workspace_request *ret_request, struct error *error);

/* One line of JSON. With IS_WHOLE false, memory ran out while RESULT was made. */
enum exit_code launcher_print_json(const cJSON *result, bool is_whole);

struct size_label {
	char text[24];
};
struct size_label launcher_format_size(int64_t bytes);
