/*
 * A package's manifest: how to start its server, and what that requests. Every form of manifest is
 * read into this one. All of it is untrusted: it requests, and grants nothing.
 */
#pragma once

#include "jail/jail.h"
#include "launcher/document.h"
#include "launcher/package/package.h"

/* Where a server finds its package's files. */
#define MANIFEST_FOLDER JAIL_OWN_FOLDER "/package"

/* Of arguments, of variables, of inputs, and of each kind of request. */
#define MANIFEST_MAX_ITEMS 512

enum input_type {
	INPUT_TEXT,
	INPUT_NUMBER,
	INPUT_BOOLEAN,
	INPUT_FOLDER,
	INPUT_FILE,
	INPUT_TYPES,
};

extern const char *const input_type_names[INPUT_TYPES]; /* as MCPB has them */

/* A value that the person can give. */
struct manifest_input {
	const char *key;
	enum input_type type;
	bool is_required;
	bool is_multiple;
	bool is_secret;
	const cJSON *declaration; /* for its "default", "choices", "min" and "max" */
};

enum word_syntax {
	WORD_LITERAL,
	WORD_MCPB,   /* holds ${__dirname}, ${user_config.KEY} and their like */
	WORD_BRACES, /* holds {KEY} */
	WORD_INPUT,  /* is a KEY */
	WORD_SWITCH, /* is the KEY of a boolean, which says whether the name is given at all */
};

/* The template of an argument or a variable, before the values of the inputs are known. */
struct manifest_word {
	const char *name; /* of the variable, or the option that goes first; may be NULL */
	const char *text;
	enum word_syntax syntax;
};

struct manifest_words {
	struct manifest_word items[MANIFEST_MAX_ITEMS];
	size_t count;
};

/* Each list is an array of strings, or NULL if the manifest has none. */
struct manifest_requests {
	const cJSON *hosts;
	const cJSON *variables;
	const cJSON *readable;
	const cJSON *writable;
	bool subprocess;
	struct limits limits;
};

struct manifest {
	cJSON *document; /* it and the package own the strings */

	struct manifest_words command;
	struct manifest_words variables;
	char folder[PATH_MAX];	/* the server's first folder, in the jail; "" for any */
	char program[PATH_MAX]; /* storage for a first word that is not in the document */
	uint16_t port;		/* of the http transport; 0 for stdio, or if an input gives it */
	const struct manifest_input *port_input;

	struct manifest_input inputs[MANIFEST_MAX_ITEMS];
	size_t input_count;
	struct manifest_requests requests;
	int score; /* of its certification, out of 100; negative for none */
};

/* PACKAGE has its manifest fetched, and outlives the result. Fails with FAILURE_REFUSED. */
int manifest_read(const struct package *package, struct manifest **ret_manifest,
		  struct error *error);

/* Makes a manifest that requests nothing, for an installed COMMAND, which ends with NULL. */
int manifest_of_command(char *const *command, struct manifest **ret_manifest, struct error *error);

const struct manifest_input *manifest_find_input(const struct manifest *manifest, const char *key);

void manifest_free(struct manifest *manifest);
DEFINE_SCOPED(struct manifest, manifest_free)
#define auto_manifest scoped(manifest_free_scoped)
