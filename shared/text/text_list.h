/* Texts in the order of their adding, each once. For short lists. */
#pragma once

#include <argz.h>
#include <stdbool.h>

#include "shared/base/scope.h"

/* A zeroed one is empty. */
struct text_list {
	char *items; /* an argz vector */
	size_t size;
};

#define TEXT_LIST_EACH(item, list) \
	for (const char *(item) = NULL; ((item) = argz_next((list)->items, (list)->size, item));)

int text_list_add(struct text_list *list, const char *text);

/* Adds TEXT even if the list has it already. */
int text_list_append(struct text_list *list, const char *text);
size_t text_list_count(const struct text_list *list);
bool text_list_has(const struct text_list *list, const char *text);

/* As log_line, with all the items between two texts. An empty list prints nothing. */
void text_list_log(const struct text_list *list, const char *before, const char *after);

void text_list_release(struct text_list *list);
#define auto_text_list scoped(text_list_release)
