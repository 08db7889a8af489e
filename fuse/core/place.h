/*
 * A place is what a request names, resolved: the file or folder opened on disk, with policy's
 * verdict on it. The guard must be locked.
 */
#pragma once

#include "fuse/core/request.h"

/* A node, or a name in a folder. It points into itself, so it cannot be copied. */
struct place {
	int fd;			    /* the node's; for a name, its folder's */
	struct last_folder *lender; /* of FD, if that is borrowed */
	struct stat status;
	struct subject subject; /* whose status is NULL where nothing exists */
	struct verdict verdict;
	bool is_moved_away;  /* an open file that is no longer at its path */
	bool is_mount_point; /* of a node; a name's place knows only the disk */
};

#define PLACE_INIT           \
	{                    \
		.fd = -EBADF \
	}
#define auto_place scoped(place_release)

static inline void place_release(struct place *place)
{
	if (place->lender)
		take_ptr(&place->lender)->borrowers--;
	else
		close_scoped(&place->fd);
	place->fd = -EBADF;
}

/* Opens the request's node with FLAGS, which must be harmless before a verdict, and judges it. */
int place_of_node(struct request *rq, int flags, struct place *place);

/* As place_of_node with O_PATH, and refuses what policy does not allow for INTENT. */
int place_permit_node(struct request *rq, enum intent intent, struct place *place);

/*
 * Opens FOLDER, and judges NAME in it: as what is there or, if nothing is, as a new file or folder.
 * PATH receives the name's path, and must last as long as PLACE.
 */
int place_in_folder(struct request *rq, struct node *folder, const char *name, bool as_folder,
		    char path[static PATH_MAX], struct place *place);

/* As place_in_folder, for the request's own name. */
int place_of_name(struct request *rq, bool as_folder, struct place *place);

/*
 * Refuses a name that is taken (-EEXIST), or that policy does not let be created. LINK_TEXT is NULL
 * but for a symbolic link. May park.
 */
int place_permit_new(struct request *rq, struct place *place, const char *link_text);

/* Asks fs_change_check_effects about a removal at PLACE, or a change that leaves it with MODE. */
int place_check_effects(struct request *rq, const struct place *place, enum step_kind kind,
			mode_t mode);

/* Asks policy and others' reservations about a rename or hard link. */
int place_permit_move(struct request *rq, const struct fs_change *change,
		      const struct fs_change_subjects *subjects);

/* Asks policy about INTENT and, for a change, others' reservations. May park. */
int place_permit(struct request *rq, struct place *place, enum intent intent);

/* Refuses the use of a handle whose file has since become protected. */
int place_recheck_handle(struct request *rq, enum intent intent);

/*
 * Notes STATUS after the view's own change to NODE, which the watcher then does not take for one
 * from outside. Renews a PROVISIONAL exemption.
 */
void place_note_own_change(struct request *rq, struct node *node, const struct rule *provisional,
			   const struct stat *status);

/* Whether the guard has an owner's rights over the file. */
static inline bool place_is_ours(const struct place *place)
{
	return geteuid() == 0 || place->status.st_uid == geteuid();
}

/* The exemption that excuses the file only while it is as it was, or NULL. */
static inline const struct rule *place_provisional(const struct place *place)
{
	return place->verdict.provisional ? place->verdict.exemption : NULL;
}

/* Closes the kept folder unless it is lent. While open, inotify does not report its removal. */
void last_folder_drop(struct last_folder *last);

/*
 * The rest holds requests to other agents' reservations. A request that has passed such a check
 * counts as a change in progress until it ends, so a new reservation waits for it.
 */

/* For a change through the request's handle, whose file has STATUS. */
int reserved_check_handle(struct request *rq, const struct stat *status);

/* Whether a new reservation of HANDLE's file is waiting for its changed pages. */
bool reserved_awaits_pages(struct guard *guard, const struct handle *handle);

/* What a handle keeps, so that it is not checked again while nothing has changed. */
unsigned reserved_epoch(const struct guard *guard);
