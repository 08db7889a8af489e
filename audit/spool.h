/*
 * A run's spool: a ring of entries in a mapped file. What is appended is in the kernel's page cache
 * at once, so it outlives the process without a system call.
 *
 * A position counts the bytes ever appended. The ring does not know how far it has been read: the
 * database does, and the one appender must not overtake that. The run holds an exclusive lock on
 * the file, so a spool that can be locked is an orphan.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "audit/database.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"

#define SPOOL_RING_BYTES (32 * MIB)
#define SPOOL_ALIGNMENT 8
#define SPOOL_SUFFIX ".spool"

struct spool;

int spool_create(const char *state_folder, struct spool **ret_spool, struct error *error);

/*
 * Returns 1 with an orphan, or 0 if its run is alive or the file is gone. Several processes may
 * adopt the same one. One with a damaged header is adopted too, since each entry has its own
 * checksum.
 */
int spool_adopt(const char *path, struct spool **ret_spool, struct error *error);

void spool_close(struct spool *spool);
DEFINE_SCOPED(struct spool, spool_close)
#define auto_spool scoped(spool_close_scoped)

/* The file's name. It is random, so that it names one run for good. */
const char *spool_name(const struct spool *spool);

/* The position after the last entry. */
uint64_t spool_head(const struct spool *spool);

/* Fails with -ENOSPC rather than overwrite what lies at or after TAIL. */
int spool_append(struct spool *spool, uint64_t tail, const char *bytes, size_t length);

/* Copies out the entry at *POSITION and moves past it. Returns its length, or -EBADMSG. */
ssize_t spool_read(const struct spool *spool, uint64_t *position,
		   char buffer[static RECORD_MAX_RAW_BYTES]);

/* The run's number, which the audit uses unless it is taken; 0 to have the audit choose one. */
uint64_t spool_run(const struct spool *spool);
void spool_set_run(struct spool *spool, uint64_t number);

/* When the run ended in good order, or 0. */
int64_t spool_ended_us(const struct spool *spool);
void spool_set_ended(struct spool *spool, int64_t time_us);

bool spool_is_damaged(const struct spool *spool);
void spool_set_damaged(struct spool *spool);

/* Removes the file, or if it is damaged sets it aside and says so. */
int spool_retire(struct spool *spool, struct error *error);
