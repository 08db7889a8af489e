#include "shared/text/text_list.h"

#include <limits.h>

#include "shared/text/text.h"

bool text_list_has(const struct text_list *list, const char *text)
{
	TEXT_LIST_EACH(item, list) {
		if (text_equal(item, text))
			return true;
	}
	return false;
}

int text_list_add(struct text_list *list, const char *text)
{
	return text_list_has(list, text) ? 0 : -argz_add(&list->items, &list->size, text);
}

void text_list_log(const struct text_list *list, const char *before, const char *after)
{
	char escaped[TEXT_ESCAPED_SIZE(PATH_MAX)];

	if (list->size == 0)
		return;
	fprintf(stderr, "wardfs: %s", text_escape(before, escaped, sizeof(escaped)));
	TEXT_LIST_EACH(item, list)
		fprintf(stderr, "%s%s", item == list->items ? "" : ", ",
			text_escape(item, escaped, sizeof(escaped)));
	fprintf(stderr, "%s\n", text_escape(after, escaped, sizeof(escaped)));
}

void text_list_release(struct text_list *list)
{
	free(take_ptr(&list->items));
	list->size = 0;
}

int text_list_append(struct text_list *list, const char *text)
{
	return -argz_add(&list->items, &list->size, text);
}

size_t text_list_count(const struct text_list *list)
{
	return argz_count(list->items, list->size);
}
