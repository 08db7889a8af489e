/* How each of the team's tools that lists something says where its list stands. */
#pragma once

#include "shared/json/json.h"

struct page {
	int offset;
	int limit;
	int count;
	bool has_more;
};

/* Adds "count" and "pagination" to RESULT. */
int page_describe(const struct page *page, cJSON *result);
