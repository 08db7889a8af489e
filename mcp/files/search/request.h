/* The arguments of fs_search_files, made ready for use. */
#pragma once

#include "mcp/files/search/names.h"
#include "search/query.h"

/* Starts zeroed. */
struct search_request {
	struct query query;
	struct pattern pattern;
	struct names names;
	bool is_of_one_file;
	int64_t after_line; /* of that file */
};

/* Fails the call. */
int search_request_read(struct search_request *request, struct call *call);

/* Says where to go on: after LINE of the file at PATH, or with 0 after the whole file. */
bool search_add_cursor(cJSON *result, const char *path, int64_t line);

void search_request_release(struct search_request *request);
