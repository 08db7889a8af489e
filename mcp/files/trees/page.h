/* One call's share of a listing that may be too long for one result. */
#pragma once

#include "mcp/walk/skips.h"
#include "mcp/walk/walk.h"

/* The walk of a listing, by the arguments path, excludePatterns, cursor and limit. */
struct tree_page {
	struct walk walk;
	struct globs exclusions;
	struct skips unreadable;
	char cursor[PATH_MAX];

	FILE *out; /* for the listing's text */
	char *text;
	size_t length;

	int64_t room;	     /* in entries */
	char last[PATH_MAX]; /* the latest of them */
	bool is_cut;
};

/* PAGE starts zeroed. */
int tree_page_start(struct tree_page *page, struct call *call);

/* Counts the walk's entry. False if that is one too many, and the walk is to stop. */
bool tree_page_admit(struct tree_page *page);

/* Answers with the text or else IF_EMPTY, then with what could not be read and how to go on. */
int tree_page_reply(struct tree_page *page, const char *if_empty);

void tree_page_release(struct tree_page *page);
#define auto_tree_page scoped(tree_page_release)
