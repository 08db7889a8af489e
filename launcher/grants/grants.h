/*
 * What a server is given. That is what the person's settings and flags say, whatever its manifest
 * requests; the manifest can only lower a limit, and narrow what an env file passes on.
 */
#pragma once

#include "launcher/package/manifest.h"

/* The settings and flags from which grants are decided. All but the first two may be zeroed. */
struct grant_options {
	const struct launcher_settings *settings; /* with the flags that grant or limit applied */
	const char *name;			  /* for messages */
	/* The key of its "user_config": for a file the path, since a file can claim any name. */
	const char *reference;
	const char *workspace; /* real */
	const char *env_file;
	const char *assignments[MANIFEST_MAX_ITEMS]; /* the KEY=VALUE of each --set */
	size_t assignment_count;
	bool all_net;
	uint16_t port; /* in place of the manifest's */
};

struct grants {
	const struct grant_options *options;
	struct allowlist hosts;
	struct environment variables; /* those granted; every server also gets the basic ones */
	cJSON *readable;	      /* arrays of absolute paths */
	cJSON *writable;
	bool subprocess;
	struct limits limits;
	uint16_t port;

	cJSON *values;	 /* by key, an array of strings for each input that the person gave */
	cJSON *defaults; /* likewise, for each other one that has a default */
	cJSON *secrets;	 /* by key, true for each of the person's values that is not to be shown */

	/* An array of {"request", "remedy"}: what the server wants, and does not get. */
	cJSON *withheld;
	bool is_short_of_memory;
};

/* OPTIONS outlive the grants, which start zeroed and are released even after a failure. */
int grants_decide(const struct manifest *manifest, const struct grant_options *options,
		  struct grants *grants, struct error *error);

void grants_release(struct grants *grants);
#define auto_grants scoped(grants_release)

/* An input's values, from the person or else its default; NULL if it has none. */
const cJSON *grants_values(const struct grants *grants, const char *key);

/*
 * Adds "requested", "granted" and "withheld" to OBJECT. Variables and inputs appear by name alone.
 * False when out of memory.
 */
bool grants_describe(const struct manifest *manifest, const struct grants *grants, cJSON *object);

/* Prints those three members of an OBJECT for people, escaped for a terminal. */
void grants_print(const cJSON *object, FILE *stream);

/* How the person can give an input its value. */
struct error input_remedy(const struct manifest_input *input);
