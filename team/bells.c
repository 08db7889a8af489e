#include "team/bells.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "shared/fs/folder.h"
#include "shared/text/digest.h"
#include "shared/text/text.h"
#include "team/internal.h"

#define MAX_BELLS 512 /* of one name, which may have several views */

/* PROJECT.KIND.KEY.UNIQUE.OWNER, or a piece of that. Identifiers are too long, so are hashed. */
struct bell_name {
	char text[96];
};

static void name_append(struct bell_name *name, const char *id)
{
	const size_t used = strlen(name->text);
	char hash[DIGEST_HEX_SIZE];

	sha256_hex(id, strlen(id), hash);
	snprintf(name->text + used, sizeof(name->text) - used, "%.12s.", hash);
}

static struct bell_name name_of_topic(const struct bell_topic *topic)
{
	static const char *const kinds[] = {
		[BELL_PROJECT] = "project",
		[BELL_INBOX] = "inbox",
		[BELL_RESOURCE] = "resource",
	};
	const char *const parts[] = { topic->project, kinds[topic->kind], topic->key };
	struct bell_name name = { "" };

	for (size_t i = 0; i < COUNT_OF(parts) && parts[i]; i++)
		name_append(&name, parts[i]);
	return name;
}

static int count_owned(int folder_fd, const struct bell_name *owner)
{
	auto_listing struct listing bells = { 0 };
	int count = 0;

	listing_read(folder_fd, "", &bells);
	for (int i = 0; i < bells.count; i++)
		count += text_ends_with(bells.entries[i]->d_name, owner->text);
	return count;
}

/* Opened for writing too, it never shows a hang-up, and a write raises no SIGPIPE. */
static int bell_open(int folder_fd, const char *name, int access)
{
	return checked(openat(folder_fd, name, access | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
}

int bells_hang(int folder_fd, const struct bell_topic *topic, const char *owner)
{
	struct bell_name suffix = { "" };
	struct bell_name name;

	name_append(&suffix, owner);
	if (count_owned(folder_fd, &suffix) >= MAX_BELLS) {
		bells_sweep(folder_fd);
		if (count_owned(folder_fd, &suffix) >= MAX_BELLS)
			return -EBUSY;
	}

	snprintf(name.text, sizeof(name.text), "%s%" PRIx64 ".%s", name_of_topic(topic).text,
		 team_random_number(), suffix.text);
	return checked(mkfifoat(folder_fd, name.text, 0600))
		       ?: bell_open(folder_fd, name.text, O_RDWR);
}

void bells_ring(int folder_fd, const struct bell_topic *topic)
{
	const struct bell_name prefix = name_of_topic(topic);
	auto_listing struct listing bells = { 0 };

	listing_read(folder_fd, "", &bells);
	for (int i = 0; i < bells.count; i++) {
		const char *name = bells.entries[i]->d_name;

		if (!text_after(name, prefix.text))
			continue;

		auto_close const int fd = bell_open(folder_fd, name, O_RDWR);
		if (fd >= 0 && write(fd, "", 1) == 1)
			unlinkat(folder_fd, name, 0);
	}
}

void bells_sweep(int folder_fd)
{
	auto_listing struct listing bells = { 0 };

	listing_read(folder_fd, "", &bells);
	for (int i = 0; i < bells.count; i++) {
		const char *name = bells.entries[i]->d_name;
		auto_close const int fd = bell_open(folder_fd, name, O_WRONLY);

		if (fd == -ENXIO || fd == -EACCES)
			unlinkat(folder_fd, name, 0);
	}
}
