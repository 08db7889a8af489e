/* Reading and writing the launcher's small JSON files, and reading members of untrusted JSON. */
#pragma once

#include <stdint.h>

#include "shared/json/json.h"

#define DOCUMENT_MAX_BYTES (10 * MIB)

int document_read(int folder_fd, const char *path, cJSON **ret_document, struct error *error);

/* Makes a new file, for its owner alone. DOCUMENT is NULL if memory ran out. */
int document_write(int folder_fd, const char *path, const cJSON *document);

/* Copies a member, escaped (see text.h) and cut to fit; "" if it is missing or no string. */
void document_copy_string(const cJSON *object, const char *key, char *buffer, size_t size);

/* 0 for a member that is missing, negative or no number. */
int64_t document_count(const cJSON *object, const char *key);

/* The first item of an array, or member of an object, that may itself be NULL. */
static inline const cJSON *json_first(const cJSON *parent)
{
	return parent ? parent->child : NULL;
}
