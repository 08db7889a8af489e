#include "team/page.h"

int page_describe(const struct page *page, cJSON *result)
{
	const bool counted = cJSON_AddNumberToObject(result, "count", page->count);
	cJSON *object = cJSON_AddObjectToObject(result, "pagination");
	const bool built = counted && cJSON_AddNumberToObject(object, "offset", page->offset) &&
			   cJSON_AddNumberToObject(object, "limit", page->limit) &&
			   cJSON_AddNumberToObject(object, "returned", page->count) &&
			   cJSON_AddBoolToObject(object, "has_more", page->has_more);

	return built ? 0 : -ENOMEM;
}
