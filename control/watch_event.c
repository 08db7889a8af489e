#include "control/watch_event.h"

#include "control/wire.h"
#include "shared/text/text.h"

bool watch_event_narrow(struct watch_event *watch_event, bool sees_path, bool sees_old_path)
{
	if (watch_event->kind != WATCH_EVENT_RENAME || sees_path == sees_old_path)
		return sees_path;

	watch_event->kind = sees_path ? WATCH_EVENT_CREATE : WATCH_EVENT_DELETE;
	watch_event->path = sees_path ? watch_event->path : watch_event->old_path;
	watch_event->replaces &= sees_path;
	watch_event->old_path = NULL;
	return true;
}

struct watch_event watch_event_copy(const struct watch_event *watch_event, char *texts)
{
	struct watch_event copy = *watch_event;
	char *second = stpcpy(texts, watch_event->path) + 1;

	copy.path = texts;
	copy.old_path = watch_event->old_path ? strcpy(second, watch_event->old_path) : NULL;
	return copy;
}

size_t watch_event_text_bytes(const struct watch_event *watch_event)
{
	return strlen(watch_event->path) + 1 + strlen(watch_event->old_path ?: "") + 1;
}

size_t watch_event_wire_bytes(const struct watch_event *watch_event)
{
	return wire_row_bytes(watch_event->path) + wire_row_bytes(watch_event->old_path ?: "");
}

bool watch_event_to_json(const struct watch_event *watch_event, cJSON *object)
{
	return cJSON_AddNumberToObject(object, "kind", watch_event->kind) &&
	       json_add_escaped(object, "path", watch_event->path) &&
	       json_add_escaped(object, "old", watch_event->old_path) &&
	       cJSON_AddBoolToObject(object, "folder", watch_event->is_folder) &&
	       cJSON_AddBoolToObject(object, "replaces", watch_event->replaces) &&
	       cJSON_AddBoolToObject(object, "carried", watch_event->carried) &&
	       cJSON_AddNumberToObject(object, "us", (double)watch_event->time_us);
}

static const char *take_bytes(cJSON *object, const char *key)
{
	char *text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, key));

	return text ? text_unescape(text) : NULL;
}

bool watch_event_from_json(cJSON *object, struct watch_event *ret_news)
{
	const cJSON *kind = json_member(object, "kind");
	const cJSON *time = json_member(object, "us");

	if (!cJSON_IsNumber(kind) || !cJSON_IsNumber(time))
		return false;

	*ret_news = (struct watch_event){
		.kind = (enum watch_event_kind)kind->valueint,
		.path = take_bytes(object, "path"),
		.old_path = take_bytes(object, "old"),
		.is_folder = cJSON_IsTrue(json_member(object, "folder")),
		.replaces = cJSON_IsTrue(json_member(object, "replaces")),
		.carried = cJSON_IsTrue(json_member(object, "carried")),
		.time_us = (int64_t)time->valuedouble,
	};
	return ret_news->path &&
	       (ret_news->kind == WATCH_EVENT_RENAME) == (ret_news->old_path != NULL);
}
