/*
 * The host's folders that a jail shows, and to which its links may therefore lead.
 *
 * The guard is forked before the jail is planned, so the list lies in memory that both share. The
 * command fills it before it opens the jail, and the guard reads it only for the jail's requests.
 */
#pragma once

#include <stdbool.h>

enum shown_kind {
	SHOWN_NOT, /* also a place that is masked within a shown folder */
	SHOWN_READ_ONLY,
	SHOWN_WRITABLE,
};

struct shown_paths;

/* NULL when out of memory. */
struct shown_paths *shown_paths_new(void);
void shown_paths_free(struct shown_paths *shown);

/* PATH is real. Past 1 MiB of them, nothing counts as shown. */
void shown_paths_add(struct shown_paths *shown, const char *path, enum shown_kind kind);

struct shown_place {
	enum shown_kind kind;
	const char *folder; /* the entry that says so, or NULL */
	bool holds_masked;  /* something below it is not shown */
};

/* SHOWN may be NULL, for a view without a jail. */
struct shown_place shown_paths_find(const struct shown_paths *shown, const char *path);
