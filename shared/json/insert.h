/*
 * Inserting a named entry into a section of a settings file, in JSON with comments or in TOML. Text
 * is only ever inserted, so all that was there stays as it was written: comments, layout, the
 * spelling of numbers.
 */
#pragma once

#include "shared/json/json.h"

struct insertion {
	const char *text; /* UTF-8, after any BOM */
	const char *line_end;
	const char *section; /* the top-level key that holds the entries */
	const char *name;    /* of the new entry; it needs no quotes in TOML */
	const cJSON *entry;  /* an object of strings and lists of strings */
};

/*
 * Writes the whole new text to OUT. If the file has an entry of that name already, it writes
 * nothing and sets RET_PRESENT to that entry's members. Errors speak of the file as "it".
 */
typedef int insert_function(const struct insertion *insertion, FILE *out, cJSON **ret_present,
			    struct error *error);

insert_function insert_into_jsonc;
insert_function insert_into_toml;

/* Writes a string or a list of strings, in a form that is both JSON and TOML. */
void insert_put_value(FILE *out, const cJSON *value);
