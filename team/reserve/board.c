#include "team/reserve/board.h"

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

static int open_files(struct board *board, const char *folder)
{
	if (mkdir(folder, 0700) < 0 && errno != EEXIST)
		return last_error();

	board->folder_fd = checked(open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (board->folder_fd < 0)
		return board->folder_fd;
	board->fd = checked(openat(board->folder_fd, "board", O_RDWR | O_CREAT | O_CLOEXEC, 0600));
	return MIN(board->fd, 0);
}

/* Its blocks are allocated first, since a store into a hole of a full disk would be a SIGBUS. */
static int map_page(struct board *board)
{
	const size_t size = sizeof(*board->page);

	if (lseek(board->fd, 0, SEEK_END) < (off_t)size) {
		const int r = -posix_fallocate(board->fd, 0, (off_t)size);
		if (r < 0)
			return r;
	}

	void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, board->fd, 0);
	if (page == MAP_FAILED)
		return last_error();

	/* Reading ahead would fill pages for hundreds of empty seats. */
	madvise(page, size, MADV_RANDOM);
	board->page = page;
	if (!board->page->version)
		board->page->version = VERSION;
	return 0;
}

int board_open(struct board *board, const char *state_folder, struct error *error)
{
	char folder[PATH_MAX];
	uint32_t version = 0;

	int r = path_join(folder, state_folder, STATE_RESERVATIONS) ?: open_files(board, folder);
	if (r == 0)
		r = (int)MIN(file_read_at(board->fd, &version, sizeof(version), 0), 0);
	if (r == 0 && version > VERSION)
		return error_set(
			error, -EPROTO,
			"%s has format %u, which is newer than this wardfs; upgrade it, or "
			"remove that folder while no view is live",
			folder, version);

	r = r ?: map_page(board);
	return r < 0 ? error_wrap(error, r, "cannot open %s", folder) : 0;
}

bool board_exists(const char *state_folder)
{
	char folder[PATH_MAX];

	return path_join(folder, state_folder, STATE_RESERVATIONS) == 0 &&
	       access(folder, F_OK) == 0;
}

void board_close(struct board *board)
{
	if (board->page)
		munmap(board->page, sizeof(*board->page));
	close_scoped(&board->fd);
	close_scoped(&board->folder_fd);
	*board = (struct board)BOARD_INIT;
}

static uint64_t byte_of_name(const char *name)
{
	char hash[DIGEST_HEX_SIZE];

	sha256_hex(name, strlen(name), hash);
	hash[NAME_HASH_DIGITS] = '\0';
	return NAME_BYTES + strtoull(hash, NULL, 16);
}

static uint64_t byte_of_seat(const struct board *board, const struct seat *seat)
{
	return FIRST_SEAT_BYTE + (uint64_t)(seat - board->page->seats);
}

static int take_seat(struct board *board, const char *shown_name)
{
	for (struct seat *seat = board->page->seats; seat < board->page->seats + BOARD_SEATS;
	     seat++) {
		const int r = lock_byte(board->fd, F_WRLCK, byte_of_seat(board, seat));
		if (r == -EAGAIN || r == -EACCES)
			continue;
		if (r < 0)
			return r;

		seat->change = seat->pages = SEAT_IDLE;
		seat->holder = board->holder;
		text_copy(seat->agent, sizeof(seat->agent), shown_name);
		board->seat = seat;
		return 0;
	}
	return -EUSERS;
}

/*
 * What a dead holder left must not come to life with the next of its name, so the table is written
 * anew from what is alive before that. If it cannot be, such reservations merely last until expiry.
 */
static int appear(struct board *board, uint64_t holder, uint64_t witness)
{
	auto_table struct table table = { 0 };
	auto_close const int lock =
		board_read(board, &table) == 0 && table.stored ? board_lock(board) : -ENOENT;
	const bool may_tidy = lock >= 0 && board_read(board, &table) == 0;

	const int r =
		lock_byte(board->fd, F_RDLCK, holder) ?: lock_byte(board->fd, F_RDLCK, witness);
	if (r < 0)
		return r;

	board->holder = holder;
	board->witness = witness;
	if (may_tidy)
		board_write(board, &table);
	return 0;
}

int board_join(struct board *board, const char *name, const char *shown_name, struct error *error)
{
	uint64_t witness;

	arc4random_buf(&witness, sizeof(witness));
	witness = GUARD_BYTES + witness % GUARD_BYTES;

	const int r = appear(board, name ? byte_of_name(name) : witness, witness)
			      ?: take_seat(board, shown_name);
	if (r == -EUSERS)
		return error_set(error, r, "the workspace has %d live views; end some first",
				 BOARD_SEATS);
	return r < 0 ? error_wrap(error, r, "cannot lock the board of reservations") : 0;
}

bool board_is_alive(const struct board *board, uint64_t witness)
{
	if (witness < NAME_BYTES || witness >= 2 * GUARD_BYTES)
		return false;
	return witness == board->holder || witness == board->witness ||
	       is_locked(board->fd, witness);
}

bool board_seat_is_taken(const struct board *board, const struct seat *seat)
{
	return seat == board->seat || is_locked(board->fd, byte_of_seat(board, seat));
}

/* A table can be missing or torn only after a power failure, which no holder outlives. */
static int read_stored(const struct board *board, struct table *table)
{
	auto_close const int fd = checked(
		openat(board->folder_fd, table_names[table->generation % 2], O_RDONLY | O_CLOEXEC));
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

static void keep_live(const struct board *board, struct table *table)
{
	const int64_t now_ns = clock_wall_ns();
	uint64_t alive = board->holder;

	for (size_t i = 0; i < table->stored; i++) {
		struct reservation *item = &table->live.items[i];

		if (item->expires_ns <= now_ns ||
		    !((alive && item->witness == alive) || board_is_alive(board, item->witness)))
			continue;

		alive = item->witness;
		item->agent[sizeof(item->agent) - 1] = '\0';
		item->pattern[sizeof(item->pattern) - 1] = '\0';
		item->reason[sizeof(item->reason) - 1] = '\0';
		table->live.items[table->live.count++] = *item;
	}
}

int board_read(const struct board *board, struct table *ret_table)
{
	int r;

	do {
		table_release(ret_table);
		*ret_table = (struct table){ .generation = board->page->generation };
		r = read_stored(board, ret_table);
	} while (ret_table->generation != board->page->generation);

	keep_live(board, ret_table);
	return r;
}

int board_lock(const struct board *board)
{
	const int64_t deadline_ns = clock_monotonic_ns() + BOARD_PATIENCE_NS;
	/* A lock belongs to an open file, and each thread needs its own. */
	auto_close int fd = file_reopen(board->fd, O_RDWR);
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

int board_write(const struct board *board, struct table *table)
{
	const uint32_t next = table->generation + 1;
	const uint64_t count = table->live.count;
	auto_close const int fd = checked(openat(board->folder_fd, table_names[next % 2],
						 O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
	if (fd < 0)
		return fd;

	const int r = file_write_all(fd, &count, sizeof(count))
			      ?: file_write_all(fd, table->live.items,
						count * sizeof(struct reservation));
	if (r < 0)
		return r;

	board->page->generation = table->generation = next;
	board_wake(board);
	return 0;
}

static bool is_behind(uint64_t mark, uint32_t generation)
{
	return mark != SEAT_IDLE && generation_precedes(mark, generation);
}

/* The pages come first, since writing them back starts changes. */
static bool lags(const struct board *board, const struct seat *seat, uint32_t generation)
{
	return (is_behind(seat->pages, generation) || is_behind(seat->change, generation)) &&
	       seat->holder != board->holder && board_seat_is_taken(board, seat);
}

bool board_settle(const struct board *board, uint32_t generation)
{
	const int64_t deadline_ns = clock_monotonic_ns() + BOARD_PATIENCE_NS;

	for (size_t i = 0; i < BOARD_SEATS; i++) {
		while (lags(board, &board->page->seats[i], generation)) {
			if (clock_monotonic_ns() > deadline_ns)
				return false;
			usleep(PAUSE_US);
		}
	}
	return true;
}

void board_await(const struct board *board, uint32_t generation, int64_t timeout_ns)
{
	const struct timespec timeout = timespec_from_ns(timeout_ns);

	syscall(SYS_futex, &board->page->generation, FUTEX_WAIT, generation, &timeout);
}

void board_wake(const struct board *board)
{
	syscall(SYS_futex, &board->page->generation, FUTEX_WAKE, INT_MAX);
}
