/* A jailed command's variables. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "shared/base/error.h"

/* A zeroed environment is empty. A failure to add is kept, and keeps the jail from opening. */
struct environment {
	char *entries; /* an envz vector */
	size_t size;
	int failure;
};

void environment_set(struct environment *environment, const char *name, const char *value);

/* Copies one of our own variables, whatever it looks like, if we have it. */
void environment_pass(struct environment *environment, const char *name);

/* Refuses what --allow-env cannot mean as one variable's name. */
int environment_check_name(const char *name, struct error *error);

/* Copies our variables, but for credentials, places that a jail lacks, and wardfs's settings. */
void environment_inherit(struct environment *environment);

/* The value of a variable, or NULL. */
const char *environment_get(const struct environment *environment, const char *name);

/* Logs the names of our variables that ENVIRONMENT lacks. */
void environment_report_dropped(const struct environment *environment);

void environment_prepend_path(struct environment *environment, const char *folder);

void environment_release(struct environment *environment);

bool variable_looks_secret(const char *name, const char *value);

/* Whether VALUE is a word such as "true", or a digit, and so no secret under any name. */
bool value_is_switch(const char *value);

/* Whether TEXT holds something like https://user:password@host. */
bool text_has_url_password(const char *text);
