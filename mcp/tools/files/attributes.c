/* The tools fs_get_attributes and fs_set_attributes. */
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <openssl/crypto.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <sys/xattr.h>
#include <unistr.h>

#include "audit/period.h"
#include "mcp/tools/call.h"
#include "mcp/tools/walk.h"
#include "mcp/tools/workspace.h"
#include "shared/base/clock.h"
#include "shared/base/scope.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/digest.h"
#include "shared/text/text.h"

/* Modes as chmod takes them. libbsd's setmode would change the umask under other threads' feet. */

#define EVERYONE(bits) ((bits)*0111)
#define SET_ID (S_ISUID | S_ISGID)

static bool is_one_of(char letter, const char *letters)
{
	return letter && strchr(letters, letter);
}

static mode_t bits_of_class(char letter)
{
	switch (letter) {
	case 'u':
		return S_ISUID | S_IRWXU;
	case 'g':
		return S_ISGID | S_IRWXG;
	case 'o':
		return S_ISVTX | S_IRWXO;
	default:
		return ALLPERMS;
	}
}

static mode_t bits_of_permission(char letter, mode_t mode)
{
	switch (letter) {
	case 'r':
		return EVERYONE(S_IROTH);
	case 'w':
		return EVERYONE(S_IWOTH);
	case 'x':
		return EVERYONE(S_IXOTH);
	case 'X':
		return S_ISDIR(mode) || (mode & EVERYONE(S_IXOTH)) ? EVERYONE(S_IXOTH) : 0;
	case 's':
		return SET_ID;
	case 't':
		return S_ISVTX;
	case 'u':
		return EVERYONE((mode & S_IRWXU) >> 6);
	case 'g':
		return EVERYONE((mode & S_IRWXG) >> 3);
	default:
		return EVERYONE(mode & S_IRWXO);
	}
}

/* A folder keeps these unless they are named: they choose the group of what is made in it. */
static mode_t sticking_bits(mode_t mode)
{
	return S_ISDIR(mode) ? SET_ID : 0;
}

/* Returns what follows the clause, or NULL. */
static const char *apply_clause(const char *text, mode_t *mode)
{
	mode_t named = 0;

	for (; is_one_of(*text, "ugoa"); text++)
		named |= bits_of_class(*text);
	if (!is_one_of(*text, "+-="))
		return NULL;

	while (is_one_of(*text, "+-=")) {
		const char action = *text++;
		mode_t bits = 0;

		for (; is_one_of(*text, "rwxXstugo"); text++)
			bits |= bits_of_permission(*text, *mode);
		bits &= named ?: ALLPERMS & ~(S_IWGRP | S_IWOTH);

		if (action == '=')
			*mode &= ~(named ?: ALLPERMS) | sticking_bits(*mode);
		*mode = action == '-' ? *mode & ~bits : *mode | bits;
	}
	return text;
}

/*
 * Applies TEXT, in octal or like "u+x,go-w", to the st_mode MODE. Whether TEXT is valid does not
 * depend on MODE. A clause that names nobody acts as under a umask of 022.
 */
static bool mode_apply(const char *text, mode_t *mode)
{
	if (*text && !text[strspn(text, "01234567")]) {
		const unsigned long bits = strtoul(text, NULL, 8);
		const mode_t kept = strlen(text) < 5 ? sticking_bits(*mode) : 0;

		*mode = (*mode & (S_IFMT | kept)) | (bits & ALLPERMS);
		return bits <= ALLPERMS;
	}
	while ((text = apply_clause(text, mode)) && *text == ',')
		text++;
	return text && !*text;
}

/* Users and groups by name. Where the system knows no name, the number stands in. */

enum owner_kind {
	OWNER_USER,
	OWNER_GROUP
};

struct cached_owner {
	id_t id;
	char name[256]; /* empty until it has been looked up */
};

/* Guards getpwuid and its kin, which size their own buffers, as a large group needs. */
static pthread_mutex_t owners_lock = PTHREAD_MUTEX_INITIALIZER;

/* Looks ID up, unless OWNER is that one already. Returns its name. */
static const char *owner_name(struct cached_owner *owner, enum owner_kind kind, id_t id)
{
	if (*owner->name && owner->id == id)
		return owner->name;

	HOLD(&owners_lock);
	const struct passwd *user = kind == OWNER_USER ? getpwuid(id) : NULL;
	const struct group *group = kind == OWNER_GROUP ? getgrgid(id) : NULL;

	owner->id = id;
	if (user || group)
		text_copy(owner->name, sizeof(owner->name), user ? user->pw_name : group->gr_name);
	else
		snprintf(owner->name, sizeof(owner->name), "%u", id);
	return owner->name;
}

static bool owner_parse(const char *text, enum owner_kind kind, id_t *ret_id)
{
	HOLD(&owners_lock);
	const struct passwd *user = kind == OWNER_USER ? getpwnam(text) : NULL;
	const struct group *group = kind == OWNER_GROUP ? getgrnam(text) : NULL;

	if (user || group) {
		*ret_id = user ? user->pw_uid : group->gr_gid;
		return true;
	}

	const unsigned long long number = strtoull(text, NULL, 10);
	*ret_id = (id_t)number;
	return *text && !text[strspn(text, TEXT_DIGITS)] && number < (id_t)-1;
}

/*
 * Extended attributes as JSON: an array of objects with a name and either a value, which is UTF-8
 * text, or hex. FD may have been opened with O_PATH.
 */

/* Of one file's values. Some filesystems have no limit of their own. */
#define MAX_SHOWN_BYTES (256 * KIB)

struct xattr_change {
	char name[TEXT_ESCAPED_SIZE(XATTR_NAME_MAX + 1)];
	bool has_value;
	size_t size;
	unsigned char value[XATTR_SIZE_MAX + 1];
};

static bool add_value(cJSON *row, unsigned char *value, size_t size)
{
	value[size] = '\0';
	if (!memchr(value, '\0', size) && !u8_check(value, size))
		return cJSON_AddStringToObject(row, "value", (const char *)value);

	auto_free char *hex = malloc(2 * size + 1);
	if (hex)
		hex_encode(value, size, hex);
	return hex && cJSON_AddStringToObject(row, "hex", hex);
}

/* Returns the size of what it showed. */
static ssize_t describe_one(const struct call *call, int fd, const char *name, size_t room,
			    cJSON *row)
{
	unsigned char value[XATTR_SIZE_MAX + 1];
	const ssize_t size = getxattr(file_path_of(fd).text, name, value, XATTR_SIZE_MAX);

	if (size >= 0 && (size_t)size <= room)
		return add_value(row, value, (size_t)size) ? size : -ENOMEM;

	const struct denial reason = size < 0 ? call_explain(call, last_error())
					      : (struct denial){ .code = "RESULT_TOO_LARGE" };
	return cJSON_AddStringToObject(row, "error", reason.code) ? 0 : -ENOMEM;
}

/* Adds "xattrs" to OBJECT, if there are any. A value that cannot be read has an error instead. */
static int xattrs_describe(const struct call *call, int fd, cJSON *object)
{
	char names[XATTR_LIST_MAX];
	size_t room = MAX_SHOWN_BYTES;

	const ssize_t length = listxattr(file_path_of(fd).text, names, sizeof(names));
	if (length <= 0)
		return length == 0 || errno == EOPNOTSUPP ? 0 : last_error();

	cJSON *rows = cJSON_AddArrayToObject(object, "xattrs");
	for (const char *name = names; name < names + length; name += strlen(name) + 1) {
		cJSON *row = rows ? cJSON_CreateObject() : NULL;

		if (!cJSON_AddItemToArray(rows, row) || !json_add_escaped(row, "name", name))
			return -ENOMEM;

		const ssize_t shown = describe_one(call, fd, name, room, row);
		if (shown < 0)
			return (int)shown;
		room -= (size_t)shown;
	}
	return 0;
}

static bool read_text(const char *text, struct xattr_change *xattr)
{
	auto_free char *bytes = strdup(text);

	xattr->size = bytes ? json_restore_nuls(bytes) : SIZE_MAX;
	return xattr->size <= XATTR_SIZE_MAX && memcpy(xattr->value, bytes, xattr->size);
}

/* Returns what is wrong with ITEM, or NULL. */
static const char *xattr_read(const cJSON *item, struct xattr_change *ret_xattr)
{
	const char *name = json_string(item, "name");
	const char *text = json_string(item, "value");
	const char *hex = json_string(item, "hex");

	text_copy(ret_xattr->name, sizeof(ret_xattr->name), name);
	text_unescape(ret_xattr->name);
	ret_xattr->has_value = text || hex;

	const char *dot = strchr(ret_xattr->name, '.');
	if (!dot || !dot[1] || strlen(ret_xattr->name) > XATTR_NAME_MAX || json_has_nul(name))
		return "needs a name like user.note, of at most 255 bytes";
	if (text && hex)
		return "cannot have both value and hex";
	if (text && !read_text(text, ret_xattr))
		return "has a value of more than 64 KiB";
	if (hex &&
	    !OPENSSL_hexstr2buf_ex(ret_xattr->value, XATTR_SIZE_MAX, &ret_xattr->size, hex, '\0'))
		return "needs pairs of hexadecimal digits, for at most 64 KiB";
	return NULL;
}

/* Fails the call unless LIST is fit to be applied. */
static int xattrs_check(struct call *call, const cJSON *list)
{
	struct xattr_change xattr;
	const cJSON *item;
	int index = 0;

	cJSON_ArrayForEach(item, list) {
		const char *fault = xattr_read(item, &xattr);

		if (fault)
			return call_fail(call, "VALIDATION_ERROR", "correct that attribute",
					 "\"xattrs[%d]\" %s", index, fault);
		index++;
	}
	return 0;
}

/* Sets each, or removes one that has neither value nor hex. */
static int xattrs_apply(int fd, const cJSON *list)
{
	const struct fd_path path = file_path_of(fd);
	struct xattr_change xattr = { 0 };
	const cJSON *item;

	cJSON_ArrayForEach(item, list) {
		if (xattr_read(item, &xattr))
			return -ENOMEM;

		const int r = checked(xattr.has_value ? setxattr(path.text, xattr.name, xattr.value,
								 xattr.size, 0)
						      : removexattr(path.text, xattr.name));
		if (r < 0 && r != -ENODATA)
			return r;
	}
	return 0;
}

/* A page ends with the entry that takes it past this. */
#define PAGE_BYTES (64 * KIB)

struct attribute_reader {
	struct call *call;
	struct cached_owner user;
	struct cached_owner group;
	struct skips skips;
};

static void reader_clear(struct attribute_reader *reader)
{
	skips_release(&reader->skips);
}

static const char *type_name(mode_t mode)
{
	switch (mode & S_IFMT) {
	case S_IFREG:
		return "file";
	case S_IFDIR:
		return "directory";
	case S_IFLNK:
		return "symlink";
	case S_IFIFO:
		return "fifo";
	case S_IFSOCK:
		return "socket";
	default:
		return "device";
	}
}

static bool add_status(struct attribute_reader *reader, const struct stat *status, cJSON *object)
{
	char mode[8];

	snprintf(mode, sizeof(mode), "%03o", status->st_mode & ALLPERMS);
	return cJSON_AddStringToObject(object, "type", type_name(status->st_mode)) &&
	       cJSON_AddStringToObject(object, "mode", mode) &&
	       json_add_escaped(object, "owner",
				owner_name(&reader->user, OWNER_USER, status->st_uid)) &&
	       json_add_escaped(object, "group",
				owner_name(&reader->group, OWNER_GROUP, status->st_gid)) &&
	       cJSON_AddNumberToObject(object, "size", (double)status->st_size) &&
	       cJSON_AddNumberToObject(object, "hardLinks", (double)status->st_nlink) &&
	       cJSON_AddStringToObject(object, "accessed", clock_format(status->st_atim).text) &&
	       cJSON_AddStringToObject(object, "modified", clock_format(status->st_mtim).text);
}

/* Where PATH leads in the end, if that is elsewhere, or why it leads nowhere. */
static int add_resolution(const struct call *call, const char *path, cJSON *object)
{
	char resolved[PATH_MAX];
	struct stat status;

	int r = workspace_resolve(call, path, resolved);
	if (r == 0 && text_equal(resolved, path))
		return 0;
	if (r == 0 && !workspace_add_path(call, object, "resolvedPath", resolved))
		return -ENOMEM;
	if (r == 0)
		r = file_stat_beneath(call->root_fd, resolved, &status);
	return r == 0 || cJSON_AddStringToObject(object, "broken", call_explain(call, r).code)
		       ? 0
		       : -ENOMEM;
}

/* The guard withholds the text of a link that leads outside; add_resolution reports that. */
static int add_link_text(const struct call *call, const char *path, cJSON *object)
{
	char folder[PATH_MAX];
	char link[PATH_MAX];
	char text[PATH_MAX];

	path_pop(strcpy(folder, path));
	int r = workspace_resolve(call, folder, link);
	if (r == 0)
		r = MIN(path_push(link, path_name(path)), 0);
	if (r == 0)
		r = workspace_link_text(call, link, text);
	if (r < 0)
		call_explain(call, r);
	return r < 0 || json_add_escaped(object, "target", text) ? 0 : -ENOMEM;
}

/* Returns the type of PATH itself. */
static int describe(struct attribute_reader *reader, const char *path, bool is_start, cJSON *object)
{
	const struct call *call = reader->call;
	struct stat status;

	auto_close const int fd = workspace_open(call, path, O_PATH | O_NOFOLLOW);
	if (fd < 0 || fstat(fd, &status) < 0)
		return fd < 0 ? fd : last_error();
	if (!add_status(reader, &status, object))
		return -ENOMEM;

	const bool is_link = S_ISLNK(status.st_mode);
	int r = is_link ? add_link_text(call, path, object) : xattrs_describe(call, fd, object);
	if (r == 0 && (is_link || is_start))
		r = add_resolution(call, path, object);
	if (r < 0)
		return r;
	return (int)(status.st_mode & S_IFMT);
}

/* Returns the size of the entry that it added. */
static int add_entry(struct attribute_reader *reader, const struct tool_walk *walk, cJSON *entries)
{
	auto_json cJSON *entry = cJSON_CreateObject();

	if (!json_add_escaped(entry, "path", walk->relative))
		return -ENOMEM;

	const int r = describe(reader, walk->path, false, entry);
	if (r < 0)
		return skips_add_error(&reader->skips, reader->call, walk->path, r);

	auto_free char *text = cJSON_PrintUnformatted(entry);
	return text && cJSON_AddItemToArray(entries, cJSON_CreateRaw(text)) ? (int)strlen(text)
									    : -ENOMEM;
}

static int add_entries(struct attribute_reader *reader, const char *path, cJSON *result)
{
	struct call *call = reader->call;
	auto_free char *cursor = strdup(call_string(call, "cursor") ?: "");
	cJSON *entries = cJSON_AddArrayToObject(result, "entries");
	char last[PATH_MAX] = "";
	size_t bytes = 0;
	int r;

	if (!cursor || !entries)
		return -ENOMEM;

	auto_walk struct tool_walk walk = { .call = call,
					    .after = *cursor ? text_unescape(cursor) : NULL };
	for (r = walk_start(&walk, path); r >= 0 && (r = walk_next(&walk)) > 0;) {
		if (walk.step == WALK_UNREADABLE)
			r = skips_add(&reader->skips, walk.path, &walk.reason);
		if (walk.step == WALK_UNREADABLE || walk.step == WALK_FOLDER_END || walk.is_repeat)
			continue;
		if (bytes > PAGE_BYTES)
			return json_add_escaped(result, "nextCursor", last) ? 0 : -ENOMEM;

		r = add_entry(reader, &walk, entries);
		bytes += (size_t)MAX(r, 0);
		text_copy(last, sizeof(last), walk.relative);
	}
	return r;
}

static int get_attributes(struct call *call)
{
	scoped(reader_clear) struct attribute_reader reader = { .call = call };
	auto_json cJSON *result = cJSON_CreateObject();
	char path[PATH_MAX];

	int r = workspace_path(call, "path", path);
	if (r < 0)
		return r;
	if (!cJSON_AddStringToObject(result, "status", "success") ||
	    !workspace_add_path(call, result, "path", path))
		return -ENOMEM;

	const int type = describe(&reader, path, true, result);
	if (type < 0)
		return call_fail_errno(call, type, path);
	if (type == S_IFDIR && call_flag(call, "recursive"))
		r = add_entries(&reader, path, result);
	if (r < 0)
		return r;
	return skips_to_json(&reader.skips, call, result) ? call_add_json(call, result) : -ENOMEM;
}

const struct tool tool_fs_get_attributes = {
	.name = "fs_get_attributes",
	.description =
		"Show mode, owner, times and extended attributes; for a link, its target and "
		"resolved path.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = get_attributes,
};

/* The attributes that a call asks for, and giving them to one file. */

/* Each member has a value that leaves the file as it is. */
struct new_attributes {
	const char *mode;
	uid_t user;
	gid_t group;
	struct timespec times[2];
	const cJSON *xattrs;
};

#define UNCHANGED_ID ((id_t)-1)
#define MS_PER_SECOND 1000

static int read_mode(struct call *call, const char **ret_mode)
{
	mode_t trial = 0;

	*ret_mode = call_string(call, "mode");
	if (!*ret_mode || mode_apply(*ret_mode, &trial))
		return 0;
	return call_fail(call, "VALIDATION_ERROR", "write it as chmod takes it: 644, or u+x,go-w",
			 "\"mode\" is not a mode: %.100s", *ret_mode);
}

static int read_owner(struct call *call, const char *argument, enum owner_kind kind, id_t *ret_id)
{
	const char *text = call_string(call, argument);

	*ret_id = UNCHANGED_ID;
	if (!text || owner_parse(text, kind, ret_id))
		return 0;
	return call_fail(call, "VALIDATION_ERROR",
			 "give a name that this system knows, or a number", "no such %s: %.100s",
			 argument, text);
}

static int read_time(struct call *call, const char *argument, struct timespec *ret_time)
{
	const char *text = call_string(call, argument);
	struct period period;
	struct error error;

	*ret_time = (struct timespec){ .tv_nsec = text ? UTIME_NOW : UTIME_OMIT };
	if (!text || strcasecmp(text, "now") == 0)
		return 0;
	if (period_parse(text, clock_wall_ns() / NS_PER_MS, &period, &error) < 0)
		return call_fail(call, "VALIDATION_ERROR", "write it like 2026-03-01T14:30:00Z",
				 "\"%s\": %s", argument, error.message);

	/* A zone can put it just before 1970, where the fraction still counts forwards. */
	const int64_t fraction = (period.first_ms % MS_PER_SECOND + MS_PER_SECOND) % MS_PER_SECOND;
	*ret_time = (struct timespec){ (period.first_ms - fraction) / MS_PER_SECOND,
				       fraction * NS_PER_MS };
	return 0;
}

static bool wants_owner(const struct new_attributes *wanted)
{
	return wanted->user != UNCHANGED_ID || wanted->group != UNCHANGED_ID;
}

static bool wants_times(const struct new_attributes *wanted)
{
	return wanted->times[0].tv_nsec != UTIME_OMIT || wanted->times[1].tv_nsec != UTIME_OMIT;
}

/* Fails the call if an argument is wrong, or none asks for anything. */
static int new_attributes_read(struct call *call, struct new_attributes *ret_wanted)
{
	struct new_attributes wanted = { .xattrs = json_member(call->arguments, "xattrs") };

	if (read_mode(call, &wanted.mode) < 0 ||
	    read_owner(call, "owner", OWNER_USER, &wanted.user) < 0 ||
	    read_owner(call, "group", OWNER_GROUP, &wanted.group) < 0 ||
	    read_time(call, "accessed", &wanted.times[0]) < 0 ||
	    read_time(call, "modified", &wanted.times[1]) < 0 ||
	    xattrs_check(call, wanted.xattrs) < 0)
		return -EINVAL;
	if (!wanted.mode && !wants_owner(&wanted) && !wants_times(&wanted) && !wanted.xattrs)
		return call_fail(call, "VALIDATION_ERROR",
				 "give mode, owner, group, accessed, modified or xattrs",
				 "no attribute is named");

	*ret_wanted = wanted;
	return 0;
}

/* The permission bits that a file of this status is to have. */
static mode_t new_mode_of(const struct new_attributes *wanted, const struct stat *status)
{
	mode_t mode = status->st_mode;

	if (wanted->mode)
		mode_apply(wanted->mode, &mode);
	return mode & ALLPERMS;
}

static int apply_mode(const struct new_attributes *wanted, int fd, mode_t mode)
{
	return wanted->mode ? checked(chmod(file_path_of(fd).text, mode)) : 0;
}

/* FD may have been opened with O_PATH, and is no link. Stops at the first failure. */
static int new_attributes_apply(const struct new_attributes *wanted, int fd,
				const struct stat *status)
{
	const mode_t mode = new_mode_of(wanted, status);
	int r = 0;

	if (wants_owner(wanted))
		r = checked(fchownat(fd, "", wanted->user, wanted->group, AT_EMPTY_PATH));

	/* Extended attributes take write permission, so they are set while there is some. */
	if (r == 0 && (mode & S_IWUSR))
		r = apply_mode(wanted, fd, mode);
	if (r == 0)
		r = xattrs_apply(fd, wanted->xattrs);
	if (r == 0 && !(mode & S_IWUSR))
		r = apply_mode(wanted, fd, mode);

	if (r == 0 && wants_times(wanted))
		r = checked(utimensat(AT_FDCWD, file_path_of(fd).text, wanted->times, 0));
	return r;
}

#define SEARCHABLE (S_IRUSR | S_IXUSR)

struct attribute_writer {
	struct call *call;
	struct new_attributes wanted;
	size_t changed;
	struct skips skips;
};

static void writer_clear(struct attribute_writer *writer)
{
	skips_release(&writer->skips);
}

/* PATH has no link in it, and one that has been swapped in is refused. */
static int open_entry(const struct attribute_writer *writer, const char *path,
		      struct stat *ret_status)
{
	auto_close int fd = file_open_beneath(writer->call->root_fd, path, O_PATH);

	return fd >= 0 && fstat(fd, ret_status) < 0 ? last_error() : take_fd(&fd);
}

static int change(struct attribute_writer *writer, const char *path)
{
	struct stat status;
	auto_close const int fd = open_entry(writer, path, &status);

	const int r = fd < 0 ? fd : new_attributes_apply(&writer->wanted, fd, &status);
	writer->changed += r == 0;
	return r;
}

/* A folder is changed after its entries, but opened up first if its new mode allows reading. */
static void open_up(const struct attribute_writer *writer, const char *path)
{
	struct stat status;
	auto_close const int fd = open_entry(writer, path, &status);

	if (fd >= 0 && (status.st_mode & SEARCHABLE) != SEARCHABLE &&
	    (new_mode_of(&writer->wanted, &status) & SEARCHABLE) == SEARCHABLE &&
	    chmod(file_path_of(fd).text, (status.st_mode & ALLPERMS) | SEARCHABLE) < 0)
		call_explain(writer->call, last_error()); /* the walk reports the folder */
}

static int visit(struct attribute_writer *writer, const struct tool_walk *walk)
{
	if (walk->step == WALK_UNREADABLE)
		return skips_add(&writer->skips, walk->path, &walk->reason);
	if (walk->step == WALK_FOLDER)
		open_up(writer, walk->path);
	if (walk->step == WALK_FOLDER || walk->type == S_IFLNK)
		return 0;

	const int r = change(writer, walk->path);
	return r < 0 ? skips_add_error(&writer->skips, writer->call, walk->path, r) : 0;
}

static int change_tree(struct attribute_writer *writer, const char *path)
{
	auto_walk struct tool_walk walk = { .call = writer->call };
	int r;

	open_up(writer, path);
	for (r = walk_start(&walk, path); r >= 0 && (r = walk_next(&walk)) > 0;)
		r = visit(writer, &walk);
	if (r < 0)
		return r;

	r = change(writer, path);
	return r < 0 ? skips_add_error(&writer->skips, writer->call, path, r) : 0;
}

static int change_all(struct attribute_writer *writer, const char *path)
{
	struct call *call = writer->call;
	char resolved[PATH_MAX];
	struct stat status = { 0 };

	int r = workspace_resolve_stat(call, path, resolved, &status);
	if (r == 0 && S_ISDIR(status.st_mode) && call_flag(call, "recursive"))
		return change_tree(writer, resolved);
	if (r == 0)
		r = change(writer, resolved);
	return r < 0 ? call_fail_errno(call, r, path) : 0;
}

static int set_attributes(struct call *call)
{
	scoped(writer_clear) struct attribute_writer writer = { .call = call };
	char path[PATH_MAX];

	int r = workspace_path(call, "path", path);
	if (r == 0)
		r = new_attributes_read(call, &writer.wanted);
	if (r == 0)
		r = change_all(&writer, path);
	if (r < 0)
		return r;

	auto_json cJSON *result = cJSON_CreateObject();
	if (!cJSON_AddStringToObject(result, "status",
				     writer.skips.count ? "partial" : "success") ||
	    !workspace_add_path(call, result, "path", path) ||
	    !cJSON_AddNumberToObject(result, "changed", (double)writer.changed) ||
	    !skips_to_json(&writer.skips, call, result))
		return -ENOMEM;
	return call_add_json(call, result);
}

const struct tool tool_fs_set_attributes = {
	.name = "fs_set_attributes",
	.description = "Set mode (755, u+x), owner, group, times (ISO 8601, now) or extended "
		       "attributes. An xattr without value or hex is removed.",
	.effect = TOOL_OVERWRITES,
	.path_argument = "path",
	.run = set_attributes,
};
