/* Finds a file's hard links within the workspace, and breaks those that lead outside it. */
#include "journal/hard_links.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/file.h>

#include "journal/content.h"
#include "journal/format.h"
#include "journal/journal.h"
#include "shared/base/array.h"
#include "shared/base/error.h"
#include "shared/fs/draft.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define MAX_TEXT_BYTES (256 * MIB)

/* Moving a folder in leaves no trace on its files, so an index also expires. */
#define MIN_LIFETIME_NS NS_PER_SECOND
#define LIFETIME_FACTOR 20 /* times as long as the walk took */

struct indexed_name {
	ino_t inode;
	uint32_t folder; /* both are offsets in the index's texts */
	uint32_t name;
};

struct builder {
	const struct link_scope *scope;
	struct link_index *index;
	FILE *texts;
	size_t text_bytes;
	char folder[PATH_MAX]; /* of the latest name */
	uint32_t folder_offset;
};

static uint32_t add_text(struct builder *builder, const char *text)
{
	const size_t offset = builder->text_bytes;

	builder->text_bytes += fwrite(text, 1, strlen(text) + 1, builder->texts);
	return (uint32_t)offset;
}

static int index_entry(const struct walk_entry *entry, void *context)
{
	const char *path = entry->path;
	struct builder *builder = context;
	struct link_index *index = builder->index;
	char folder[PATH_MAX];

	if (entry->type == DT_DIR)
		return path_join(folder, builder->scope->workspace, path) == 0 &&
		       path_below(folder, builder->scope->state_folder);
	if (index->count == LINK_INDEX_MAX_NAMES || builder->text_bytes > MAX_TEXT_BYTES)
		return -E2BIG;
	if (!ARRAY_MAKE_ROOM(index->names, index->count))
		return -ENOMEM;

	text_copy(folder, sizeof(folder), path);
	path_pop(folder);
	if (index->count == 0 || !text_equal(folder, builder->folder))
		builder->folder_offset = add_text(builder, strcpy(builder->folder, folder));
	index->names[index->count++] = (struct indexed_name){ entry->inode, builder->folder_offset,
							      add_text(builder, entry->name) };
	return ferror(builder->texts) ? -ENOMEM : 0;
}

static int compare_inodes(const void *a, const void *b)
{
	return TREE_COMPARE(((const struct indexed_name *)a)->inode,
			    ((const struct indexed_name *)b)->inode);
}

int link_index_build(const struct link_scope *scope, struct link_index *ret_index)
{
	const int64_t start_ns = clock_monotonic_ns();
	struct link_index index = { .started_ns = clock_ns(CLOCK_REALTIME_COARSE) };
	size_t size;
	struct builder builder = { .scope = scope,
				   .index = &index,
				   .texts = open_memstream(&index.texts, &size) };
	if (!builder.texts)
		return -ENOMEM;

	int r = journal_walk(scope->root_fd, "", index_entry, &builder);
	/* glibc reports no failure to trim the buffer, but drops it. */
	if (fclose(builder.texts) != 0 || !index.texts)
		r = -ENOMEM;
	if (r < 0 && r != -E2BIG) {
		link_index_release(&index);
		return r;
	}
	if (index.names)
		qsort(index.names, index.count, sizeof(*index.names), compare_inodes);

	const int64_t end_ns = clock_monotonic_ns();
	index.expires_ns = end_ns + MAX(MIN_LIFETIME_NS, LIFETIME_FACTOR * (end_ns - start_ns));
	index.is_partial = r == -E2BIG;
	*ret_index = index;
	return 0;
}

void link_index_release(struct link_index *index)
{
	free(index->names);
	free(index->texts);
	*index = (struct link_index){ 0 };
}

bool link_index_is_outdated(const struct link_index *index, const struct link_names *names,
			    const struct stat *status)
{
	/* Linking or renaming a file sets its ctime, which some filesystems round down. */
	const int64_t rounding_ns = status->st_ctim.tv_nsec == 0 ? 2 * NS_PER_SECOND : 0;

	return names->has_moved || clock_monotonic_ns() >= index->expires_ns ||
	       timespec_to_ns(status->st_ctim) + rounding_ns >= index->started_ns;
}

void link_names_release(struct link_names *names)
{
	path_map_clear(&names->paths);
	path_map_clear(&names->entries);
	*names = (struct link_names){ 0 };
}

/* 0 if PATH leads to the file with STATUS, and -ENOENT if it does not. */
static int check_name(int root_fd, const char *path, const struct stat *status,
		      struct file_id *ret_folder)
{
	auto_close const int fd = file_open_parent(root_fd, path);
	struct stat found;

	if (fd == -ENOTDIR || fd == -ELOOP)
		return -ENOENT;
	if (fd < 0)
		return fd;
	if (fstatat(fd, path_name(path), &found, AT_SYMLINK_NOFOLLOW) < 0)
		return last_error();
	if (!file_id_matches(file_id_of(status), &found))
		return -ENOENT;
	if (fstat(fd, &found) < 0)
		return last_error();

	*ret_folder = file_id_of(&found);
	return 0;
}

/* Returns 1 if the entry NAME of FOLDER is new to NAMES, and 0 if not. */
static int note_entry(struct link_names *names, struct file_id folder, const char *name,
		      bool ignores_case)
{
	const size_t count = names->entries.count;
	char key[PATH_MAX];

	snprintf(key, sizeof(key), "%d:%ju:%ju:%s", ignores_case, (uintmax_t)folder.device,
		 (uintmax_t)folder.inode, name);
	for (char *at = key; ignores_case && *at; at++)
		*at = (char)tolower((unsigned char)*at);
	if (!path_map_put(&names->entries, key, sizeof(struct path_key)))
		return -ENOMEM;
	return names->entries.count > count;
}

/*
 * One entry must not count twice. A bind mount gives it two paths, and on a filesystem that ignores
 * case a name that was not LISTED may be another spelling of it.
 */
static int add_name(struct link_names *names, int root_fd, const char *path,
		    const struct stat *status, bool listed)
{
	struct file_id folder = { 0 };

	int r = check_name(root_fd, path, status, &folder);
	if (r < 0)
		return r;

	r = note_entry(names, folder, path_name(path), true);
	if (r >= 0 && listed)
		r = note_entry(names, folder, path_name(path), false);
	if (r <= 0)
		return r;

	struct link_name *name = path_map_put(&names->paths, path, sizeof(*name));
	if (!name)
		return -ENOMEM;
	name->folder = folder;
	return 0;
}

void link_names_add(struct link_names *names, const struct link_scope *scope, const char *path,
		    const struct stat *status)
{
	const int r = add_name(names, scope->root_fd, path, status, false);

	if (r < 0 && r != -ENOENT)
		names->failure = r;
}

/* The position of the first name whose inode number is not below INODE. */
static size_t lower_bound(const struct link_index *index, ino_t inode)
{
	size_t low = 0;

	for (size_t high = index->count; low < high;) {
		const size_t middle = low + (high - low) / 2;

		if (index->names[middle].inode < inode)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void link_names_add_indexed(struct link_names *names, const struct link_scope *scope,
			    const struct link_index *index, ino_t inode, const struct stat *status)
{
	char path[PATH_MAX];

	if (index->is_partial)
		names->failure = -E2BIG;
	for (size_t i = lower_bound(index, inode);
	     i < index->count && index->names[i].inode == inode; i++) {
		const struct indexed_name *name = &index->names[i];

		path_join(path, index->texts + name->folder, index->texts + name->name);
		const int r = add_name(names, scope->root_fd, path, status, true);
		if (r == -ENOENT)
			names->has_moved = true;
		else if (r < 0)
			names->failure = r;
	}
}

/* A folder that is writable to its owner until it is closed, and then has its former time. */
struct open_folder {
	int fd;
	struct stat status;
	struct saved_mode saved;
};

static void close_folder(const struct open_folder *folder)
{
	if (folder->fd < 0)
		return;

	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, folder->status.st_mtim };
	utimensat(AT_FDCWD, file_path_of(folder->fd).text, times, 0);
	mode_restore(&folder->saved);
	close(folder->fd);
}

#define OPEN_FOLDER(name) \
	scoped(close_folder) struct open_folder name = { .fd = -EBADF, .saved.fd = -EBADF }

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
		mode_widen(&folder->saved, folder->fd, S_IWUSR);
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

	const struct file_image before = image_of(status);
	const struct file_image after = image_of(&now);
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
