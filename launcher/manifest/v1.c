/* The two forms of a /v1 registry: one with "entrypoints", and a later one with a "runtime". */
#include <sys/utsname.h>

#include "jail/limits/quantity.h"
#include "launcher/manifest/reader.h"
#include "shared/base/clock.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define MAX_SCORE 100

/* Manifests name architectures as Go does. */
static const struct {
	const char *kernels;
	const char *gos;
} architectures[] = { { "x86_64", "amd64" }, { "aarch64", "arm64" }, { "i686", "386" } };

static bool is_our_architecture(const char *name)
{
	struct utsname system = { 0 };

	uname(&system);
	for (size_t i = 0; i < COUNT_OF(architectures); i++)
		if (text_equal(system.machine, architectures[i].kernels) &&
		    strcasecmp(name, architectures[i].gos) == 0)
			return true;
	return strcasecmp(name, system.machine) == 0;
}

/* Failing one for this architecture, any for Linux may be a script. */
static const cJSON *choose_entrypoint(struct reader *reader, const cJSON *entrypoints)
{
	const cJSON *spare = NULL;

	for (const cJSON *each = json_first(entrypoints); each; each = each->next) {
		if (strcasecmp(reader_needed_text(reader, each, "os"), "linux") != 0)
			continue;
		if (is_our_architecture(reader_text(reader, each, "arch") ?: ""))
			return each;
		spare = spare ?: each;
	}
	if (!spare)
		reader_complain(reader, "\"entrypoints\" has none for Linux");
	return spare;
}

static int64_t read_amount(struct reader *reader, const cJSON *parent, const char *key,
			   const struct quantity *quantity)
{
	const char *text = reader_text(reader, parent, key);
	int64_t value = 0;

	if (text && *text && !quantity_parse_or_zero(quantity, text, &value))
		reader_complain(reader, "\"%s\" must be %s", key, quantity->wanted);
	return value;
}

static void read_transport(struct reader *reader, const cJSON *transport)
{
	const char *type = reader_text(reader, transport, "type") ?: "stdio";

	if (strcasecmp(type, "http") == 0)
		reader_set_port(reader, reader_count(reader, transport, "port"));
	else if (strcasecmp(type, "stdio") != 0)
		reader_complain(reader, "its transport must be stdio or http, not \"%.80s\"", type);
}

static void read_first_form(struct reader *reader, const cJSON *document)
{
	const cJSON *entrypoint =
		choose_entrypoint(reader, reader_array(reader, document, "entrypoints"));
	const cJSON *permissions = reader_object(reader, document, "permissions_requested");
	const cJSON *limits = reader_object(reader, document, "limits_recommended");

	reader_add_argument(
		reader, (struct word){ .text = reader_needed_text(reader, entrypoint, "command") });
	reader_add_arguments(reader, reader_texts(reader, entrypoint, "args"), WORD_LITERAL);
	reader->manifest->requests = (struct requests){
		.hosts = reader_texts(reader, permissions, "network"),
		.variables = reader_texts(reader, permissions, "environment"),
		.readable = reader_texts(reader, permissions, "filesystem_read"),
		.writable = reader_texts(reader, permissions, "filesystem"),
		.subprocess = reader_boolean(reader, permissions, "subprocess"),
		.limits = {
			.time_ns = read_amount(reader, limits, "timeout", &quantity_nanoseconds),
			.memory_bytes = read_amount(reader, limits, "max_memory", &quantity_bytes),
			.processes = reader_count(reader, limits, "max_pids"),
			.open_files = reader_count(reader, limits, "max_fds"),
			.millicores = reader_count(reader, limits, "max_cpu"),
		},
	};
}

/* An absolute folder is one of the container that the manifest was written for. */
static void read_workdir(struct reader *reader, const char *workdir)
{
	if (workdir && *workdir != '/' && path_push(reader->manifest->folder, workdir) < 0)
		reader_complain(reader, "\"workdir\" is too long");
}

static void read_later_form(struct reader *reader, const cJSON *document)
{
	const cJSON *runtime = reader_object(reader, document, "runtime");
	const char *system = reader_text(reader, reader_object(reader, runtime, "platform"), "os");
	const cJSON *entrypoint = reader_object(reader, document, "entrypoint");
	const cJSON *command = reader_texts(reader, entrypoint, "command");
	const cJSON *permissions = reader_object(reader, document, "permissions");
	const cJSON *network = reader_object(reader, permissions, "network");
	const cJSON *files = reader_object(reader, permissions, "filesystem");
	const cJSON *resources = reader_object(reader, document, "resources");
	const int64_t seconds = reader_count(reader, resources, "timeout_seconds");

	if (!json_first(command))
		reader_complain(reader, "\"entrypoint\" has no \"command\"");
	if (text_equal(reader_text(reader, runtime, "type") ?: "", "binary") && system && *system &&
	    strcasecmp(system, "linux") != 0)
		reader_complain(reader, "its program is for %.80s, not for Linux", system);

	reader_add_arguments(reader, command, WORD_LITERAL);
	reader_add_arguments(reader, reader_texts(reader, entrypoint, "args"), WORD_LITERAL);
	reader_add_variables(reader, reader_object(reader, entrypoint, "env"), WORD_LITERAL);
	read_workdir(reader, reader_text(reader, entrypoint, "workdir"));
	reader->manifest->requests = (struct requests){
		.hosts = reader_texts(reader, network, "outbound"),
		.variables = reader_texts(reader, permissions, "env_vars"),
		.readable = reader_texts(reader, files, "read"),
		.writable = reader_texts(reader, files, "write"),
		.subprocess = json_first(reader_texts(reader, files, "execute")) != NULL,
		.limits = {
			.time_ns = seconds * NS_PER_SECOND,
			.memory_bytes = reader_count(reader, resources, "memory_mb") * (int64_t)MIB,
			.millicores = reader_count(reader, resources, "cpu_millicores"),
		},
	};
}

void read_v1(struct reader *reader, const cJSON *document)
{
	const cJSON *certification = reader_object(reader, document, "certification");
	const int64_t score = reader_count(reader, certification, "score");

	strcpy(reader->manifest->folder, MANIFEST_FOLDER);
	if (json_member(certification, "score"))
		reader->manifest->score = (int)MIN(score, MAX_SCORE);
	read_transport(reader, reader_object(reader, document, "transport"));
	if (json_member(document, "runtime"))
		read_later_form(reader, document);
	else
		read_first_form(reader, document);
}
