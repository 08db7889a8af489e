/* Small JSON files, of up to DOCUMENT_MAX_BYTES. */
#include "launcher/document.h"

#include <fcntl.h>

#include "shared/fs/file.h"
#include "shared/text/text.h"

#define MAX_COUNT 0x1p53

int document_read(int folder_fd, const char *path, cJSON **ret_document, struct error *error)
{
	auto_close const int fd =
		checked(openat(folder_fd, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
	auto_free char *text = NULL;
	struct error cause;

	const ssize_t length = fd < 0 ? fd : file_read_all(fd, DOCUMENT_MAX_BYTES, &text);
	if (length < 0)
		return error_wrap(error, (int)length, "cannot read %s", path);

	const int r = json_parse(text, (size_t)length, ret_document, &cause);

	return r < 0 ? error_set(error, r, "%s: %s", path, cause.message) : 0;
}

int document_write(int folder_fd, const char *path, const cJSON *document)
{
	auto_free char *text = cJSON_PrintUnformatted(document);
	if (!text)
		return -ENOMEM;

	auto_close const int fd =
		checked(openat(folder_fd, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));

	return fd < 0 ? fd : file_write_all(fd, text, strlen(text));
}

void document_copy_string(const cJSON *object, const char *key, char *buffer, size_t size)
{
	text_escape(json_string(object, key) ?: "", buffer, size);
}

int64_t document_count(const cJSON *object, const char *key)
{
	const double number = cJSON_GetNumberValue(json_member(object, key));

	return number > 0 ? (int64_t)MIN(number, MAX_COUNT) : 0;
}
