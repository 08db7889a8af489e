#include "journal/link_index.h"

#include <ctype.h>
#include <fcntl.h>

#include "journal/walk.h"
#include "shared/base/array.h"
#include "shared/base/error.h"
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

static int index_entry(const char *path, const struct dirent *entry, void *context)
{
	struct builder *builder = context;
	struct link_index *index = builder->index;
	char folder[PATH_MAX];

	if (entry->d_type == DT_DIR)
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
	index->names[index->count++] = (struct indexed_name){ entry->d_ino, builder->folder_offset,
							      add_text(builder, entry->d_name) };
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

	const int r = walk_tree(scope->root_fd, "", index_entry, &builder);
	if (fclose(builder.texts) != 0 || r == -ENOMEM) {
		link_index_release(&index);
		return -ENOMEM;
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
