/* A change to the workspace, on its way from the guard to someone who watches. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shared/json/json.h"

enum news_kind {
	NEWS_CREATE,
	NEWS_MODIFY,
	NEWS_DELETE,
	NEWS_RENAME,
	NEWS_GAP, /* changes at or below PATH went untold */
};

struct news {
	enum news_kind kind;
	const char *path;
	const char *old_path; /* of a rename; else NULL */
	bool is_folder;
	bool replaces; /* it was moved over something */
	bool carried;  /* it only went along with a folder above it */
	int64_t time_us;
};

/*
 * Makes NEWS what it is to someone who may not see both its paths, and tells whether any of it is
 * left. A rename out of sight is a deletion, and one into sight a creation.
 */
bool news_narrow(struct news *news, bool sees_path, bool sees_old_path);

/* Makes a copy whose paths are in TEXTS, which needs news_text_bytes. */
struct news news_copy(const struct news *news, char *texts);
size_t news_text_bytes(const struct news *news);

/* At least what the JSON form takes. */
size_t news_wire_bytes(const struct news *news);

bool news_to_json(const struct news *news, cJSON *object);

/* The paths are OBJECT's own strings, unescaped in place. */
bool news_from_json(cJSON *object, struct news *ret_news);
