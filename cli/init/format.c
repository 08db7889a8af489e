#include "cli/init/format.h"

#include <ctype.h>

/* Not cJSON's printer, which leaves DEL as it is; TOML forbids that. */
static void put_string(FILE *out, const char *text)
{
	fputc('"', out);
	for (; *text; text++) {
		if (iscntrl((unsigned char)*text))
			fprintf(out, "\\u%04x", *text);
		else
			fprintf(out, *text == '"' || *text == '\\' ? "\\%c" : "%c", *text);
	}
	fputc('"', out);
}

void format_put_value(FILE *out, const cJSON *value)
{
	const cJSON *item;

	if (cJSON_IsString(value))
		return put_string(out, value->valuestring);

	fputc('[', out);
	cJSON_ArrayForEach(item, value) {
		put_string(out, item->valuestring);
		fputs(item->next ? ", " : "", out);
	}
	fputc(']', out);
}
