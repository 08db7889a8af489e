#include "mcp/files/batch/sketch.h"

#include <fcntl.h>

#include "mcp/copy/data.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define MAX_LINKS 40 /* as in the kernel */

struct name {
	struct path_key key;
	struct entry *entry; /* NULL where nothing is, whatever the view shows */
};

static int add_entry(struct sketch *sketch, const char *real_path, struct entry **ret_entry)
{
	if (sketch->entry_count == SKETCH_MAX_ENTRIES)
		return -E2BIG;

	struct entry *entry = calloc(1, sizeof(*entry) + strlen(real_path ?: "") + 1);
	if (!entry)
		return -ENOMEM;

	entry->real_path = real_path ? strcpy(entry->own_path, real_path) : NULL;
	entry->next = sketch->entries;
	sketch->entry_count++;
	*ret_entry = sketch->entries = entry;
	return 0;
}

int sketch_new(struct sketch *sketch, mode_t type, struct entry **ret_entry)
{
	const int r = add_entry(sketch, NULL, ret_entry);

	if (r == 0) {
		(*ret_entry)->mode = type;
		(*ret_entry)->is_listed = true;
	}
	return r;
}

/* Even root is kept from writing to a file that nobody may write to. */
static bool is_locked(const struct stat *status)
{
	if (S_ISREG(status->st_mode) && !(status->st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)))
		return true;
	return geteuid() != 0 && status->st_uid == geteuid() && !(status->st_mode & S_IWUSR);
}

static int read_entry(struct sketch *sketch, const char *path, struct entry **ret_entry)
{
	struct stat status;

	const int r = file_stat_beneath(sketch->call->root_fd, path, &status)
			      ?: add_entry(sketch, path, ret_entry);
	if (r != 0)
		return r;

	struct entry *entry = *ret_entry;
	entry->mode = status.st_mode;
	entry->size = S_ISDIR(status.st_mode) ? 0 : status.st_size;
	entry->data_bytes = S_ISREG(status.st_mode) ? data_bytes(&status) : 0;
	entry->is_locked = is_locked(&status);
	entry->is_original = true;
	return 0;
}

int sketch_start(struct sketch *sketch, struct call *call)
{
	sketch->call = call;
	return read_entry(sketch, "", &sketch->root);
}

void sketch_release(struct sketch *sketch)
{
	for (struct entry *entry = sketch->entries, *next; entry; entry = next) {
		next = entry->next;
		path_map_clear(&entry->names);
		free(entry);
	}
}

int sketch_name(struct entry *folder, const char *name, struct entry *entry)
{
	struct name *record = path_map_put(&folder->names, name, sizeof(*record));
	if (!record)
		return -ENOMEM;

	record->entry = entry;
	return 0;
}

int sketch_child(struct sketch *sketch, struct entry *folder, const char *name,
		 struct entry **ret_entry)
{
	const struct name *known = path_map_get(&folder->names, name);
	char path[PATH_MAX];

	*ret_entry = known ? known->entry : NULL;
	if (strlen(name) > NAME_MAX)
		return -ENAMETOOLONG;
	if (known || folder->is_listed)
		return 0;

	const int r =
		path_join(path, folder->real_path, name) ?: read_entry(sketch, path, ret_entry);
	return r < 0 && r != -ENOENT ? r : sketch_name(folder, name, *ret_entry);
}

static int list_folder(struct sketch *sketch, struct entry *folder)
{
	auto_listing struct listing listing = { 0 };
	struct entry *entry;

	int r = folder->is_listed
			? 0
			: listing_read(sketch->call->root_fd, folder->real_path, &listing);
	for (int i = 0; r == 0 && i < listing.count; i++)
		r = sketch_child(sketch, folder, listing.entries[i]->d_name, &entry);
	folder->is_listed = r == 0;
	return r;
}

struct visits {
	const struct call *call;
	int (*visit)(const char *name, struct entry *entry, void *context);
	void *context;
	int result;
};

static void visit_name(void *record, void *context)
{
	const struct name *name = record;
	struct visits *visits = context;

	if (visits->result == 0 && name->entry)
		visits->result =
			visits->call->cancelled
				? -ECANCELED
				: visits->visit(name->key.path, name->entry, visits->context);
}

int sketch_each(struct sketch *sketch, struct entry *folder,
		int (*visit)(const char *name, struct entry *entry, void *context), void *context)
{
	struct visits visits = { sketch->call, visit, context, list_folder(sketch, folder) };

	path_map_each(&folder->names, visit_name, &visits);
	return visits.result;
}

/* One pass along a path, up to the first link that is to be followed. */
struct pass {
	char pending[PATH_MAX];
	size_t own_length; /* of its end, which no link has put there */
	bool follows_last;
};

/* Makes the link's text, from its folder, and then REST the path that is pending. Returns 1. */
static int follow_link(const struct sketch *sketch, struct pass *pass, const struct spot *link,
		       const char *rest)
{
	char text[PATH_MAX];
	char next[PATH_MAX];

	auto_close const int fd = file_open_beneath(sketch->call->root_fd, link->entry->real_path,
						    O_PATH | O_NOFOLLOW);
	const int r = fd < 0 ? fd : file_read_link(fd, "", text);
	if (r < 0)
		return r;
	if (*text == '/')
		return -EXDEV;

	text_copy(next, link->folder_length + 1, link->path);
	if (path_push(next, text) < 0 || path_push(next, rest) < 0)
		return -ENAMETOOLONG;
	pass->own_length = MIN(pass->own_length, strlen(rest));
	strcpy(pass->pending, next);
	return 1;
}

/* Only a link brings "..". What has been passed is free of links, so it is cut. Returns 1. */
static int climb(struct pass *pass, struct spot *spot, const char *rest)
{
	if (!*spot->path)
		return -EXDEV;

	path_pop(spot->path);
	if (path_push(spot->path, rest) < 0)
		return -ENAMETOOLONG;
	strcpy(pass->pending, spot->path);
	return 1;
}

/* What is missing can be made, unless a link on the way stands for it. */
static int end_at_gap(const struct pass *pass, struct spot *spot, const char *rest)
{
	const bool is_from_link = strlen(rest) >= pass->own_length;

	if (*rest && is_from_link)
		return -ENOENT;
	for (const char *name = rest; *name; name += *name == '/') {
		if (strcspn(name, "/") > NAME_MAX)
			return -ENAMETOOLONG;
		name = strchrnul(name, '/');
	}
	return MIN(path_push(spot->path, rest), 0);
}

/* 1 if it has to start over. */
static int go_along(struct sketch *sketch, struct pass *pass, struct spot *spot)
{
	char names[PATH_MAX];

	*spot->path = '\0';
	spot->entry = sketch->root;
	spot->folder = NULL;
	spot->folder_length = 0;

	for (char *rest = strcpy(names, pass->pending); rest;) {
		const char *name = strsep(&rest, "/");

		if (!*name || text_equal(name, "."))
			continue;
		if (!entry_is_folder(spot->entry))
			return -ENOTDIR;
		if (text_equal(name, ".."))
			return climb(pass, spot, rest ?: "");

		spot->folder = spot->entry;
		spot->folder_length = strlen(spot->path);
		const int r = MIN(path_push(spot->path, name), 0)
				      ?: sketch_child(sketch, spot->folder, name, &spot->entry);
		if (r < 0 || !spot->entry)
			return r ?: end_at_gap(pass, spot, rest ?: "");
		if (S_ISLNK(spot->entry->mode) && (rest || pass->follows_last))
			return follow_link(sketch, pass, spot, rest ?: "");
	}
	return 0;
}

int sketch_find(struct sketch *sketch, const char *path, bool follow, struct spot *ret_spot)
{
	struct pass pass = { .own_length = strlen(path), .follows_last = follow };
	int r = 1;

	/* A link takes one pass, and each ".." in it another. */
	text_copy(pass.pending, sizeof(pass.pending), path);
	for (int passes = 0; r == 1 && passes < MAX_LINKS * MAX_LINKS; passes++)
		r = go_along(sketch, &pass, ret_spot);
	return r == 1 ? -ELOOP : r;
}

int sketch_put(struct sketch *sketch, const struct spot *spot, struct entry *entry)
{
	const char *rest = spot->path + spot->folder_length;
	struct entry *folder = spot->folder;
	char name[NAME_MAX + 1];

	while (path_next(&rest, name) && *rest) {
		struct entry *made;

		const int r = sketch_new(sketch, S_IFDIR, &made) ?: sketch_name(folder, name, made);
		if (r != 0)
			return r;
		folder = made;
	}
	return sketch_name(folder, name, entry);
}
