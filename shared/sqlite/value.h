/* A value on its way into SQLite. It borrows its bytes, and zeroed it is NULL. */
#pragma once

#include <stdint.h>
#include <string.h>

enum store_type {
	STORE_NULL,
	STORE_INTEGER,
	STORE_TEXT,
	STORE_BLOB,
};

struct store_value {
	enum store_type type;
	uint32_t size;
	union {
		int64_t integer;
		const char *bytes;
	};
};

static inline struct store_value store_null(void)
{
	return (struct store_value){ .type = STORE_NULL };
}

static inline struct store_value store_integer(int64_t integer)
{
	return (struct store_value){ .type = STORE_INTEGER, .integer = integer };
}

static inline struct store_value store_text(const char *text)
{
	return (struct store_value){ .type = STORE_TEXT, .size = strlen(text), .bytes = text };
}

static inline struct store_value store_blob(const void *bytes, uint32_t size)
{
	return (struct store_value){ .type = STORE_BLOB, .size = size, .bytes = bytes };
}

/* The parameters of a statement, in order. */
struct store_values {
	const struct store_value *items;
	size_t count;
};

#define STORE_VALUES(...)                                                       \
	((struct store_values){ (struct store_value[]){ __VA_ARGS__ },          \
				sizeof((struct store_value[]){ __VA_ARGS__ }) / \
					sizeof(struct store_value) })
#define STORE_NO_VALUES ((struct store_values){ 0 })
