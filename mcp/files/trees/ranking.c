#include "mcp/files/trees/ranking.h"

#include "mcp/workspace.h"

int ranking_offer(struct ranking *ranking, const char *path, double size)
{
	struct ranked *places = ranking->places;
	size_t at = ranking->count;

	while (at > 0 && size > places[at - 1].size)
		at--;
	if (at == RANKING_PLACES)
		return 0;

	char *copy = strdup(path);
	if (!copy)
		return -ENOMEM;

	if (ranking->count == RANKING_PLACES)
		free(places[--ranking->count].path);
	memmove(&places[at + 1], &places[at], (ranking->count++ - at) * sizeof(*places));
	places[at] = (struct ranked){ copy, size };
	return 0;
}

bool ranking_to_json(const struct ranking *ranking, const struct call *call, cJSON *object,
		     const char *key)
{
	cJSON *rows = cJSON_AddArrayToObject(object, key);

	for (size_t i = 0; rows && i < ranking->count; i++) {
		const struct ranked *place = &ranking->places[i];
		cJSON *row = cJSON_CreateObject();

		if (!cJSON_AddItemToArray(rows, row) ||
		    !cJSON_AddStringToObject(row, "path", workspace_show(call, place->path).text) ||
		    !cJSON_AddNumberToObject(row, "size", place->size))
			return false;
	}
	return rows;
}

void ranking_release(struct ranking *ranking)
{
	while (ranking->count > 0)
		free(ranking->places[--ranking->count].path);
}
