#include "tests/fuzz/fuzz.h"

#include <fcntl.h>

#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

void fuzz_enter_scratch(void)
{
	char home[PATH_MAX];

	assert(path_join(home, getenv("TMPDIR") ?: "/tmp", "wardfs-fuzz-XXXXXX") == 0);
	assert(mkdtemp(home) && chdir(home) == 0 && mkdir("workspace", 0700) == 0);
	assert(clearenv() == 0 && setenv("HOME", home, true) == 0);
}

void fuzz_write_file(const char *path, const void *bytes, size_t size)
{
	unlink(path); /* ext4 syncs a file that is truncated and written again */
	auto_close const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	assert(fd >= 0 && file_write_all(fd, bytes, size) == 0);
}

char *fuzz_text(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);

	assert(text);
	return text;
}

void fuzz_check_round_trip(const cJSON *value)
{
	auto_free char *text = cJSON_PrintUnformatted(value);
	auto_json cJSON *parsed = NULL;
	struct error error;

	assert(text && !strchr(text, '\n'));
	assert(json_parse(text, strlen(text), &parsed, &error) == 0);

	auto_free char *again = cJSON_PrintUnformatted(parsed);
	assert(text_equal(text, again));
}
