/*
 * Makes a run's jail the person's machine, less their secrets and the power to change it: their
 * toolchains, settings and caches, as the presets describe them. Whatever stays outside is said.
 *
 * Call these in the order in which they stand here. A zeroed one may be ended and released.
 */
#pragma once

#include <limits.h>

#include "run/home/caches.h"
#include "run/home/outside_work.h"
#include "run/home/presets.h"
#include "run/home/settings.h"
#include "shared/base/error.h"
#include "shared/config/config.h"

/*
 * What a workspace's jails keep, in its state folder:
 *
 *   home/                 the private home
 *   jail/format           a link whose text is the version of all below
 *   jail/folders/NAME/    folders that only one agent sees, and those outside the home
 *   jail/originals/NAME   the person's settings as they were last copied
 *   jail/slots/N/         /tmp and the caches' layers, which serve one live run at a time
 */

struct jail_store {
	char home[PATH_MAX];
	char folders[PATH_MAX];
	char originals[PATH_MAX];
	char slot[PATH_MAX];
	int slot_fd; /* locked while the run lasts */
};

/* Takes the first free slot. RET_STORE's descriptor is the caller's to close. */
int jail_store_open(const struct config *config, struct jail_store *ret_store, struct error *error);

struct person {
	const struct config *config;
	struct presets presets;
	bool has_store;
	struct jail_store store;
	struct home home;
	struct outside_work work;
	struct references references;
	struct settings settings;
	struct caches caches;
	struct refresher refresher;
};

/* Chooses the presets for COMMAND. CONFIG must outlive PERSON. */
int person_load(struct person *person, const struct config *config, char *const *command,
		struct error *error);

/* The agent that the command is known as, or NULL. */
const char *person_agent_name(const struct person *person);

/* After layout_guard, and before any grant. SPEC must outlive PERSON. */
int person_lay_out_home(struct person *person, struct jail_spec *spec, struct error *error);

/* After the grants. */
int person_bring(struct person *person, struct jail_spec *spec, struct error *error);

/* Once the jail is open. */
int person_begin(struct person *person, struct error *error);

/* Once it has ended. */
void person_end(struct person *person);

/* Says what the run changed outside the workspace. */
void person_summarize(const struct person *person);

void person_release(struct person *person);
