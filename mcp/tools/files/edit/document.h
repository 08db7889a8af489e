/*
 * A file's content while it is edited. Matching sees it flat, with every line ending as LF. Changes
 * go to the raw bytes as well, which keep their own endings and encoding.
 */
#pragma once

#include "shared/text/slice.h"

enum document_encoding {
	ENCODING_UTF8,
	ENCODING_WINDOWS_1252, /* no byte above 127 is part of a UTF-8 character */
	ENCODING_BROKEN_UTF8,  /* only some are */
};

struct edit_document {
	struct buffer raw;
	struct buffer flat;
	enum document_encoding encoding;
	bool cr_ends_lines; /* it has no LF, as on the classic Mac OS */
};

/* Takes over RAW, even if it fails. */
int document_init(struct edit_document *document, struct buffer raw);
void document_release(struct edit_document *document);
#define auto_document scoped(document_release)

/* Makes UTF-8 TEXT flat, in the document's encoding. -EILSEQ if that lacks a character. */
int document_import(const struct edit_document *document, const char *text,
		    struct buffer *ret_flat);

/* Prints TEXT, which is in the document's encoding, as UTF-8. */
void document_export(const struct edit_document *document, struct slice text, FILE *out);

/*
 * Replaces OLD, a part of the flat content, by NEW. What both start and end with is left alone.
 * New lines end as the lines that they replace did, or with FALLBACK if the file has no ending yet.
 */
int document_replace(struct edit_document *document, struct slice old, struct slice new,
		     const char *fallback);
