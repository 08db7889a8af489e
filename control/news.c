#include "control/news.h"

#include "control/wire.h"
#include "shared/text/text.h"

bool news_narrow(struct news *news, bool sees_path, bool sees_old_path)
{
	if (news->kind != NEWS_RENAME || sees_path == sees_old_path)
		return sees_path;

	news->kind = sees_path ? NEWS_CREATE : NEWS_DELETE;
	news->path = sees_path ? news->path : news->old_path;
	news->replaces &= sees_path;
	news->old_path = NULL;
	return true;
}

struct news news_copy(const struct news *news, char *texts)
{
	struct news copy = *news;
	char *second = stpcpy(texts, news->path) + 1;

	copy.path = texts;
	copy.old_path = news->old_path ? strcpy(second, news->old_path) : NULL;
	return copy;
}

size_t news_text_bytes(const struct news *news)
{
	return strlen(news->path) + 1 + strlen(news->old_path ?: "") + 1;
}

size_t news_wire_bytes(const struct news *news)
{
	return wire_row_bytes(news->path) + wire_row_bytes(news->old_path ?: "");
}

bool news_to_json(const struct news *news, cJSON *object)
{
	return cJSON_AddNumberToObject(object, "kind", news->kind) &&
	       json_add_escaped(object, "path", news->path) &&
	       json_add_escaped(object, "old", news->old_path) &&
	       cJSON_AddBoolToObject(object, "folder", news->is_folder) &&
	       cJSON_AddBoolToObject(object, "replaces", news->replaces) &&
	       cJSON_AddBoolToObject(object, "carried", news->carried) &&
	       cJSON_AddNumberToObject(object, "us", (double)news->time_us);
}

static const char *take_bytes(cJSON *object, const char *key)
{
	char *text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, key));

	return text ? text_unescape(text) : NULL;
}

bool news_from_json(cJSON *object, struct news *ret_news)
{
	const cJSON *kind = json_member(object, "kind");
	const cJSON *time = json_member(object, "us");

	if (!cJSON_IsNumber(kind) || !cJSON_IsNumber(time))
		return false;

	*ret_news = (struct news){
		.kind = (enum news_kind)kind->valueint,
		.path = take_bytes(object, "path"),
		.old_path = take_bytes(object, "old"),
		.is_folder = cJSON_IsTrue(json_member(object, "folder")),
		.replaces = cJSON_IsTrue(json_member(object, "replaces")),
		.carried = cJSON_IsTrue(json_member(object, "carried")),
		.time_us = (int64_t)time->valuedouble,
	};
	return ret_news->path && (ret_news->kind == NEWS_RENAME) == (ret_news->old_path != NULL);
}
