/* The files and folders of settings that a jail has copies of. See copy.h. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "run/home/copy.h"
#include "run/home/references.h"
#include "shared/json/json.h"

enum source_kind {
	SOURCE_FOLDER,
	SOURCE_FILE, /* copied less its credentials */
	SOURCE_LOGIN,
	SOURCE_STATE,
};

/* One of a preset's paths. */
struct settings_source {
	STAILQ_ENTRY(settings_source) next;
	enum source_kind kind;
	const cJSON *preset;
	char path[PATH_MAX]; /* on the host, before its links */
	char place[PATH_MAX];
	struct copy copy;
	struct text_list top_files; /* the real paths of the settings that may name other files */
};

struct settings {
	STAILQ_HEAD(, settings_source) sources;
	struct references *references;
	const char *workspace;
	const char *folder;	   /* where the command starts */
	struct text_list stripped; /* files whose credentials were left out */
	struct text_list left_out;
	struct text_list unreadable; /* to the person too */
};

/* Whether a file of this name, at the top of a folder, may name other files. */
bool settings_have_name(const char *name);

/* If the person may not read what is at PATH, notes that for the run's start. */
bool settings_note_unreadable(struct settings *settings, const char *path);

/* For a jail's PLACE, which must be in a kept folder. */
int settings_add(struct settings *settings, const char *originals,
		 const struct settings_source *source);

/* Brings every copy up to date. A folder that is too large to copy becomes an overlay. */
int settings_copy(struct settings *settings, struct error *error);

/* While the jail runs: does that for logins, and for the files at the top of each folder. */
int settings_refresh(const struct settings *settings, struct error *error);

void settings_release(struct settings *settings);

/* A thread that keeps a running jail's logins and settings the same as the person's. */

/* A zeroed one is stopped. */
struct refresher {
	const struct settings *settings; /* NULL unless it runs */
	pthread_t thread;
	int inotify_fd;
	int stop_fd;
	int failure; /* of the latest round */
	struct error error;
};

/* Starts nothing if there is nothing to follow. */
int refresher_start(struct refresher *refresher, const struct settings *settings);

/* Ends with one more round, for a login that was renewed at the last moment. */
void refresher_stop(struct refresher *refresher);
