/* The files in which a workspace's guards share reservations; store.h gives the locking rules. */
#include "team/reserve/store.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/state/state.h"
#include "shared/text/digest.h"
#include "shared/text/text.h"

#define VERSION 1
#define PAUSE_US 500

/* The bytes that are locked. Those of names and guards lie far past the file's end. */
#define WRITER_BYTE 0
#define FIRST_SLOT_BYTE 1
#define NAME_BYTES (UINT64_C(1) << 60)
#define GUARD_BYTES (UINT64_C(1) << 61)
#define NAME_HASH_DIGITS 15

static const char *const table_names[] = { "table.0", "table.1" };

static int lock_byte(int fd, short type, uint64_t byte)
{
	struct flock lock = { .l_type = type, .l_start = (off_t)byte, .l_len = 1 };

	return checked(fcntl(fd, F_OFD_SETLK, &lock));
}

/* By anyone else. When in doubt it is, so that nothing is given away. */
static bool is_locked(int fd, uint64_t byte)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = (off_t)byte, .l_len = 1 };

	return fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

static int open_files(struct reservation_store *store, const char *folder)
{
	if (mkdir(folder, 0700) < 0 && errno != EEXIST)
		return last_error();

	store->folder_fd = checked(open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (store->folder_fd < 0)
		return store->folder_fd;
	store->fd = checked(openat(store->folder_fd, "board", O_RDWR | O_CREAT | O_CLOEXEC, 0600));
	return MIN(store->fd, 0);
}

/* Its blocks are allocated first, since a store into a hole of a full disk would be a SIGBUS. */
static int map_page(struct reservation_store *store)
{
	const size_t size = sizeof(*store->page);

	if (lseek(store->fd, 0, SEEK_END) < (off_t)size) {
		const int r = -posix_fallocate(store->fd, 0, (off_t)size);
		if (r < 0)
			return r;
	}

	void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, store->fd, 0);
	if (page == MAP_FAILED)
		return last_error();

	/* Reading ahead would fill pages for hundreds of empty slots. */
	madvise(page, size, MADV_RANDOM);
	store->page = page;
	if (!store->page->version)
		store->page->version = VERSION;
	return 0;
}

int reservation_store_open(struct reservation_store *store, const char *state_folder,
			   struct error *error)
{
	char folder[PATH_MAX];
	uint32_t version = 0;

	int r = path_join(folder, state_folder, STATE_RESERVATIONS);
	if (r == 0)
		r = open_files(store, folder);
	if (r == 0)
		r = (int)MIN(file_read_at(store->fd, &version, sizeof(version), 0), 0);
	if (r == 0 && version > VERSION)
		return error_set(
			error, -EPROTO,
			"%s has format %u, which is newer than this wardfs; upgrade it, or "
			"remove that folder while no view is live",
			folder, version);

	if (r == 0)
		r = map_page(store);
	return r < 0 ? error_wrap(error, r, "cannot open %s", folder) : 0;
}

bool reservation_store_exists(const char *state_folder)
{
	char folder[PATH_MAX];

	return path_join(folder, state_folder, STATE_RESERVATIONS) == 0 &&
	       access(folder, F_OK) == 0;
}

void reservation_store_close(struct reservation_store *store)
{
	if (store->page)
		munmap(store->page, sizeof(*store->page));
	close_scoped(&store->fd);
	close_scoped(&store->folder_fd);
	*store = (struct reservation_store)RESERVATION_STORE_INIT;
}

static uint64_t byte_of_name(const char *name)
{
	char hash[DIGEST_HEX_SIZE];

	sha256_hex(name, strlen(name), hash);
	hash[NAME_HASH_DIGITS] = '\0';
	return NAME_BYTES + strtoull(hash, NULL, 16);
}

static uint64_t byte_of_slot(const struct reservation_store *store, const struct guard_slot *slot)
{
	return FIRST_SLOT_BYTE + (uint64_t)(slot - store->page->slots);
}

static int take_slot(struct reservation_store *store, const char *shown_name)
{
	for (struct guard_slot *slot = store->page->slots;
	     slot < store->page->slots + RESERVATION_STORE_SLOTS; slot++) {
		const int r = lock_byte(store->fd, F_WRLCK, byte_of_slot(store, slot));
		if (r == -EAGAIN || r == -EACCES)
			continue;
		if (r < 0)
			return r;

		slot->change = slot->pages = SLOT_IDLE;
		slot->holder = store->holder;
		text_copy(slot->agent, sizeof(slot->agent), shown_name);
		store->slot = slot;
		return 0;
	}
	return -EUSERS;
}

/*
 * What a dead holder left must not come to life with the next of its name, so the table is written
 * anew from what is alive before that. If it cannot be, such reservations merely last until expiry.
 */
static int lock_liveness_bytes(struct reservation_store *store, uint64_t holder,
			       uint64_t liveness_byte)
{
	auto_reservation_table struct reservation_table table = { 0 };
	auto_close const int lock = reservation_store_read(store, &table) == 0 && table.stored
					    ? reservation_store_lock(store)
					    : -ENOENT;
	const bool may_tidy = lock >= 0 && reservation_store_read(store, &table) == 0;

	int r = lock_byte(store->fd, F_RDLCK, holder);
	if (r == 0)
		r = lock_byte(store->fd, F_RDLCK, liveness_byte);
	if (r < 0)
		return r;

	store->holder = holder;
	store->liveness_byte = liveness_byte;
	if (may_tidy)
		reservation_store_write(store, &table);
	return 0;
}

int reservation_store_join(struct reservation_store *store, const char *name,
			   const char *shown_name, struct error *error)
{
	uint64_t liveness_byte;

	arc4random_buf(&liveness_byte, sizeof(liveness_byte));
	liveness_byte = GUARD_BYTES + liveness_byte % GUARD_BYTES;

	int r = lock_liveness_bytes(store, name ? byte_of_name(name) : liveness_byte,
				    liveness_byte);
	if (r == 0)
		r = take_slot(store, shown_name);
	if (r == -EUSERS)
		return error_set(error, r, "the workspace has %d live views; end some first",
				 RESERVATION_STORE_SLOTS);
	return r < 0 ? error_wrap(error, r, "cannot lock the board of reservations") : 0;
}

bool reservation_store_is_alive(const struct reservation_store *store, uint64_t liveness_byte)
{
	if (liveness_byte < NAME_BYTES || liveness_byte >= 2 * GUARD_BYTES)
		return false;
	return liveness_byte == store->holder || liveness_byte == store->liveness_byte ||
	       is_locked(store->fd, liveness_byte);
}

bool reservation_store_slot_is_taken(const struct reservation_store *store,
				     const struct guard_slot *slot)
{
	return slot == store->slot || is_locked(store->fd, byte_of_slot(store, slot));
}

/* A table can be missing or torn only after a power failure, which no holder outlives. */
static int read_stored(const struct reservation_store *store, struct reservation_table *table)
{
	auto_close const int fd = checked(
		openat(store->folder_fd, table_names[table->generation % 2], O_RDONLY | O_CLOEXEC));
	uint64_t count = 0;

	const ssize_t counted = fd < 0 ? fd : file_read_at(fd, &count, sizeof(count), 0);
	if (counted < 0 || count == 0)
		return counted == -ENOENT ? 0 : (int)MIN(counted, 0);

	const size_t size = MIN(count, MAX_RESERVATIONS) * sizeof(struct reservation);
	table->live.items = malloc(size);

	const ssize_t got = table->live.items
				    ? file_read_at(fd, table->live.items, size, sizeof(count))
				    : -ENOMEM;
	table->stored = (size_t)MAX(got, 0) / sizeof(struct reservation);
	return (int)MIN(got, 0);
}

static void keep_live(const struct reservation_store *store, struct reservation_table *table)
{
	const int64_t now_ns = clock_wall_ns();
	uint64_t alive = store->holder;

	for (size_t i = 0; i < table->stored; i++) {
		struct reservation *item = &table->live.items[i];

		if (item->expires_ns <= now_ns ||
		    !((alive && item->liveness_byte == alive) ||
		      reservation_store_is_alive(store, item->liveness_byte)))
			continue;

		alive = item->liveness_byte;
		item->agent[sizeof(item->agent) - 1] = '\0';
		item->pattern[sizeof(item->pattern) - 1] = '\0';
		item->reason[sizeof(item->reason) - 1] = '\0';
		table->live.items[table->live.count++] = *item;
	}
}

int reservation_store_read(const struct reservation_store *store,
			   struct reservation_table *ret_table)
{
	int r;

	do {
		reservation_table_release(ret_table);
		*ret_table = (struct reservation_table){ .generation = store->page->generation };
		r = read_stored(store, ret_table);
	} while (ret_table->generation != store->page->generation);

	keep_live(store, ret_table);
	return r;
}

int reservation_store_lock(const struct reservation_store *store)
{
	const int64_t deadline_ns = clock_monotonic_ns() + RESERVATION_STORE_TIMEOUT_NS;
	/* A lock belongs to an open file, and each thread needs its own. */
	auto_close int fd = file_reopen(store->fd, O_RDWR);
	int r;

	if (fd < 0)
		return fd;
	while ((r = lock_byte(fd, F_WRLCK, WRITER_BYTE)) == -EAGAIN || r == -EACCES) {
		if (clock_monotonic_ns() > deadline_ns)
			return -ETIMEDOUT;
		usleep(PAUSE_US);
	}
	return r < 0 ? r : take_fd(&fd);
}

int reservation_store_write(const struct reservation_store *store, struct reservation_table *table)
{
	const uint32_t next = table->generation + 1;
	const uint64_t count = table->live.count;
	auto_close const int fd = checked(openat(store->folder_fd, table_names[next % 2],
						 O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
	if (fd < 0)
		return fd;

	int r = file_write_all(fd, &count, sizeof(count));
	if (r == 0)
		r = file_write_all(fd, table->live.items, count * sizeof(struct reservation));
	if (r < 0)
		return r;

	store->page->generation = table->generation = next;
	reservation_store_wake(store);
	return 0;
}

static bool is_behind(uint64_t mark, uint32_t generation)
{
	return mark != SLOT_IDLE && generation_precedes(mark, generation);
}

/* The pages come first, since writing them back starts changes. */
static bool lags(const struct reservation_store *store, const struct guard_slot *slot,
		 uint32_t generation)
{
	return (is_behind(slot->pages, generation) || is_behind(slot->change, generation)) &&
	       slot->holder != store->holder && reservation_store_slot_is_taken(store, slot);
}

bool reservation_store_await_changes(const struct reservation_store *store, uint32_t generation)
{
	const int64_t deadline_ns = clock_monotonic_ns() + RESERVATION_STORE_TIMEOUT_NS;

	for (size_t i = 0; i < RESERVATION_STORE_SLOTS; i++) {
		while (lags(store, &store->page->slots[i], generation)) {
			if (clock_monotonic_ns() > deadline_ns)
				return false;
			usleep(PAUSE_US);
		}
	}
	return true;
}

void reservation_store_await(const struct reservation_store *store, uint32_t generation,
			     int64_t timeout_ns)
{
	const struct timespec timeout = timespec_from_ns(timeout_ns);

	syscall(SYS_futex, &store->page->generation, FUTEX_WAIT, generation, &timeout);
}

void reservation_store_wake(const struct reservation_store *store)
{
	syscall(SYS_futex, &store->page->generation, FUTEX_WAKE, INT_MAX);
}
