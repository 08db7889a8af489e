#include "run/home/merge.h"

#include <fcntl.h>

#include "jail/tree/kept.h"
#include "shared/fs/path.h"
#include "shared/json/json.h"
#include "shared/text/text.h"

#define MAX_LOGIN_BYTES MIB

struct version {
	char *text; /* NULL if the file is missing */
	ssize_t length;
	cJSON *object; /* NULL if it holds none */
};

struct versions {
	struct version original;
	struct version persons;
	struct version jails;
};

static void version_release(struct version *version)
{
	free(version->text);
	cJSON_Delete(version->object);
}

static void versions_release(struct versions *versions)
{
	version_release(&versions->original);
	version_release(&versions->persons);
	version_release(&versions->jails);
}

static void parse(struct version *version)
{
	struct error ignored;

	if (version->length >= 0 &&
	    json_parse(version->text, (size_t)version->length, &version->object, &ignored) == 0 &&
	    !cJSON_IsObject(version->object))
		cJSON_Delete(take_ptr(&version->object));
}

/* The original first: another run writes it last, so the others are then at least as new. */
static void read_versions(const struct copy *copy, const char *real_path, size_t max_bytes,
			  struct versions *ret)
{
	ret->original.length =
		kept_read(copy->originals, copy->original, max_bytes, &ret->original.text);
	ret->persons.length = file_read_path(real_path, max_bytes, &ret->persons.text);
	ret->jails.length = kept_read(copy->kept, copy->path, max_bytes, &ret->jails.text);
	parse(&ret->original);
	parse(&ret->persons);
	parse(&ret->jails);
}

static bool are_same(const struct version *a, const struct version *b)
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

static int write_persons(const char *real_path, const struct version *version)
{
	const struct file_content content = { .bytes = version->text,
					      .length = (size_t)version->length,
					      .mode = 0600,
					      .is_durable = true };
	char folder[PATH_MAX];

	text_copy(folder, sizeof(folder), real_path);
	path_pop(folder);

	auto_close const int fd = checked(open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC));

	return fd < 0 ? fd : file_replace(fd, path_name(real_path), &content);
}

static bool is_one_token(const struct version *version)
{
	const char *text = version->text ?: "";
	const char *end = text + strspn(text, TEXT_ALPHANUMERIC "._~+/-");

	return end > text && end + strspn(end, "= \r\n") == text + version->length;
}

/* The person's version with what the jail has renewed; NULL if that is nothing. */
static char *renewed_text(struct versions *versions)
{
	const struct version *persons = &versions->persons;
	const struct version *jails = &versions->jails;

	if (is_one_token(persons) && is_one_token(jails))
		return are_same(persons, &versions->original) && !are_same(persons, jails)
			       ? strdup(jails->text)
			       : NULL;
	if (!persons->object || !jails->object ||
	    take_renewals(persons->object, versions->original.object, jails->object) == 0)
		return NULL;
	/* Not the jail's own bytes, in which another parser could find what ours did not. */
	return cJSON_Print(persons->object);
}

/* Returns 1 if the person's version has been renewed, on the disk too. */
static int send_renewals(struct versions *versions, const char *real_path)
{
	struct version *persons = &versions->persons;
	char *text = renewed_text(versions);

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
	scoped(versions_release) struct versions versions = { 0 };
	const struct version *persons = &versions.persons;

	read_versions(copy, real_path, MAX_LOGIN_BYTES, &versions);
	if (persons->length == -ENOENT && versions.original.text) {
		kept_remove(copy->kept, copy->path);
		kept_remove(copy->originals, copy->original);
	}
	if (persons->length < 0)
		return persons->length == -ENOENT ? 0 : (int)persons->length;
	if (versions.original.object && !persons->object)
		return 0; /* it is being written */

	const bool is_stale = !are_same(persons, &versions.original) || !versions.jails.text;

	int r = send_renewals(&versions, real_path);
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

static void drop_other_projects(cJSON *state, project_filter *is_ours, void *context)
{
	cJSON *projects = cJSON_GetObjectItemCaseSensitive(state, "projects");

	for (cJSON *project = cJSON_IsObject(projects) ? projects->child : NULL, *next; project;
	     project = next) {
		next = project->next;
		if (!is_ours(project->string, context))
			cJSON_Delete(cJSON_DetachItemViaPointer(projects, project));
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
	scoped(versions_release) struct versions versions = { 0 };

	read_versions(copy, real_path, COPY_MAX_BYTES, &versions);

	cJSON *persons = versions.persons.object;
	cJSON *jails = versions.jails.object;

	if (versions.persons.length < 0)
		return versions.persons.length == -ENOENT ? 0 : (int)versions.persons.length;
	if (!persons)
		return -EBADMSG;

	drop_other_projects(persons, is_ours, context);
	if (jails && cJSON_Compare(persons, versions.original.object, true))
		return 0;

	int r = jails ? take_changes(jails, versions.original.object, persons) : 0;
	if (r == 0)
		r = write_object(copy->kept, copy->path, jails ?: persons);
	return r < 0 ? r : write_object(copy->originals, copy->original, persons);
}
