#include "cli/summary.h"

#include "shared/base/text.h"
#include "shared/control/client.h"

#define REFUSALS_SHOWN 5
#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+/:@"

cJSON *summary_collect(const char *control_socket)
{
	struct error ignored;
	auto_close const int connection = control_connect(control_socket, &ignored);
	auto_json cJSON *summary = NULL;

	return connection >= 0 && control_summary(connection, &summary) == 0 ? take_ptr(&summary)
									     : NULL;
}

/* The texts are in their escaped form. A remedy's PATH becomes the path, ready to be pasted. */
static void print_refusal(const char *path, const char *rule, const char *remedy)
{
	const char *place = strstr(remedy, "PATH");
	const bool is_plain = !path[strspn(path, SHELL_SAFE)];

	fprintf(stderr, "wardfs: refused %s (%s): ", path, rule);
	if (place && is_plain && strstr(remedy, "--"))
		fprintf(stderr, "%.*s%s%s\n", (int)(place - remedy), remedy, path,
			place + strlen("PATH"));
	else
		fprintf(stderr, "%s\n", remedy);
}

static void print_refusals(const cJSON *summary)
{
	const cJSON *count = json_member(summary, "refusedPaths");
	const cJSON *row;
	int shown = 0;

	cJSON_ArrayForEach(row, json_member(summary, "refused")) {
		const cJSON *denial = json_member(row, "denial");

		if (shown == REFUSALS_SHOWN)
			break;
		print_refusal(json_string(row, "path"), json_string(denial, "rule"),
			      json_string(denial, "remedy"));
		shown++;
	}
	if (count && count->valueint > shown)
		log_line("refused %d more; see wardfs audit --run last --result denied",
			 count->valueint - shown);
}

void summary_print(UNUSED const struct config *config, const cJSON *summary, UNUSED bool main)
{
	print_refusals(summary);
}
