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
#define FIRST_SEAT_BYTE 1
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

static int open_files(struct reservation_store *reservation_store, const char *folder)
{
	if (mkdir(folder, 0700) < 0 && errno != EEXIST)
		return last_error();

	reservation_store->folder_fd = checked(open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (reservation_store->folder_fd < 0)
		return reservation_store->folder_fd;
	reservation_store->fd = checked(
		openat(reservation_store->folder_fd, "board", O_RDWR | O_CREAT | O_CLOEXEC, 0600));
	return MIN(reservation_store->fd, 0);
}

/* Its blocks are allocated first, since a store into a hole of a full disk would be a SIGBUS. */
static int map_page(struct reservation_store *reservation_store)
{
	const size_t size = sizeof(*reservation_store->page);

	if (lseek(reservation_store->fd, 0, SEEK_END) < (off_t)size) {
		const int r = -posix_fallocate(reservation_store->fd, 0, (off_t)size);
		if (r < 0)
			return r;
	}

	void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, reservation_store->fd, 0);
	if (page == MAP_FAILED)
		return last_error();

	/* Reading ahead would fill pages for hundreds of empty seats. */
	madvise(page, size, MADV_RANDOM);
	reservation_store->page = page;
	if (!reservation_store->page->version)
		reservation_store->page->version = VERSION;
	return 0;
}

int reservation_store_open(struct reservation_store *reservation_store, const char *state_folder,
			   struct error *error)
{
	char folder[PATH_MAX];
	uint32_t version = 0;

	int r = path_join(folder, state_folder, STATE_RESERVATIONS)
			?: open_files(reservation_store, folder);
	if (r == 0)
		r = (int)MIN(file_read_at(reservation_store->fd, &version, sizeof(version), 0), 0);
	if (r == 0 && version > VERSION)
		return error_set(
			error, -EPROTO,
			"%s has format %u, which is newer than this wardfs; upgrade it, or "
			"remove that folder while no view is live",
			folder, version);

	r = r ?: map_page(reservation_store);
	return r < 0 ? error_wrap(error, r, "cannot open %s", folder) : 0;
}

bool reservation_store_exists(const char *state_folder)
{
	char folder[PATH_MAX];

	return path_join(folder, state_folder, STATE_RESERVATIONS) == 0 &&
	       access(folder, F_OK) == 0;
}

void reservation_store_close(struct reservation_store *reservation_store)
{
	if (reservation_store->page)
		munmap(reservation_store->page, sizeof(*reservation_store->page));
	close_scoped(&reservation_store->fd);
	close_scoped(&reservation_store->folder_fd);
	*reservation_store = (struct reservation_store)RESERVATION_STORE_INIT;
}

static uint64_t byte_of_name(const char *name)
{
	char hash[DIGEST_HEX_SIZE];

	sha256_hex(name, strlen(name), hash);
	hash[NAME_HASH_DIGITS] = '\0';
	return NAME_BYTES + strtoull(hash, NULL, 16);
}

static uint64_t byte_of_seat(const struct reservation_store *reservation_store,
			     const struct seat *seat)
{
	return FIRST_SEAT_BYTE + (uint64_t)(seat - reservation_store->page->seats);
}

static int take_seat(struct reservation_store *reservation_store, const char *shown_name)
{
	for (struct seat *seat = reservation_store->page->seats;
	     seat < reservation_store->page->seats + RESERVATION_STORE_SEATS; seat++) {
		const int r = lock_byte(reservation_store->fd, F_WRLCK,
					byte_of_seat(reservation_store, seat));
		if (r == -EAGAIN || r == -EACCES)
			continue;
		if (r < 0)
			return r;

		seat->change = seat->pages = SEAT_IDLE;
		seat->holder = reservation_store->holder;
		text_copy(seat->agent, sizeof(seat->agent), shown_name);
		reservation_store->seat = seat;
		return 0;
	}
	return -EUSERS;
}

/*
 * What a dead holder left must not come to life with the next of its name, so the table is written
 * anew from what is alive before that. If it cannot be, such reservations merely last until expiry.
 */
static int appear(struct reservation_store *reservation_store, uint64_t holder, uint64_t witness)
{
	auto_table struct table table = { 0 };
	auto_close const int lock =
		reservation_store_read(reservation_store, &table) == 0 && table.stored
			? reservation_store_lock(reservation_store)
			: -ENOENT;
	const bool may_tidy = lock >= 0 && reservation_store_read(reservation_store, &table) == 0;

	const int r = lock_byte(reservation_store->fd, F_RDLCK, holder)
			      ?: lock_byte(reservation_store->fd, F_RDLCK, witness);
	if (r < 0)
		return r;

	reservation_store->holder = holder;
	reservation_store->witness = witness;
	if (may_tidy)
		reservation_store_write(reservation_store, &table);
	return 0;
}

int reservation_store_join(struct reservation_store *reservation_store, const char *name,
			   const char *shown_name, struct error *error)
{
	uint64_t witness;

	arc4random_buf(&witness, sizeof(witness));
	witness = GUARD_BYTES + witness % GUARD_BYTES;

	const int r = appear(reservation_store, name ? byte_of_name(name) : witness, witness)
			      ?: take_seat(reservation_store, shown_name);
	if (r == -EUSERS)
		return error_set(error, r, "the workspace has %d live views; end some first",
				 RESERVATION_STORE_SEATS);
	return r < 0 ? error_wrap(error, r, "cannot lock the board of reservations") : 0;
}

bool reservation_store_is_alive(const struct reservation_store *reservation_store, uint64_t witness)
{
	if (witness < NAME_BYTES || witness >= 2 * GUARD_BYTES)
		return false;
	return witness == reservation_store->holder || witness == reservation_store->witness ||
	       is_locked(reservation_store->fd, witness);
}

bool reservation_store_seat_is_taken(const struct reservation_store *reservation_store,
				     const struct seat *seat)
{
	return seat == reservation_store->seat ||
	       is_locked(reservation_store->fd, byte_of_seat(reservation_store, seat));
}

/* A table can be missing or torn only after a power failure, which no holder outlives. */
static int read_stored(const struct reservation_store *reservation_store, struct table *table)
{
	auto_close const int fd =
		checked(openat(reservation_store->folder_fd, table_names[table->generation % 2],
			       O_RDONLY | O_CLOEXEC));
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

static void keep_live(const struct reservation_store *reservation_store, struct table *table)
{
	const int64_t now_ns = clock_wall_ns();
	uint64_t alive = reservation_store->holder;

	for (size_t i = 0; i < table->stored; i++) {
		struct reservation *item = &table->live.items[i];

		if (item->expires_ns <= now_ns ||
		    !((alive && item->witness == alive) ||
		      reservation_store_is_alive(reservation_store, item->witness)))
			continue;

		alive = item->witness;
		item->agent[sizeof(item->agent) - 1] = '\0';
		item->pattern[sizeof(item->pattern) - 1] = '\0';
		item->reason[sizeof(item->reason) - 1] = '\0';
		table->live.items[table->live.count++] = *item;
	}
}

int reservation_store_read(const struct reservation_store *reservation_store,
			   struct table *ret_table)
{
	int r;

	do {
		table_release(ret_table);
		*ret_table = (struct table){ .generation = reservation_store->page->generation };
		r = read_stored(reservation_store, ret_table);
	} while (ret_table->generation != reservation_store->page->generation);

	keep_live(reservation_store, ret_table);
	return r;
}

int reservation_store_lock(const struct reservation_store *reservation_store)
{
	const int64_t deadline_ns = clock_monotonic_ns() + RESERVATION_STORE_PATIENCE_NS;
	/* A lock belongs to an open file, and each thread needs its own. */
	auto_close int fd = file_reopen(reservation_store->fd, O_RDWR);
	int r;

	if (fd < 0)
		return fd;
	while ((r = lock_byte(fd, F_WRLCK, WRITER_BYTE)) == -EAGAIN || r == -EACCES) {
		if (clock_monotonic_ns() > deadline_ns)
			return -ETIMEDOUT;
		usleep(PAUSE_US);
	}
	return r ?: take_fd(&fd);
}

int reservation_store_write(const struct reservation_store *reservation_store, struct table *table)
{
	const uint32_t next = table->generation + 1;
	const uint64_t count = table->live.count;
	auto_close const int fd =
		checked(openat(reservation_store->folder_fd, table_names[next % 2],
			       O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
	if (fd < 0)
		return fd;

	const int r = file_write_all(fd, &count, sizeof(count))
			      ?: file_write_all(fd, table->live.items,
						count * sizeof(struct reservation));
	if (r < 0)
		return r;

	reservation_store->page->generation = table->generation = next;
	reservation_store_wake(reservation_store);
	return 0;
}

static bool is_behind(uint64_t mark, uint32_t generation)
{
	return mark != SEAT_IDLE && generation_precedes(mark, generation);
}

/* The pages come first, since writing them back starts changes. */
static bool lags(const struct reservation_store *reservation_store, const struct seat *seat,
		 uint32_t generation)
{
	return (is_behind(seat->pages, generation) || is_behind(seat->change, generation)) &&
	       seat->holder != reservation_store->holder &&
	       reservation_store_seat_is_taken(reservation_store, seat);
}

bool reservation_store_settle(const struct reservation_store *reservation_store,
			      uint32_t generation)
{
	const int64_t deadline_ns = clock_monotonic_ns() + RESERVATION_STORE_PATIENCE_NS;

	for (size_t i = 0; i < RESERVATION_STORE_SEATS; i++) {
		while (lags(reservation_store, &reservation_store->page->seats[i], generation)) {
			if (clock_monotonic_ns() > deadline_ns)
				return false;
			usleep(PAUSE_US);
		}
	}
	return true;
}

void reservation_store_await(const struct reservation_store *reservation_store, uint32_t generation,
			     int64_t timeout_ns)
{
	const struct timespec timeout = timespec_from_ns(timeout_ns);

	syscall(SYS_futex, &reservation_store->page->generation, FUTEX_WAIT, generation, &timeout);
}

void reservation_store_wake(const struct reservation_store *reservation_store)
{
	syscall(SYS_futex, &reservation_store->page->generation, FUTEX_WAKE, INT_MAX);
}
