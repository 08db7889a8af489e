/*
 * The reservations of a workspace, shared by its guards in a folder of its state. That holds
 *
 *	board		mapped by all: the format's version, the generation, a slot for each guard
 *	table.0, .1	a count and that many reservations; the generation's low bit picks one
 *
 * - A writer fills the other table and then raises the generation. So a kill leaves one table or
 *   the other, and a reader takes no lock: it reads again if the generation moved meanwhile.
 * - Who is alive shows in locks on bytes of the mapped file, which no kill or reboot leaves behind.
 *   Each guard shares its holder's byte with the other guards of that name, and has one of its own.
 * - A guard's slot shows the generation by which its oldest unfinished change was judged. It is set
 *   before the generation is read, and a writer looks at it after raising the generation. So either
 *   the guard sees the new table, or the writer sees the change and waits for it.
 * - While a guard has files open that can be mapped for writing, its slot also shows the generation
 *   for which their changed pages have been written back. A writer waits for that too.
 *
 * Nothing here waits for another process for more than RESERVATION_STORE_TIMEOUT_NS. Any thread may
 * call these functions.
 */
#pragma once

#include <stdatomic.h>

#include "shared/base/clock.h"
#include "team/reserve/reservation.h"

#define RESERVATION_STORE_TIMEOUT_NS (2 * NS_PER_SECOND)
#define RESERVATION_STORE_SLOTS 512

#define SLOT_IDLE 0
#define SLOT_BUSY (UINT64_C(1) << 32)

struct guard_slot {
	_Alignas(64) _Atomic uint64_t change; /* SLOT_IDLE, or SLOT_BUSY with a generation */
	_Atomic uint64_t pages;		      /* likewise */
	uint64_t holder;
	char agent[HOLDER_NAME_SIZE];
};

struct reservation_store_page {
	uint32_t version;
	_Atomic uint32_t generation;
	_Atomic uint32_t moves;		  /* counts the renames and links of holders */
	_Atomic uint32_t unwatched_moves; /* those of them that no policy reports */
	struct guard_slot slots[RESERVATION_STORE_SLOTS];
};

struct reservation_store {
	int folder_fd;
	int fd;
	struct reservation_store_page *page;

	/* For a guard; else zero. */
	struct guard_slot *slot;
	uint64_t holder;
	uint64_t liveness_byte; /* the byte that this guard alone locks */
};

#define RESERVATION_STORE_INIT                    \
	{                                         \
		.folder_fd = -EBADF, .fd = -EBADF \
	}
#define auto_reservation_store scoped(reservation_store_close)

static inline bool generation_precedes(uint64_t one, uint64_t other)
{
	return (int32_t)((uint32_t)one - (uint32_t)other) < 0;
}

/* The live reservations at one generation. */
struct reservation_table {
	struct reservations live;
	uint32_t generation;
	size_t stored; /* with those that have expired, or lost their holder */
};

static inline void reservation_table_release(struct reservation_table *table)
{
	reservations_release(&table->live);
}
#define auto_reservation_table scoped(reservation_table_release)

/* Makes it if it is missing, within STATE_FOLDER, which has to exist. */
int reservation_store_open(struct reservation_store *store, const char *state_folder,
			   struct error *error);
void reservation_store_close(struct reservation_store *store);
bool reservation_store_exists(const char *state_folder);

/* Takes a slot. Guards that give the same NAME are one holder; with NULL this one is its own. */
int reservation_store_join(struct reservation_store *store, const char *name,
			   const char *shown_name, struct error *error);

/* RET_TABLE may hold an earlier table, which it releases. */
int reservation_store_read(const struct reservation_store *store,
			   struct reservation_table *ret_table);

/* Returns the writer's lock, a descriptor to close; or -ETIMEDOUT. */
int reservation_store_lock(const struct reservation_store *store);

/* TABLE was read under the lock that is still held, and gets the new generation. */
int reservation_store_write(const struct reservation_store *store, struct reservation_table *table);

bool reservation_store_is_alive(const struct reservation_store *store, uint64_t liveness_byte);
bool reservation_store_slot_is_taken(const struct reservation_store *store,
				     const struct guard_slot *slot);

/* Waits for other holders' changes that were judged before GENERATION. False if one outlasts it. */
bool reservation_store_await_changes(const struct reservation_store *store, uint32_t generation);

/* Sleeps while the generation is GENERATION, for at most TIMEOUT_NS. */
void reservation_store_await(const struct reservation_store *store, uint32_t generation,
			     int64_t timeout_ns);

/* Ends every such sleep, in any process. */
void reservation_store_wake(const struct reservation_store *store);
