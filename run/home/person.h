/*
 * Makes a run's jail the person's machine, less their secrets and the power to change it: their
 * toolchains, settings and caches, as the presets describe them. Whatever stays outside is said.
 *
 * Call these in the order in which they stand here. A zeroed one may be ended and released.
 */
#pragma once

#include "run/home/caches.h"
#include "run/home/outside_work.h"
#include "run/home/presets.h"
#include "run/home/refresher.h"
#include "run/home/store.h"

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

/* After guarding, and before any grant. SPEC must outlive PERSON. */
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
