/*
 * Adding a server to a client's file. Text is only ever inserted, so all that was there stays as it
 * was written: comments, layout, the spelling of numbers.
 */
#pragma once

#include "shared/json/json.h"

#define SERVER_NAME "wardfs"

struct addition {
	const char *text; /* UTF-8, after any BOM */
	const char *line_end;
	const char *section; /* the top-level key that holds the servers */
	const cJSON *server; /* an object of strings and lists of strings */
};

/*
 * Writes the whole new text to OUT. If the file has a server of that name already, it writes
 * nothing and sets RET_PRESENT to that server's members.
 */
typedef int format_add(const struct addition *addition, FILE *out, cJSON **ret_present,
		       struct error *error);

format_add jsonc_add_server;
format_add toml_add_server;

/* Writes a string or a list of strings, in a form that is both JSON and TOML. */
void format_put_value(FILE *out, const cJSON *value);
