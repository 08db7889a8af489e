/* What the launcher's commands share: their settings, and getting the package that is named. */
#pragma once

#include "cli/command.h"
#include "launcher/manifest/manifest.h"
#include "launcher/package/package.h"

/* Rows for a command's table of options. */
/* clang-format off */
#define OBTAIN_OPTION_REGISTRY \
	{ .name = "registry", .value = "URL", .help = "Use this registry, not the configured one." }
#define OBTAIN_OPTION_CACHE_DIR \
	{ .name = "cache-dir", .value = "DIR", .help = "Keep packages here, not in ~/.mcp/cache." }
#define OBTAIN_OPTION_VERBOSE \
	{ .name = "verbose", .letter = 'v', .help = "Tell of each request to a registry." }
#define OBTAIN_OPTION_NO_CACHE \
	{ .name = "no-cache", .help = "Download and unpack the package anew." }
#define OBTAIN_OPTIONS OBTAIN_OPTION_REGISTRY, OBTAIN_OPTION_CACHE_DIR, OBTAIN_OPTION_VERBOSE
/* clang-format on */

/* Loads the settings, and applies those of OBTAIN_OPTIONS that were given. */
int obtain_settings(const struct invocation *invocation, struct launcher_settings **ret_settings,
		    struct error *error);

/*
 * A request for the reference in TEXT, which heeds --no-cache and shows progress on a terminal.
 * Its freshness is otherwise PACKAGE_PREFER_CACHE.
 */
int obtain_request(const struct invocation *invocation, const struct launcher_settings *settings,
		   const char *text, struct package_request *ret_request, struct error *error);

/* Resolves a package that policy lets run. RET_PACKAGE may be set on failure too. */
int obtain_admitted(const struct package_request *request, struct package **ret_package,
		    struct error *error);

/* The same for the command's operand, with the registry's latest word on it. */
int obtain_checked(const struct invocation *invocation, const struct launcher_settings *settings,
		   struct package **ret_package, struct error *error);

/* Fetches and reads its manifest. One that cannot be launched does not stay in the cache. */
int obtain_manifest(struct package *package, struct manifest **ret_manifest, struct error *error);

/* The same, and the rest if policy admits it. RET_MANIFEST may be set on failure too. */
int obtain_whole(struct package *package, struct manifest **ret_manifest, struct error *error);

/* Prints the error, and gives the exit code for a CODE of launcher/failure.h. */
enum exit_code obtain_fail(int code, const struct error *error);
