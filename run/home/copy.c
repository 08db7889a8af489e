#include "run/home/copy.h"

#include <fcntl.h>

#include "jail/tree/kept.h"
#include "shared/base/clock.h"
#include "shared/fs/path.h"
#include "shared/json/json.h"
#include "shared/text/text.h"

int copy_locate(const struct layout *layout, const char *originals, const char *place,
		struct copy *ret_copy)
{
	const struct mount *holder = layout_holder(layout, place);

	if (!holder || holder->kind != MOUNT_KEPT)
		return -EPERM;
	ret_copy->kept = holder->source;
	ret_copy->originals = originals;
	text_copy(ret_copy->path, PATH_MAX, path_below(place, holder->key.path));
	text_copy(ret_copy->original, PATH_MAX, kept_name_for(place).text);
	return 0;
}

int copy_locate_child(const struct copy *folder, const char *name, struct copy *ret_copy)
{
	ret_copy->kept = folder->kept;
	ret_copy->originals = folder->originals;
	if (path_join(ret_copy->path, folder->path, name) < 0)
		return -ENAMETOOLONG;
	return path_join(ret_copy->original, folder->original, name);
}

static bool is_readable(const struct stat *status)
{
	return S_ISLNK(status->st_mode) ||
	       (S_ISREG(status->st_mode) && (status->st_mode & S_IRUSR));
}

/* An original's time of modification is the time of the last change to its source. */
bool copy_is_current(const struct copy *copy, const struct stat *source)
{
	struct stat status;

	return kept_stat(copy->originals, copy->original, &status) == 0 &&
	       timespec_to_ns(status.st_mtim) == timespec_to_ns(source->st_ctim) &&
	       kept_stat(copy->kept, copy->path, &status) == 0 && is_readable(&status);
}

static bool has_content(const char *root, const char *path, const char *bytes, size_t length)
{
	auto_free char *present = NULL;

	return kept_read(root, path, length, &present) == (ssize_t)length &&
	       memcmp(present, bytes, length) == 0;
}

/* An empty file, or an empty object, may be a mountpoint that an earlier jail left. */
static bool has_jails_changes(const struct copy *copy)
{
	auto_free char *bytes = NULL;
	const ssize_t length = kept_read(copy->kept, copy->path, COPY_MAX_BYTES, &bytes);

	return length > 0 && !text_equal(bytes, "{}\n") &&
	       !has_content(copy->originals, copy->original, bytes, (size_t)length);
}

/* Emptying a copy, or putting a link in its place, takes the person's hooks away as well. */
static bool differs_from_original(const struct copy *copy)
{
	auto_free char *bytes = NULL;
	const ssize_t length = kept_read(copy->originals, copy->original, COPY_MAX_BYTES, &bytes);

	return length >= 0 && !has_content(copy->kept, copy->path, bytes, (size_t)length);
}

int copy_update(const struct copy *copy, const char *bytes, size_t length,
		const struct stat *source)
{
	const struct file_content content = { .bytes = bytes,
					      .length = length,
					      .mode = (source->st_mode & ACCESSPERMS) | S_IRUSR,
					      .modified = &source->st_ctim };

	if (copy_is_current(copy, source) &&
	    has_content(copy->originals, copy->original, bytes, length))
		return 0;
	if (!has_content(copy->kept, copy->path, bytes, length) && has_jails_changes(copy))
		kept_back_up(copy->kept, copy->path);

	const int r = kept_write(copy->kept, copy->path, &content);

	return r < 0 ? r : kept_write(copy->originals, copy->original, &content);
}

int copy_update_link(const struct copy *copy, const char *target)
{
	struct stat status;

	if (kept_stat(copy->originals, copy->original, &status) == 0 && !S_ISLNK(status.st_mode))
		copy_forget(copy);

	const int r = kept_make_link(copy->kept, copy->path, target);

	return r < 0 ? r : kept_make_link(copy->originals, copy->original, target);
}

int copy_list_originals(const struct copy *folder, struct listing *ret_listing)
{
	auto_close const int fd = checked(open(folder->originals, O_PATH | O_CLOEXEC));

	return fd < 0 ? fd : listing_read(fd, folder->original, ret_listing);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as what was copied */
void copy_forget(const struct copy *copy)
{
	auto_listing struct listing listing = { 0 };
	struct stat status;
	struct copy child;

	if (kept_stat(copy->originals, copy->original, &status) < 0)
		return;

	copy_list_originals(copy, &listing);
	for (int i = 0; i < listing.count; i++) {
		if (copy_locate_child(copy, listing.entries[i]->d_name, &child) == 0)
			copy_forget(&child);
	}
	if (has_jails_changes(copy))
		kept_back_up(copy->kept, copy->path);
	kept_remove(copy->kept, copy->path);
	kept_remove(copy->originals, copy->original);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as what was copied */
void copy_each_changed(const struct copy *copy, const char *place, int64_t since_ns,
		       void (*visit)(const char *place, void *context), void *context)
{
	auto_listing struct listing listing = { 0 };
	struct stat original;
	struct stat status;
	struct copy child;
	char path[PATH_MAX];

	if (kept_stat(copy->originals, copy->original, &original) < 0 ||
	    kept_stat(copy->kept, copy->path, &status) < 0)
		return;
	if (S_ISREG(original.st_mode) && timespec_to_ns(status.st_ctim) >= since_ns &&
	    timespec_to_ns(status.st_mtim) != timespec_to_ns(original.st_mtim) &&
	    is_readable(&status) && differs_from_original(copy))
		visit(place, context);

	if (S_ISDIR(original.st_mode))
		copy_list_originals(copy, &listing);
	for (int i = 0; i < listing.count; i++) {
		const char *name = listing.entries[i]->d_name;

		if (copy_locate_child(copy, name, &child) == 0 && path_join(path, place, name) == 0)
			copy_each_changed(&child, path, since_ns, visit, context);
	}
}

#define MAX_LOGIN_BYTES MIB

struct merge_side {
	char *text; /* NULL if the file is missing */
	ssize_t length;
	cJSON *object; /* NULL if it holds none */
};

struct merge_sides {
	struct merge_side original;
	struct merge_side persons;
	struct merge_side jails;
};

static void side_release(struct merge_side *side)
{
	free(side->text);
	cJSON_Delete(side->object);
}

static void sides_release(struct merge_sides *sides)
{
	side_release(&sides->original);
	side_release(&sides->persons);
	side_release(&sides->jails);
}

static void parse(struct merge_side *side)
{
	struct error ignored;

	if (side->length >= 0 &&
	    json_parse(side->text, (size_t)side->length, &side->object, &ignored) == 0 &&
	    !cJSON_IsObject(side->object))
		cJSON_Delete(take_ptr(&side->object));
}

/* The original first: another run writes it last, so the others are then at least as new. */
static void read_sides(const struct copy *copy, const char *real_path, size_t max_bytes,
		       struct merge_sides *ret)
{
	ret->original.length =
		kept_read(copy->originals, copy->original, max_bytes, &ret->original.text);
	ret->persons.length = file_read_path(real_path, max_bytes, &ret->persons.text);
	ret->jails.length = kept_read(copy->kept, copy->path, max_bytes, &ret->jails.text);
	parse(&ret->original);
	parse(&ret->persons);
	parse(&ret->jails);
}

static bool are_same(const struct merge_side *a, const struct merge_side *b)
{
	return a->length >= 0 && a->length == b->length &&
	       memcmp(a->text, b->text, (size_t)a->length) == 0;
}

static int write_kept(const char *root, const char *path, const char *text, size_t length)
{
	return kept_write(root, path,
			  &(struct file_content){ .bytes = text, .length = length, .mode = 0600 });
}

static bool is_renewal(const cJSON *persons, const cJSON *jails)
{
	if (!jails || cJSON_IsNull(jails) || cJSON_IsObject(jails) || cJSON_IsObject(persons))
		return false;
	if (cJSON_IsString(jails) && !*jails->valuestring)
		return false; /* a logout stays in the jail */
	return (cJSON_IsNull(persons) || persons->type == jails->type) &&
	       !cJSON_Compare(persons, jails, true);
}

/* Puts the jail's new values into PERSONS, where that is as in ORIGINAL. Returns how many. */
/* NOLINTNEXTLINE(misc-no-recursion): JSON_MAX_DEPTH bounds it */
static int take_renewals(cJSON *persons, const cJSON *original, const cJSON *jails)
{
	int count = 0;

	for (cJSON *member = persons->child, *next; member; member = next) {
		const cJSON *before = json_member(original, member->string);
		const cJSON *renewed = json_member(jails, member->string);

		next = member->next;
		if (cJSON_IsObject(member))
			count += take_renewals(member, before, renewed);
		else if (cJSON_Compare(member, before, true) && is_renewal(member, renewed))
			count += cJSON_ReplaceItemViaPointer(persons, member,
							     cJSON_Duplicate(renewed, true));
	}
	return count;
}

static int write_persons(const char *real_path, const struct merge_side *side)
{
	const struct file_content content = { .bytes = side->text,
					      .length = (size_t)side->length,
					      .mode = 0600,
					      .is_durable = true };
	char folder[PATH_MAX];

	text_copy(folder, sizeof(folder), real_path);
	path_pop(folder);

	auto_close const int fd = checked(open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC));

	return fd < 0 ? fd : file_replace(fd, path_name(real_path), &content);
}

static bool is_one_token(const struct merge_side *side)
{
	const char *text = side->text ?: "";
	const char *end = text + strspn(text, TEXT_ALPHANUMERIC "._~+/-");

	return end > text && end + strspn(end, "= \r\n") == text + side->length;
}

/* The person's version with what the jail has renewed; NULL if that is nothing. */
static char *renewed_text(struct merge_sides *sides)
{
	const struct merge_side *persons = &sides->persons;
	const struct merge_side *jails = &sides->jails;

	if (is_one_token(persons) && is_one_token(jails))
		return are_same(persons, &sides->original) && !are_same(persons, jails)
			       ? strdup(jails->text)
			       : NULL;
	if (!persons->object || !jails->object ||
	    take_renewals(persons->object, sides->original.object, jails->object) == 0)
		return NULL;
	/* Not the jail's own bytes, in which another parser could find what ours did not. */
	return cJSON_Print(persons->object);
}

/* Returns 1 if the person's version has been renewed, on the disk too. */
static int send_renewals(struct merge_sides *sides, const char *real_path)
{
	struct merge_side *persons = &sides->persons;
	char *text = renewed_text(sides);

	if (!text)
		return 0;
	free(persons->text);
	persons->text = text;
	persons->length = (ssize_t)strlen(text);

	const int r = write_persons(real_path, persons);

	return r < 0 ? r : 1;
}

int merge_login(const struct copy *copy, const char *real_path)
{
	scoped(sides_release) struct merge_sides sides = { 0 };
	const struct merge_side *persons = &sides.persons;

	read_sides(copy, real_path, MAX_LOGIN_BYTES, &sides);
	if (persons->length == -ENOENT && sides.original.text) {
		kept_remove(copy->kept, copy->path);
		kept_remove(copy->originals, copy->original);
	}
	if (persons->length < 0)
		return persons->length == -ENOENT ? 0 : (int)persons->length;
	if (sides.original.object && !persons->object)
		return 0; /* it is being written */

	const bool is_stale = !are_same(persons, &sides.original) || !sides.jails.text;

	int r = send_renewals(&sides, real_path);
	if (r < 0 || (r == 0 && !is_stale))
		return r;
	if (is_stale)
		r = write_kept(copy->kept, copy->path, persons->text, (size_t)persons->length);
	if (r < 0)
		return r;
	return write_kept(copy->originals, copy->original, persons->text, (size_t)persons->length);
}

/* Makes in JAILS the changes that lead from ORIGINAL to PERSONS. */
/* NOLINTNEXTLINE(misc-no-recursion): JSON_MAX_DEPTH bounds it */
static int take_changes(cJSON *jails, const cJSON *original, const cJSON *persons)
{
	const cJSON *member;

	cJSON_ArrayForEach(member, original) {
		if (member->string && !json_member(persons, member->string))
			cJSON_DeleteItemFromObjectCaseSensitive(jails, member->string);
	}
	cJSON_ArrayForEach(member, persons) {
		const cJSON *before = json_member(original, member->string);
		cJSON *present = cJSON_GetObjectItemCaseSensitive(jails, member->string);

		if (cJSON_IsObject(member) && cJSON_IsObject(present)) {
			if (take_changes(present, before, member) < 0)
				return -ENOMEM;
		} else if (!cJSON_Compare(member, before, true)) {
			cJSON_DeleteItemFromObjectCaseSensitive(jails, member->string);
			if (!cJSON_AddItemToObject(jails, member->string,
						   cJSON_Duplicate(member, true)))
				return -ENOMEM;
		}
	}
	return 0;
}

static bool is_named_ours(const cJSON *project, project_filter *is_ours, void *context)
{
	return is_ours(project->string, context);
}

static bool lists_ours(const cJSON *paths, project_filter *is_ours, void *context)
{
	const cJSON *path;

	cJSON_ArrayForEach(path, paths) {
		if (cJSON_IsString(path) && is_ours(path->valuestring, context))
			return true;
	}
	return false;
}

typedef bool member_filter(const cJSON *member, project_filter *is_ours, void *context);

/* Removes from the object at KEY each member that KEEPS does not accept. */
static void filter_members(cJSON *state, const char *key, member_filter *keeps,
			   project_filter *is_ours, void *context)
{
	cJSON *object = cJSON_GetObjectItemCaseSensitive(state, key);

	if (!cJSON_IsObject(object))
		return;
	for (cJSON *member = object->child, *next; member; member = next) {
		next = member->next;
		if (!keeps(member, is_ours, context))
			cJSON_Delete(cJSON_DetachItemViaPointer(object, member));
	}
}

static int write_object(const char *root, const char *path, const cJSON *object)
{
	auto_free char *text = cJSON_Print(object);

	return text ? kept_replace(root, path, text) : -ENOMEM;
}

int merge_state(const struct copy *copy, const char *real_path, project_filter *is_ours,
		void *context)
{
	scoped(sides_release) struct merge_sides sides = { 0 };

	read_sides(copy, real_path, COPY_MAX_BYTES, &sides);

	cJSON *persons = sides.persons.object;
	cJSON *jails = sides.jails.object;

	if (sides.persons.length < 0)
		return sides.persons.length == -ENOENT ? 0 : (int)sides.persons.length;
	if (!persons)
		return -EBADMSG;

	filter_members(persons, "projects", is_named_ours, is_ours, context);
	/* Claude Code lists here where each of the person's repositories is checked out. */
	filter_members(persons, "githubRepoPaths", lists_ours, is_ours, context);
	if (jails && cJSON_Compare(persons, sides.original.object, true))
		return 0;

	int r = jails ? take_changes(jails, sides.original.object, persons) : 0;
	if (r == 0)
		r = write_object(copy->kept, copy->path, jails ?: persons);
	return r < 0 ? r : write_object(copy->originals, copy->original, persons);
}
