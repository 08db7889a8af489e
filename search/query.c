/* Queries of the index and their answers, as JSON for the control protocol. */
#include "search/query.h"

#include <math.h>

#include "shared/text/text.h"

#define MAX_EXACT (INT64_C(1) << 53) /* in a JSON number */

static const struct {
	const char *key;
	size_t offset;
} answer_numbers[] = {
	{ "indexed", offsetof(struct query_answer, indexed) },
	{ "pending", offsetof(struct query_answer, pending) },
	{ "trouble", offsetof(struct query_answer, trouble) },
	{ "more", offsetof(struct query_answer, has_more) },
	{ "files", offsetof(struct query_answer, files) },
	{ "bytes", offsetof(struct query_answer, bytes) },
	{ "indexBytes", offsetof(struct query_answer, index_bytes) },
};

void query_init(struct index_query *query, enum query_flags flags)
{
	*query = (struct index_query){ .flags = flags,
				       .max_size = MAX_EXACT,
				       .modified_after_ms = -MAX_EXACT };
}

static bool add_number(cJSON *object, const char *key, int64_t number)
{
	return cJSON_AddNumberToObject(object, key, (double)number);
}

static int64_t number_of(const cJSON *object, const char *key)
{
	const cJSON *number = json_member(object, key);

	return cJSON_IsNumber(number)
		       ? (int64_t)fmax(fmin(number->valuedouble, MAX_EXACT), -MAX_EXACT)
		       : 0;
}

static bool add_literals(cJSON *object, const char *key, const struct required_literals *literals)
{
	cJSON *clauses = cJSON_AddArrayToObject(object, key);

	for (unsigned i = 0; clauses && i < literals->count; i++)
		if (!cJSON_AddItemToArray(clauses, cJSON_CreateString(literals->clauses[i])))
			return false;
	return clauses;
}

static void read_literals(const cJSON *clauses, struct required_literals *ret_literals)
{
	const cJSON *clause;

	ret_literals->count = 0;
	cJSON_ArrayForEach(clause, clauses) {
		if (cJSON_IsString(clause) && ret_literals->count < LITERALS_MAX_CLAUSES)
			text_copy(ret_literals->clauses[ret_literals->count++],
				  LITERALS_CLAUSE_SIZE, clause->valuestring);
	}
}

static void read_path(const char *escaped, char ret_path[static PATH_MAX])
{
	char bytes[TEXT_ESCAPED_SIZE(PATH_MAX)];

	text_copy(bytes, sizeof(bytes), escaped ?: "");
	text_copy(ret_path, PATH_MAX, text_unescape(bytes));
}

int query_to_json(const struct index_query *query, cJSON *object)
{
	const bool added = add_number(object, "flags", query->flags) &&
			   json_add_escaped(object, "after", query->after) &&
			   add_number(object, "max", query->max_candidates) &&
			   add_literals(object, "name", &query->name_literals) &&
			   add_literals(object, "content", &query->content_literals) &&
			   cJSON_AddStringToObject(object, "suffixes", query->suffixes) &&
			   add_number(object, "minSize", query->min_size) &&
			   add_number(object, "maxSize", query->max_size) &&
			   add_number(object, "modifiedAfter", query->modified_after_ms);

	return added ? 0 : -ENOMEM;
}

int query_from_json(const cJSON *object, struct index_query *ret_query)
{
	const int64_t max_candidates = number_of(object, "max");
	const char *suffixes = json_string(object, "suffixes");

	if (!suffixes || max_candidates < 0 || max_candidates > QUERY_MAX_CANDIDATES)
		return -EINVAL;

	ret_query->flags = (enum query_flags)(number_of(object, "flags") & UINT8_MAX);
	ret_query->max_candidates = (int)max_candidates;
	read_path(json_string(object, "after"), ret_query->after);
	read_literals(json_member(object, "name"), &ret_query->name_literals);
	read_literals(json_member(object, "content"), &ret_query->content_literals);
	text_copy(ret_query->suffixes, sizeof(ret_query->suffixes), suffixes);
	ret_query->min_size = number_of(object, "minSize");
	ret_query->max_size = number_of(object, "maxSize");
	ret_query->modified_after_ms = number_of(object, "modifiedAfter");
	return 0;
}

static int64_t *answer_number(struct query_answer *answer, size_t index)
{
	return (int64_t *)((char *)answer + answer_numbers[index].offset);
}

int query_answer_to_json(struct query_answer *answer, cJSON *object)
{
	for (size_t i = 0; i < COUNT_OF(answer_numbers); i++)
		if (!add_number(object, answer_numbers[i].key, *answer_number(answer, i)))
			return -ENOMEM;

	if (answer->candidates)
		cJSON_AddItemToObjectCS(object, "candidates", take_ptr(&answer->candidates));
	return 0;
}

void query_answer_from_json(cJSON *object, struct query_answer *ret_answer)
{
	for (size_t i = 0; i < COUNT_OF(answer_numbers); i++)
		*answer_number(ret_answer, i) = number_of(object, answer_numbers[i].key);

	query_answer_release(ret_answer);
	ret_answer->candidates = cJSON_DetachItemFromObjectCaseSensitive(object, "candidates");
}

/* A candidate is one string: HOW as a digit, then the path. */
int query_add_candidate(struct query_answer *answer, const char *path, enum query_flags how)
{
	char text[1 + TEXT_ESCAPED_SIZE(PATH_MAX)];

	*text = (char)('0' + how);
	text_escape(path, text + 1, sizeof(text) - 1);
	if (!answer->candidates && !(answer->candidates = cJSON_CreateArray()))
		return -ENOMEM;
	if (!cJSON_AddItemToArray(answer->candidates, cJSON_CreateString(text)))
		return -ENOMEM;

	int size = sizeof("\"\"");
	for (const char *at = text; *at; at++)
		size += *at == '"' || *at == '\\' ? 2 : 1;
	return size;
}

enum query_flags query_read_candidate(const cJSON *candidate, char ret_path[static PATH_MAX])
{
	read_path(candidate->valuestring + 1, ret_path);
	return (enum query_flags)(*candidate->valuestring - '0');
}

void query_answer_release(struct query_answer *answer)
{
	cJSON_Delete(take_ptr(&answer->candidates));
}
