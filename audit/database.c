/* Opens audit.db, and encodes and decodes its records. */
#include "audit/database.h"

#include <endian.h>
#include <errno.h>

#include "shared/fs/path.h"
#include "shared/text/text.h"

extern const struct embedded_file audit_migrations[];

const struct store_format audit_database_format = {
	.application_id = 0x77617564, /* "waud" */
	.migrations = audit_migrations,
	.shrinks = true,
};

int audit_database_path(const char *state_folder, char ret_path[static PATH_MAX],
			struct error *error)
{
	const int r = path_join(ret_path, state_folder, "audit.db");

	return r < 0 ? error_wrap(error, r, "cannot keep the audit in %s", state_folder) : 0;
}

int audit_database_open(const char *state_folder, struct store **ret_store, struct error *error)
{
	char path[PATH_MAX];

	const int r = audit_database_path(state_folder, path, error);
	if (r < 0)
		return r;
	return store_open(path, &audit_database_format, ret_store, error);
}

#define TAG_BYTES 2
#define INTEGER_TAG 'i'
#define TEXT_TAG 't'

static size_t encoded_size(const struct store_value *value)
{
	if (value->type == STORE_INTEGER)
		return TAG_BYTES + sizeof(uint64_t);
	return TAG_BYTES + sizeof(uint32_t) + value->size + 1;
}

static void encode_value(const struct store_value *value, char *to)
{
	if (value->type == STORE_INTEGER) {
		const uint64_t integer = htole64(value->integer);

		*to++ = INTEGER_TAG;
		memcpy(to, &integer, sizeof(integer));
	} else {
		const uint32_t size = htole32(value->size);

		*to++ = TEXT_TAG;
		to = mempcpy(to, &size, sizeof(size));
		*(char *)mempcpy(to, value->bytes, value->size) = '\0';
	}
}

ssize_t record_encode(const struct record *record, char *buffer, size_t size)
{
	size_t used = 0;

	for (enum record_column column = RECORD_ID; column < RECORD_COLUMNS; column++) {
		const struct store_value *value = &record->columns[column];

		if (value->type == STORE_NULL)
			continue;

		const size_t needed = encoded_size(value);
		if (needed > size - used)
			return -E2BIG;
		buffer[used] = (char)column;
		encode_value(value, buffer + used + 1);
		used += needed;
	}
	return (ssize_t)used;
}

/* Gives NULL for a value that is malformed or longer than LEFT. */
static struct store_value decode_value(char tag, const char *from, size_t left)
{
	uint64_t integer;
	uint32_t size;

	if (tag == INTEGER_TAG && left >= sizeof(integer)) {
		memcpy(&integer, from, sizeof(integer));
		return store_integer((int64_t)le64toh(integer));
	}
	if (tag != TEXT_TAG || left <= sizeof(size))
		return store_null();

	memcpy(&size, from, sizeof(size));
	size = le32toh(size);
	from += sizeof(size);
	left -= sizeof(size);
	if (size >= left || from[size])
		return store_null();
	return (struct store_value){ .type = STORE_TEXT, .size = size, .bytes = from };
}

int record_decode(const char *bytes, size_t length, struct record *ret_record)
{
	*ret_record = (struct record){ 0 };

	for (size_t at = 0; at < length;) {
		const unsigned char column = bytes[at];

		if (length - at < TAG_BYTES || column >= RECORD_COLUMNS)
			return -EBADMSG;

		const struct store_value value = decode_value(bytes[at + 1], bytes + at + TAG_BYTES,
							      length - at - TAG_BYTES);
		if (value.type == STORE_NULL)
			return -EBADMSG;
		ret_record->columns[column] = value;
		at += encoded_size(&value);
	}
	if (ret_record->columns[RECORD_KIND].type != STORE_TEXT ||
	    ret_record->columns[RECORD_TIME_US].type != STORE_INTEGER)
		return -EBADMSG;
	return 0;
}

bool record_from_row(sqlite3_stmt *row, struct record *ret_record)
{
	for (enum record_column column = RECORD_HASH; column < RECORD_COLUMNS; column++) {
		const int type = sqlite3_column_type(row, (int)column);

		if (type == SQLITE_FLOAT || (type == SQLITE_BLOB) != (column == RECORD_HASH))
			return false;
		ret_record->columns[column] =
			type == SQLITE_NULL ? store_null() : store_column(row, (int)column);
	}
	return true;
}

void record_escape(struct record *record, char buffer[static RECORD_MAX_ESCAPED_BYTES])
{
	size_t used = 0;

	for (enum record_column column = RECORD_ID; column < RECORD_COLUMNS; column++) {
		struct store_value *value = &record->columns[column];

		if (value->type != STORE_TEXT)
			continue;
		*value = store_text(
			text_escape(value->bytes, buffer + used, RECORD_MAX_ESCAPED_BYTES - used));
		used += value->size + 1;
	}
}
