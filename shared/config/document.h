/* A config file, read and checked. */
#pragma once

#include "shared/config/setting.h"
#include "shared/json/json.h"

#define DOCUMENT_MAX_BYTES (4 * MIB)

/* The keys that are not settings. */
#define DOCUMENT_SCHEMA_KEY "$schema"
#define DOCUMENT_WRAPPER_KEY "security"

struct document {
	cJSON *root;
	const cJSON *values[SETTING_COUNT]; /* NULL where the file is silent */
};

/* Reads FD to its end. PATH begins each error. */
int document_read_config(int fd, const char *path, struct document *document, struct error *error);

static inline void document_clear(struct document *document)
{
	cJSON_Delete(document->root);
}
#define auto_document scoped(document_clear)
