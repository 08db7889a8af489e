/* A change to the workspace, on its way from the guard to someone who watches. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shared/json/json.h"

enum watch_event_kind {
	WATCH_EVENT_CREATE,
	WATCH_EVENT_MODIFY,
	WATCH_EVENT_DELETE,
	WATCH_EVENT_RENAME,
	WATCH_EVENT_GAP, /* changes at or below PATH went untold */
};

struct watch_event {
	enum watch_event_kind kind;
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
bool watch_event_narrow(struct watch_event *watch_event, bool sees_path, bool sees_old_path);

/* Makes a copy whose paths are in TEXTS, which needs watch_event_text_bytes. */
struct watch_event watch_event_copy(const struct watch_event *watch_event, char *texts);
size_t watch_event_text_bytes(const struct watch_event *watch_event);

/* At least what the JSON form takes. */
size_t watch_event_wire_bytes(const struct watch_event *watch_event);

bool watch_event_to_json(const struct watch_event *watch_event, cJSON *object);

/* The paths are OBJECT's own strings, unescaped in place. */
bool watch_event_from_json(cJSON *object, struct watch_event *ret_news);
