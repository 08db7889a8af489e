/* Installing an npm package with its dependencies. npm itself does the work, in a jail. */
#pragma once

#include "launcher/digest.h"
#include "launcher/observer.h"
#include "launcher/settings.h"
#include "shared/json/json.h"

struct npm_request {
	const struct launcher_settings *settings;
	const char *name;
	const char *version;
	const char *file_sha256; /* of the package's own tarball, or NULL */
	const char *folder;	 /* a staged entry of the cache */
	int folder_fd;
	const char *workspace; /* as the person named it, or NULL */
	const struct observer *observer;
};

/* Refuses all but a package's name and an exact version, which npm can only seek in a registry. */
int npm_check_wanted(const char *name, const char *version, struct error *error);

/* The digest is that of the lock file, which holds the digest of every tarball. */
int npm_install(const struct npm_request *request, struct digest *ret_digest, struct error *error);

/* The file that npx would run, relative to the files of the entry at FOLDER_FD. */
int npm_find_program(int folder_fd, const char *name, const cJSON *manifest,
		     char ret_path[static PATH_MAX], struct error *error);
