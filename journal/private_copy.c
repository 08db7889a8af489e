#include "journal/private_copy.h"

#include <fcntl.h>
#include <sys/file.h>

#include "journal/content.h"
#include "journal/format.h"
#include "shared/base/error.h"
#include "shared/fs/draft.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* A folder that is writable to its owner until it is closed, and then has its former time. */
struct open_folder {
	int fd;
	struct stat status;
	struct loan loan;
};

static void close_folder(const struct open_folder *folder)
{
	if (folder->fd < 0)
		return;

	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, folder->status.st_mtim };
	utimensat(AT_FDCWD, file_path_of(folder->fd).text, times, 0);
	loan_return(&folder->loan);
	close(folder->fd);
}

#define OPEN_FOLDER(name) \
	scoped(close_folder) struct open_folder name = { .fd = -EBADF, .loan.fd = -EBADF }

/* Opens the folder that holds PATH. */
static int open_folder(int root_fd, const char *path, struct open_folder *folder)
{
	auto_close int fd = file_open_parent(root_fd, path);
	if (fd < 0)
		return fd;
	if (fstat(fd, &folder->status) < 0)
		return last_error();

	folder->fd = take_fd(&fd);
	if (faccessat(folder->fd, ".", W_OK, 0) < 0)
		loan_take(&folder->loan, folder->fd, S_IWUSR);
	return 0;
}

/* Makes NAME an empty file of the type in STATUS, or a symbolic link like FD. */
static int make_draft(int folder_fd, const char *name, int fd, const struct stat *status)
{
	char text[PATH_MAX];

	if (!S_ISLNK(status->st_mode))
		return checked(mknodat(folder_fd, name, (status->st_mode & S_IFMT) | 0600,
				       status->st_rdev));

	const int r = file_read_link(fd, "", text);
	if (r < 0)
		return r;
	return checked(symlinkat(text, folder_fd, name));
}

/* Makes an empty copy: if possible one without a name, of which a kill leaves nothing. */
static int create(struct private_copy *copy, const char *draft, int fd, const struct stat *status)
{
	OPEN_FOLDER(folder);

	int r = open_folder(copy->root_fd, draft, &folder);
	if (r < 0)
		return r;

	auto_close const int unnamed =
		S_ISREG(status->st_mode)
			? openat(folder.fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600)
			: -EBADF;
	if (unnamed >= 0) {
		copy->fd = file_reopen(unnamed, O_PATH);
		return MIN(copy->fd, 0);
	}

	r = make_draft(folder.fd, path_name(draft), fd, status);
	if (r < 0)
		return r;
	strcpy(copy->draft, draft);
	copy->fd = file_open_beneath(folder.fd, path_name(draft), O_PATH | O_NOFOLLOW);
	return MIN(copy->fd, 0);
}

static int link_to(const struct private_copy *copy, int folder_fd, const char *name)
{
	return checked(
		linkat(AT_FDCWD, file_path_of(copy->fd).text, folder_fd, name, AT_SYMLINK_FOLLOW));
}

/* The copy is opened anew, since inotify reports a write under the name that was opened. */
static int give_name(struct private_copy *copy, const char *draft)
{
	OPEN_FOLDER(folder);

	int r = open_folder(copy->root_fd, draft, &folder);
	if (r < 0)
		return r;

	r = link_to(copy, folder.fd, path_name(draft));
	if (r < 0)
		return r;
	strcpy(copy->draft, draft);
	close(copy->fd);
	copy->fd = file_open_beneath(folder.fd, path_name(draft), O_PATH | O_NOFOLLOW);
	return MIN(copy->fd, 0);
}

static int copy_content(int from, int to)
{
	auto_close const int from_fd = content_open(from, O_RDONLY);
	if (from_fd < 0)
		return from_fd;

	auto_close int to_fd = content_open(to, O_WRONLY);
	if (to_fd < 0)
		return to_fd;

	const int r = content_copy(from_fd, to_fd);
	if (r < 0)
		return r;
	return checked(close(take_fd(&to_fd)));
}

/* Returns the mode for TO. Only root can give a file away, and set-ID bits go with the owner. */
static mode_t copy_owner(const struct stat *status, int to)
{
	if (fchownat(to, "", status->st_uid, status->st_gid, AT_EMPTY_PATH) == 0)
		return status->st_mode & ALLPERMS;

	UNUSED const int kept_group = fchownat(to, "", (uid_t)-1, status->st_gid, AT_EMPTY_PATH);
	return status->st_mode & ACCESSPERMS;
}

static int copy_attributes(int from, const struct stat *status, int to)
{
	const struct timespec times[] = { status->st_atim, status->st_mtim };
	const mode_t mode = copy_owner(status, to);
	auto_xattrs struct xattrs xattrs = { 0 };

	int r = xattrs_read(from, &xattrs);
	if (r < 0)
		return r;

	r = xattrs_write(to, xattrs.bytes, xattrs.size);
	if (r < 0)
		return r;
	if (!S_ISLNK(status->st_mode) && chmod(file_path_of(to).text, mode) < 0)
		return last_error();
	return checked(utimensat(AT_FDCWD, file_path_of(to).text, times, 0));
}

int private_copy_make(struct private_copy *copy, const struct link_scope *scope, int fd,
		      const struct stat *status, const struct link_names *names)
{
	const struct link_name *name = path_map_any_within(&names->paths, "");
	char draft[PATH_MAX];

	copy->root_fd = scope->root_fd;
	text_copy(copy->target, sizeof(copy->target), name ? name->key.path : "");
	path_pop(strcpy(draft, copy->target));
	if (path_push(draft, draft_name_new(status->st_dev).text) < 0)
		return -ENAMETOOLONG;

	int r = create(copy, draft, fd, status);
	if (r == 0 && S_ISREG(status->st_mode))
		r = copy_content(fd, copy->fd);
	if (r == 0 && name && !*copy->draft)
		r = give_name(copy, draft);
	if (r < 0)
		return r;
	return copy_attributes(fd, status, copy->fd);
}

static void remove_draft(struct private_copy *copy)
{
	OPEN_FOLDER(folder);

	if (*copy->draft && open_folder(copy->root_fd, copy->draft, &folder) == 0)
		unlinkat(folder.fd, path_name(copy->draft), 0);
	*copy->draft = '\0';
}

struct installation {
	const struct private_copy *copy;
	const struct stat *original;
	int result;
};

/* A link cannot replace a name, so it is made beside PATH and renamed. */
static int replace_name(const struct installation *installation, const char *path)
{
	const struct private_copy *copy = installation->copy;
	const struct draft_name draft = draft_name_new(installation->original->st_dev);
	struct stat status;
	OPEN_FOLDER(folder);

	int r = open_folder(copy->root_fd, path, &folder);
	if (r < 0)
		return r;
	if (fstatat(folder.fd, path_name(path), &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !file_id_matches(file_id_of(installation->original), &status))
		return -ESTALE;
	if (text_equal(path, copy->target))
		return checked(
			renameat(folder.fd, path_name(copy->draft), folder.fd, path_name(path)));

	r = link_to(copy, folder.fd, draft.text);
	if (r < 0)
		return r;

	r = checked(renameat(folder.fd, draft.text, folder.fd, path_name(path)));
	if (r < 0)
		unlinkat(folder.fd, draft.text, 0);
	return r;
}

static void install_at(void *record, void *context)
{
	struct installation *installation = context;

	if (installation->result == 0)
		installation->result =
			replace_name(installation, ((const struct link_name *)record)->key.path);
}

static bool is_unchanged(int fd, const struct stat *status)
{
	struct stat now;

	if (fstat(fd, &now) < 0)
		return false;

	const struct image before = image_of(status);
	const struct image after = image_of(&now);
	return image_matches(&before, &after);
}

int private_copy_install(struct private_copy *copy, const struct link_scope *scope, int fd,
			 const struct stat *status, const struct link_names *names)
{
	struct installation installation = { copy, status, 0 };

	/* Two guards take turns, or one could replace the copy that the other is writing to. */
	auto_close const int turn = open(scope->state_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (turn < 0 || TEMP_FAILURE_RETRY(flock(turn, LOCK_EX)) < 0)
		return last_error();
	if (!is_unchanged(fd, status))
		return -ESTALE;

	path_map_each(&names->paths, install_at, &installation);
	remove_draft(copy);
	return installation.result;
}

void private_copy_release(struct private_copy *copy)
{
	remove_draft(copy);
	close_scoped(&copy->fd);
}
