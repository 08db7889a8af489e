/* Lines about the journal for an agent: as many as fit one reply, and none that policy keeps from
 * it. */
#pragma once

#include "fuse/control/exchange.h"
#include "journal/plan.h"

struct page {
	struct exchange *exchange;
	size_t skipped; /* lines, before the first that is wanted */
	size_t lines;	/* so far, whether they are on the page or not */
	size_t next;	/* the first that did not fit, or 0 */
	size_t size;
	char text[48 * KIB]; /* JSON at most doubles that */
};

/* A line of bytes, which is escaped as names are but for tabs, and cut if it is very long. */
void page_add_line(struct page *page, const char *bytes, size_t length);
void page_add_format(struct page *page, const char *format, ...) PRINTF_LIKE(2, 3);

/* PATH from the connection's folder, or NULL if the agent may not read it. Locks the guard. */
const char *page_show(const struct page *page, const char *path);

/* With ONLY_LEFT, only the actions that tell of something not undone. */
void page_add_actions(struct page *page, const struct undo_plan *plan, bool only_left);

/* Puts "text" and "lines" into the reply, and "next" if the page is full. */
int page_finish(const struct page *page);
