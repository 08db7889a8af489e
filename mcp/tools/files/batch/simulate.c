/* Checks each operation of a batch against the policy and a model of the workspace. */
#include "mcp/tools/files/batch/simulate.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "control/client.h"
#include "mcp/tools/files/edit/edits.h"
#include "mcp/tools/workspace.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* The batch_check functions fail the call with whatever would stop a change. */

struct edited {
	struct edited *next;
	char *text;
};

struct simulation {
	struct call *call;
	struct batch_model model;
	struct losses *losses;
	struct edited *edited; /* the contents that edits have made */
	struct batch_operation *operation;
};

static int simulation_find(struct simulation *simulation, const char *path, bool follow,
			   struct model_lookup *ret_lookup)
{
	const int r = model_find(&simulation->model, path, follow, ret_lookup);

	return r < 0 ? call_fail_errno(simulation->call, r, path) : 0;
}

static int ask_guard(struct call *call, struct planned_change change)
{
	struct denial denial;
	const int r = control_check_planned(call->control, &change, &denial);

	return r > 0 ? call_deny(call, &denial, change.path) : r;
}

static int batch_check_reading(struct call *call, const struct model_entry *entry)
{
	struct denial denial;

	/* The answer for a link would be about its target. */
	if (!entry->real_path || entry->text || S_ISLNK(entry->mode))
		return 0;

	const int r = control_check(call->control, entry->real_path, false, &denial);
	if (r <= 0)
		return r;

	/* The person is asked when it is opened. */
	return text_after(denial.rule, "askPaths") ? 0 : call_deny(call, &denial, entry->real_path);
}

/* Checks that an entry of the type and size of LIKE may be made at PATH, or replace one there. */
static int batch_check_creation(struct call *call, const char *path, const struct model_entry *like)
{
	return ask_guard(call, (struct planned_change){ PLANNED_CREATE, path, NULL,
							like->mode & S_IFMT, like->size });
}

/* Policy is asked about the place where it still is, which a move may not make weaker. */
static int batch_check_deletion(struct call *call, const struct model_entry *entry)
{
	return entry->is_original
		       ? ask_guard(call, (struct planned_change){ .change = PLANNED_DELETE,
								  .path = entry->real_path })
		       : 0;
}

static int batch_check_move(struct call *call, const struct model_entry *entry, const char *to)
{
	if (!entry->is_original || text_equal(entry->real_path, to))
		return batch_check_creation(call, to, entry);
	return ask_guard(call, (struct planned_change){ PLANNED_MOVE, entry->real_path, to,
							entry->mode & S_IFMT, 0 });
}

/* Checks that names may change in the folder above LOOKUP, which is made if it is missing. */
static int batch_check_parents(struct call *call, const struct model_lookup *lookup)
{
	const char *slash = lookup->path + lookup->folder_length;
	char folder[PATH_MAX];
	int r = 0;

	if (!lookup->folder)
		return call_fail(call, "INVALID_OPERATION", "name something inside it",
				 "the workspace itself cannot be moved, replaced or deleted");
	if (lookup->folder->is_locked)
		return call_fail_errno(call, -EACCES, lookup->path);

	while (r == 0 && (slash = strchr(slash + 1, '/'))) {
		text_copy(folder, (size_t)(slash - lookup->path) + 1, lookup->path);
		r = batch_check_creation(call, folder, &(struct model_entry){ .mode = S_IFDIR });
	}
	return r;
}

/* Copy, move and delete, which may apply to a whole tree. */

/* A descent into a source, beside what is in its place at a destination. */
struct descent {
	struct simulation *simulation;
	int (*visit)(struct descent *descent, struct model_entry *entry);
	struct model_entry *folder; /* that holds the current entry */
	struct model_entry *target; /* what the current entry meets at the destination, or NULL */
	char path[PATH_MAX];	    /* of the destination, or else of the entry */
};

/* NOLINTBEGIN(misc-no-recursion): PATH_MAX bounds the depth */
static int step_down(const char *name, struct model_entry *entry, void *context)
{
	struct descent *descent = context;
	struct model_entry *const above = descent->target;

	const int length = path_push(descent->path, name);
	if (length < 0)
		return length;

	int r = above ? model_child(&descent->simulation->model, above, name, &descent->target) : 0;
	if (r == 0)
		r = descent->visit(descent, entry);
	if (r == 0)
		descent->path[length] = '\0';
	descent->target = above;
	return r;
}

static int descend(struct descent *descent, struct model_entry *entry)
{
	struct model_entry *const above = descent->folder;

	descent->folder = entry;
	const int r = entry_is_folder(entry)
			      ? model_each(&descent->simulation->model, entry, step_down, descent)
			      : 0;
	descent->folder = above;
	return r;
}

static int check_deletion(struct descent *descent, struct model_entry *entry)
{
	if (descent->folder && descent->folder->is_locked)
		return -EACCES;
	const int r = batch_check_deletion(descent->simulation->call, entry);
	if (r < 0)
		return r;
	return descend(descent, entry);
}

static void note_loss(struct simulation *simulation, enum loss_kind kind,
		      const struct model_entry *entry)
{
	if (entry->is_original)
		losses_add(simulation->losses, kind, entry->real_path, entry->size);
}

static int count_deletion(struct descent *descent, struct model_entry *entry)
{
	descent->simulation->operation->entries++;
	note_loss(descent->simulation, LOSS_DELETE, entry);
	return descend(descent, entry);
}

static int refuse_kinds(struct call *call, const char *path)
{
	return call_fail(call, "FILE_EXISTS",
			 "give the full new path, or delete what is there in an earlier operation",
			 "%s exists, and only one of it and the source is a directory",
			 path_or_dot(path));
}

static int check_copy(struct descent *descent, struct model_entry *entry)
{
	const struct batch_operation *operation = descent->simulation->operation;
	struct call *call = descent->simulation->call;

	if (!S_ISREG(entry->mode) && !S_ISDIR(entry->mode) && !S_ISLNK(entry->mode))
		return call_fail_errno(call, -ENXIO, entry->real_path ?: operation->path);
	if (descent->target && entry_is_folder(descent->target) != entry_is_folder(entry))
		return refuse_kinds(call, descent->path);

	int r = batch_check_reading(call, entry);
	if (r == 0 && !entry_is_folder(descent->target))
		r = batch_check_creation(call, descent->path, entry);
	if (r < 0)
		return r;
	return descend(descent, entry);
}

static int make_copy(struct descent *descent, struct model_entry *entry)
{
	struct simulation *simulation = descent->simulation;
	struct model_entry *copy;
	struct model_lookup lookup;

	simulation->operation->entries++;
	simulation->operation->bytes += entry->data_bytes;
	if (entry_is_folder(descent->target))
		return descend(descent, entry);

	if (descent->target) {
		simulation->operation->overwrites++;
		note_loss(simulation, LOSS_OVERWRITE, descent->target);
	}
	int r = model_new(&simulation->model, entry->mode, &copy);
	if (r == 0)
		r = model_find(&simulation->model, descent->path, false, &lookup);
	if (r == 0)
		r = model_put(&simulation->model, &lookup, copy);
	if (r != 0)
		return r;

	copy->size = entry->size;
	copy->data_bytes = entry->data_bytes;
	copy->real_path = entry->real_path;
	copy->text = entry->text;
	copy->is_locked = S_ISREG(entry->mode) && (descent->target ?: entry)->is_locked;
	return descend(descent, entry);
}
/* NOLINTEND(misc-no-recursion) */

static int visit_tree(struct simulation *simulation,
		      int (*visit)(struct descent *descent, struct model_entry *entry),
		      struct model_entry *entry, const char *path, struct model_entry *target)
{
	struct descent descent = { simulation, visit, NULL, target, "" };

	text_copy(descent.path, sizeof(descent.path), path);
	const int r = visit(&descent, entry);
	return r < 0 && !*simulation->call->failure.code
		       ? call_fail_errno(simulation->call, r, descent.path)
		       : r;
}

static int find_source(struct simulation *simulation, bool follow, struct model_lookup *ret_lookup)
{
	const int r = simulation_find(simulation, simulation->operation->path, follow, ret_lookup);
	if (r < 0)
		return r;
	return ret_lookup->entry ? 0 : -ENOENT;
}

static int find_ends(struct simulation *simulation, bool follow, struct model_lookup *from,
		     struct model_lookup *to)
{
	int r = find_source(simulation, follow, from);
	if (r == 0)
		r = simulation_find(simulation, simulation->operation->destination, false, to);
	if (r == 0 && path_below(to->path, from->path))
		return call_fail(simulation->call, "INVALID_OPERATION",
				 "choose a destination outside the source",
				 "%s: the destination is the source, or lies inside it",
				 path_or_dot(to->path));
	return r;
}

static int simulate_delete(struct simulation *simulation)
{
	struct model_lookup lookup;

	int r = find_source(simulation, false, &lookup);
	if (r < 0)
		return r;
	r = batch_check_parents(simulation->call, &lookup);
	if (r < 0)
		return r;
	r = visit_tree(simulation, check_deletion, lookup.entry, lookup.path, NULL);
	if (r < 0)
		return r;
	r = visit_tree(simulation, count_deletion, lookup.entry, lookup.path, NULL);
	if (r < 0)
		return r;
	return model_put(&simulation->model, &lookup, NULL);
}

/* A copy of a/b into a would put a/b/b at a/b, and so change its source on the way. */
static int check_overlap(struct simulation *simulation, const struct model_lookup *from,
			 const struct model_lookup *to)
{
	const char *below = path_below(from->path, to->path);
	char inner[PATH_MAX];
	struct model_lookup lookup;

	if (!below || path_join(inner, from->path, below) < 0 ||
	    model_find(&simulation->model, inner, false, &lookup) < 0 || !lookup.entry)
		return 0;
	return call_fail(simulation->call, "INVALID_OPERATION",
			 "choose a destination outside the source",
			 "%s would be copied onto the source itself", inner);
}

static int simulate_copy(struct simulation *simulation)
{
	struct model_lookup from;
	struct model_lookup to;

	int r = find_ends(simulation, true, &from, &to);
	if (r == 0)
		r = check_overlap(simulation, &from, &to);
	if (r == 0 && !entry_is_folder(to.entry))
		r = batch_check_parents(simulation->call, &to);
	if (r < 0)
		return r;
	r = visit_tree(simulation, check_copy, from.entry, to.path, to.entry);
	if (r < 0)
		return r;
	return visit_tree(simulation, make_copy, from.entry, to.path, to.entry);
}

static int refuse_any(UNUSED const char *name, UNUSED struct model_entry *entry,
		      UNUSED void *context)
{
	return -ENOTEMPTY;
}

static int check_replaceable(struct simulation *simulation, const struct model_entry *entry,
			     const struct model_lookup *to)
{
	if (entry_is_folder(entry) != entry_is_folder(to->entry))
		return refuse_kinds(simulation->call, to->path);

	const int r = entry_is_folder(entry)
			      ? model_each(&simulation->model, to->entry, refuse_any, NULL)
			      : 0;
	if (r == -ENOTEMPTY)
		return call_fail(simulation->call, "FILE_EXISTS",
				 "delete it in an earlier operation, or copy to merge the two",
				 "%s is a directory that is not empty", to->path);
	return r;
}

static int simulate_move(struct simulation *simulation)
{
	struct call *call = simulation->call;
	struct model_lookup from;
	struct model_lookup to;

	int r = find_ends(simulation, false, &from, &to);
	if (r == 0)
		r = batch_check_parents(call, &from);
	if (r == 0)
		r = batch_check_parents(call, &to);
	if (r == 0 && to.entry)
		r = check_replaceable(simulation, from.entry, &to);
	if (r != 0)
		return r;
	r = batch_check_move(call, from.entry, to.path);
	if (r != 0)
		return r;

	if (to.entry) {
		simulation->operation->overwrites = 1;
		note_loss(simulation, LOSS_OVERWRITE, to.entry);
	}
	r = model_put(&simulation->model, &from, NULL);
	if (r < 0)
		return r;
	return model_put(&simulation->model, &to, from.entry);
}

static void simulation_release(struct simulation *simulation)
{
	model_release(&simulation->model);
	for (struct edited *edited = simulation->edited, *next; edited; edited = next) {
		next = edited->next;
		free(edited->text);
		free(edited);
	}
}

static int check_writable(struct call *call, const struct model_lookup *lookup, int64_t size)
{
	const struct model_entry *entry = lookup->entry;

	if (entry && !S_ISREG(entry->mode))
		return call_fail_errno(call, S_ISDIR(entry->mode) ? -EISDIR : -ENXIO, lookup->path);

	int r = batch_check_parents(call, lookup);
	if (r == 0)
		r = batch_check_creation(call, lookup->path,
					 &(struct model_entry){ .mode = S_IFREG, .size = size });
	return r == 0 && entry && entry->is_locked ? call_fail_errno(call, -EACCES, lookup->path)
						   : r;
}

static int put_text(struct simulation *simulation, struct model_lookup *lookup, const char *text,
		    size_t length)
{
	if (lookup->entry) {
		simulation->operation->overwrites = simulation->operation->type == OPERATION_WRITE;
	} else {
		int r = model_new(&simulation->model, S_IFREG, &lookup->entry);
		if (r == 0)
			r = model_put(&simulation->model, lookup, lookup->entry);
		if (r != 0)
			return r;
	}

	lookup->entry->text = text;
	lookup->entry->size = lookup->entry->data_bytes = simulation->operation->bytes =
		(int64_t)length;
	return 0;
}

static int simulate_write(struct simulation *simulation)
{
	const struct batch_operation *operation = simulation->operation;
	struct model_lookup lookup;

	int r = simulation_find(simulation, operation->path, true, &lookup);
	if (r < 0)
		return r;
	r = check_writable(simulation->call, &lookup, (int64_t)operation->length);
	if (r < 0)
		return r;
	return put_text(simulation, &lookup, operation->content, operation->length);
}

static int open_content(struct call *call, const struct model_entry *entry)
{
	struct stat status;

	if (!entry->text)
		return workspace_open_file(call, entry->real_path, &status);

	auto_close int fd = checked(memfd_create("batch", MFD_CLOEXEC));
	if (fd < 0)
		return fd;

	const int r = file_write_all(fd, entry->text, (size_t)entry->size);
	if (r < 0)
		return r;
	if (lseek(fd, 0, SEEK_SET) < 0)
		return last_error();
	return take_fd(&fd);
}

static int simulate_edit(struct simulation *simulation)
{
	const struct batch_operation *operation = simulation->operation;
	struct call *call = simulation->call;
	auto_document struct edit_document document = { 0 };
	struct model_lookup lookup;

	int r = simulation_find(simulation, operation->path, true, &lookup);
	if (r < 0)
		return r;
	if (!lookup.entry)
		return -ENOENT;

	r = check_writable(call, &lookup, 0);
	if (r < 0)
		return r;

	auto_close const int fd = open_content(call, lookup.entry);
	if (fd < 0)
		return fd;

	r = edits_load(call, lookup.path, fd, NULL, &document);
	if (r < 0)
		return r;
	r = edits_apply(call, json_member(operation->given, "edits"), &document);
	if (r < 0)
		return r;
	r = check_writable(call, &lookup, (int64_t)document.raw.length);
	if (r < 0)
		return r;

	struct edited *edited = malloc(sizeof(*edited));
	if (!edited)
		return -ENOMEM;
	*edited = (struct edited){ simulation->edited, take_ptr(&document.raw.bytes) };
	simulation->edited = edited;
	return put_text(simulation, &lookup, edited->text, document.raw.length);
}

static int simulate_mkdir(struct simulation *simulation)
{
	const char *path = simulation->operation->path;
	struct call *call = simulation->call;
	struct model_entry *folder;
	struct model_lookup lookup;

	int r = simulation_find(simulation, path, true, &lookup);
	if (r < 0 || entry_is_folder(lookup.entry))
		return r;

	/* The name is also taken by a link that leads nowhere. */
	r = simulation_find(simulation, path, false, &lookup);
	if (r == 0 && lookup.entry)
		r = workspace_fail_creation(call, -EEXIST, path);
	if (r == 0)
		r = batch_check_parents(call, &lookup);
	if (r == 0)
		r = model_new(&simulation->model, S_IFDIR, &folder);
	if (r != 0)
		return r;
	r = batch_check_creation(call, lookup.path, folder);
	if (r < 0)
		return r;
	return model_put(&simulation->model, &lookup, folder);
}

static int refuse_size(struct call *call, int64_t bytes)
{
	const struct config *config = call->config;
	struct denial denial = {
		.code = "BATCH_SIZE_EXCEEDED",
		.rule = "maxBatchSize",
		.remedy = "send the operations in several batches, or raise maxBatchSize",
	};

	text_copy(denial.source, sizeof(denial.source), config->sources[SETTING_MAX_BATCH_SIZE]);
	snprintf(denial.reason, sizeof(denial.reason),
		 "the batch would copy and write %" PRId64
		 " bytes or more, and maxBatchSize is %" PRId64,
		 bytes, config->max_batch_bytes);
	return call_deny(call, &denial, NULL);
}

int batch_simulate(struct call *call, const struct batch_operations *operations,
		   struct losses *losses)
{
	static int (*const parts[OPERATION_TYPES])(struct simulation * simulation) = {
		[OPERATION_COPY] = simulate_copy,     [OPERATION_MOVE] = simulate_move,
		[OPERATION_DELETE] = simulate_delete, [OPERATION_WRITE] = simulate_write,
		[OPERATION_EDIT] = simulate_edit,     [OPERATION_MKDIR] = simulate_mkdir,
	};
	scoped(simulation_release) struct simulation simulation = { .call = call,
								    .losses = losses };
	int64_t bytes = 0;

	int r = model_start(&simulation.model, call);
	if (r < 0)
		return r;

	for (size_t i = 0; i < operations->count; i++) {
		struct batch_operation *operation = simulation.operation = &operations->items[i];

		r = parts[operation->type](&simulation);
		if (call->cancelled || r == -ENOMEM)
			return call->cancelled ? -ECANCELED : r;
		if (r == -E2BIG)
			return call_fail(call, "BATCH_SIZE_EXCEEDED",
					 "split the work by subdirectory",
					 "the batch is about more than %d files and directories",
					 MODEL_MAX_ENTRIES);
		if (r < 0)
			operation_take_failure(operation, call, r);
		else if ((bytes += operation->bytes) > call->config->max_batch_bytes)
			return refuse_size(call, bytes);
	}
	return 0;
}
