/*
 * Fills an HTML template from JSON, in a small part of Mustache. There is no way to put a value in
 * unescaped. A name is looked up in the innermost section first.
 *
 *	{{name}}		a string or a number
 *	{{,name}}		a number with its thousands set apart
 *	{{#name}}..{{/name}}	for each item of a list; else once, unless it is null, false,
 *				0 or ""
 *	{{^name}}..{{/name}}	once, where the former would show nothing
 *	{{>file}}		another of the embedded files, as it is
 *
 * Templates are ours, so a malformed one is a bug. A section does not hold one of the same name.
 */
#pragma once

#include "shared/base/embedded.h"
#include "shared/json/json.h"

const struct embedded_file *template_find(const struct embedded_file *files, const char *name);

void template_fill(FILE *out, const struct embedded_file *files, const char *name,
		   const cJSON *values);
