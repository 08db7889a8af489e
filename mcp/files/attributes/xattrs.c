#include "mcp/files/attributes/xattrs.h"

#include <limits.h>
#include <openssl/crypto.h>
#include <sys/xattr.h>
#include <unistr.h>

#include "shared/fs/file.h"
#include "shared/text/digest.h"
#include "shared/text/text.h"

/* Of one file's values. Some filesystems have no limit of their own. */
#define MAX_SHOWN_BYTES (256 * KIB)

struct xattr {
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

int xattrs_describe(const struct call *call, int fd, cJSON *object)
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

static bool read_text(const char *text, struct xattr *xattr)
{
	auto_free char *bytes = strdup(text);

	xattr->size = bytes ? json_restore_nuls(bytes) : SIZE_MAX;
	return xattr->size <= XATTR_SIZE_MAX && memcpy(xattr->value, bytes, xattr->size);
}

/* Returns what is wrong with ITEM, or NULL. */
static const char *xattr_read(const cJSON *item, struct xattr *ret_xattr)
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

int xattrs_check(struct call *call, const cJSON *list)
{
	struct xattr xattr;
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

int xattrs_apply(int fd, const cJSON *list)
{
	const struct fd_path path = file_path_of(fd);
	struct xattr xattr = { 0 };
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
