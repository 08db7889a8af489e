/* The in-memory tree on which a batch is simulated, and path lookup in it. */
#include "mcp/tools/files/batch/model.h"

#include <fcntl.h>

#include "mcp/tools/copy.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

struct model_name {
	struct path_key key;
	struct model_entry *entry; /* NULL where nothing is, whatever the view shows */
};

static int add_entry(struct batch_model *model, const char *real_path,
		     struct model_entry **ret_entry)
{
	if (model->entry_count == MODEL_MAX_ENTRIES)
		return -E2BIG;

	struct model_entry *entry = calloc(1, sizeof(*entry) + strlen(real_path ?: "") + 1);
	if (!entry)
		return -ENOMEM;

	entry->real_path = real_path ? strcpy(entry->own_path, real_path) : NULL;
	entry->next = model->entries;
	model->entry_count++;
	*ret_entry = model->entries = entry;
	return 0;
}

int model_new(struct batch_model *model, mode_t type, struct model_entry **ret_entry)
{
	const int r = add_entry(model, NULL, ret_entry);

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

static int read_entry(struct batch_model *model, const char *path, struct model_entry **ret_entry)
{
	struct stat status;

	int r = file_stat_beneath(model->call->root_fd, path, &status);
	if (r != 0)
		return r;
	r = add_entry(model, path, ret_entry);
	if (r != 0)
		return r;

	struct model_entry *entry = *ret_entry;
	entry->mode = status.st_mode;
	entry->size = S_ISDIR(status.st_mode) ? 0 : status.st_size;
	entry->data_bytes = S_ISREG(status.st_mode) ? data_bytes(&status) : 0;
	entry->is_locked = is_locked(&status);
	entry->is_original = true;
	return 0;
}

int model_start(struct batch_model *model, struct call *call)
{
	model->call = call;
	return read_entry(model, "", &model->root);
}

void model_release(struct batch_model *model)
{
	for (struct model_entry *entry = model->entries, *next; entry; entry = next) {
		next = entry->next;
		path_map_clear(&entry->names);
		free(entry);
	}
}

/* Gives ENTRY a name in FOLDER. With NULL, the name is free from now on. */
static int model_name(struct model_entry *folder, const char *name, struct model_entry *entry)
{
	struct model_name *record = path_map_put(&folder->names, name, sizeof(*record));
	if (!record)
		return -ENOMEM;

	record->entry = entry;
	return 0;
}

int model_child(struct batch_model *model, struct model_entry *folder, const char *name,
		struct model_entry **ret_entry)
{
	const struct model_name *known = path_map_get(&folder->names, name);
	char path[PATH_MAX];

	*ret_entry = known ? known->entry : NULL;
	if (strlen(name) > NAME_MAX)
		return -ENAMETOOLONG;
	if (known || folder->is_listed)
		return 0;

	int r = path_join(path, folder->real_path, name);
	if (r == 0)
		r = read_entry(model, path, ret_entry);
	return r < 0 && r != -ENOENT ? r : model_name(folder, name, *ret_entry);
}

static int list_folder(struct batch_model *model, struct model_entry *folder)
{
	auto_listing struct listing listing = { 0 };
	struct model_entry *entry;

	int r = folder->is_listed ? 0
				  : listing_read(model->call->root_fd, folder->real_path, &listing);
	for (int i = 0; r == 0 && i < listing.count; i++)
		r = model_child(model, folder, listing.entries[i]->d_name, &entry);
	folder->is_listed = r == 0;
	return r;
}

struct visits {
	const struct call *call;
	int (*visit)(const char *name, struct model_entry *entry, void *context);
	void *context;
	int result;
};

static void visit_name(void *record, void *context)
{
	const struct model_name *name = record;
	struct visits *visits = context;

	if (visits->result == 0 && name->entry)
		visits->result =
			visits->call->cancelled
				? -ECANCELED
				: visits->visit(name->key.path, name->entry, visits->context);
}

int model_each(struct batch_model *model, struct model_entry *folder,
	       int (*visit)(const char *name, struct model_entry *entry, void *context),
	       void *context)
{
	struct visits visits = { model->call, visit, context, list_folder(model, folder) };

	path_map_each(&folder->names, visit_name, &visits);
	return visits.result;
}

/* One pass along a path, up to the first link that is to be followed. */
struct lookup_pass {
	char pending[PATH_MAX];
	size_t own_length; /* of its end, which no link has put there */
	bool follows_last;
};

/* Makes the link's text, from its folder, and then REST the path that is pending. Returns 1. */
static int follow_link(const struct batch_model *model, struct lookup_pass *pass,
		       const struct model_lookup *link, const char *rest)
{
	char text[PATH_MAX];
	char next[PATH_MAX];

	auto_close const int fd = file_open_beneath(model->call->root_fd, link->entry->real_path,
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
static int climb(struct lookup_pass *pass, struct model_lookup *lookup, const char *rest)
{
	if (!*lookup->path)
		return -EXDEV;

	path_pop(lookup->path);
	if (path_push(lookup->path, rest) < 0)
		return -ENAMETOOLONG;
	strcpy(pass->pending, lookup->path);
	return 1;
}

/* What is missing can be made, unless a link on the way stands for it. */
static int end_at_gap(const struct lookup_pass *pass, struct model_lookup *lookup, const char *rest)
{
	const bool is_from_link = strlen(rest) >= pass->own_length;

	if (*rest && is_from_link)
		return -ENOENT;
	for (const char *name = rest; *name; name += *name == '/') {
		if (strcspn(name, "/") > NAME_MAX)
			return -ENAMETOOLONG;
		name = strchrnul(name, '/');
	}
	return MIN(path_push(lookup->path, rest), 0);
}

/* Follows the pending path. Returns 1 if a link or ".." has changed it, so that it starts over. */
static int run_pass(struct batch_model *model, struct lookup_pass *pass,
		    struct model_lookup *lookup)
{
	char names[PATH_MAX];

	*lookup->path = '\0';
	lookup->entry = model->root;
	lookup->folder = NULL;
	lookup->folder_length = 0;

	for (char *rest = strcpy(names, pass->pending); rest;) {
		const char *name = strsep(&rest, "/");

		if (!*name || text_equal(name, "."))
			continue;
		if (!entry_is_folder(lookup->entry))
			return -ENOTDIR;
		if (text_equal(name, ".."))
			return climb(pass, lookup, rest ?: "");

		lookup->folder = lookup->entry;
		lookup->folder_length = strlen(lookup->path);
		if (path_push(lookup->path, name) < 0)
			return -ENAMETOOLONG;

		const int r = model_child(model, lookup->folder, name, &lookup->entry);
		if (r < 0)
			return r;
		if (!lookup->entry)
			return end_at_gap(pass, lookup, rest ?: "");
		if (S_ISLNK(lookup->entry->mode) && (rest || pass->follows_last))
			return follow_link(model, pass, lookup, rest ?: "");
	}
	return 0;
}

int model_find(struct batch_model *model, const char *path, bool follow,
	       struct model_lookup *ret_lookup)
{
	struct lookup_pass pass = { .own_length = strlen(path), .follows_last = follow };
	int r = 1;

	/* A link takes one pass, and each ".." in it another. */
	text_copy(pass.pending, sizeof(pass.pending), path);
	for (int passes = 0; r == 1 && passes < PATH_MAX_LINKS * PATH_MAX_LINKS; passes++)
		r = run_pass(model, &pass, ret_lookup);
	return r == 1 ? -ELOOP : r;
}

int model_put(struct batch_model *model, const struct model_lookup *lookup,
	      struct model_entry *entry)
{
	const char *rest = lookup->path + lookup->folder_length;
	struct model_entry *folder = lookup->folder;
	char name[NAME_MAX + 1];

	while (path_next(&rest, name) && *rest) {
		struct model_entry *made;

		int r = model_new(model, S_IFDIR, &made);
		if (r != 0)
			return r;
		r = model_name(folder, name, made);
		if (r != 0)
			return r;
		folder = made;
	}
	return model_name(folder, name, entry);
}
