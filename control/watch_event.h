/* A change to the workspace, on its way from the guard to someone who watches. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum watch_event_kind {
	WATCH_EVENT_CREATE,
	WATCH_EVENT_MODIFY,
	WATCH_EVENT_DELETE,
	WATCH_EVENT_RENAME,
	WATCH_EVENT_GAP, /* changes at or below PATH were not reported */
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
 * Makes EVENT what it is to someone who may not see both its paths, and tells whether any of it is
 * left. A rename to an unseen path is a deletion, and one from there a creation.
 */
bool watch_event_narrow(struct watch_event *event, bool sees_path, bool sees_old_path);

/* Makes a copy whose paths are in TEXTS, which needs watch_event_text_bytes. */
struct watch_event watch_event_copy(const struct watch_event *event, char *texts);
size_t watch_event_text_bytes(const struct watch_event *event);

/* At least the bytes that it takes in a control message. */
size_t watch_event_wire_bytes(const struct watch_event *event);
