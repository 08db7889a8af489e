/* Printing that every command needs. */
#include "cli/output.h"

#include "shared/base/scope.h"
#include "shared/text/log.h"

int print_json_line(const cJSON *value)
{
	auto_free char *line = cJSON_PrintUnformatted(value);

	if (!line) {
		log_line("cannot print JSON: %s", strerror(ENOMEM));
		return -ENOMEM;
	}
	puts(line);
	return 0;
}

struct shown escaped(const char *bytes)
{
	struct shown shown;

	text_escape(bytes, shown.text, sizeof(shown.text));
	return shown;
}
