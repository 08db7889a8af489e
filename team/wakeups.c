/* The FIFOs through which a change to the team wakes the calls that wait for it. */
#include "team/wakeups.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "shared/fs/folder.h"
#include "shared/text/digest.h"
#include "shared/text/text.h"
#include "team/internal.h"

#define MAX_WAKEUPS 512 /* of one name, which may have several views */

/* PROJECT.KIND.KEY.UNIQUE.OWNER, or a piece of that. Identifiers are too long, so are hashed. */
struct wakeup_name {
	char text[96];
};

static void name_append(struct wakeup_name *name, const char *id)
{
	const size_t used = strlen(name->text);
	char hash[DIGEST_HEX_SIZE];

	sha256_hex(id, strlen(id), hash);
	snprintf(name->text + used, sizeof(name->text) - used, "%.12s.", hash);
}

static struct wakeup_name name_of_topic(const struct wakeup_topic *topic)
{
	static const char *const kinds[] = {
		[WAKEUP_PROJECT] = "project",
		[WAKEUP_INBOX] = "inbox",
		[WAKEUP_RESOURCE] = "resource",
	};
	const char *const parts[] = { topic->project, kinds[topic->kind], topic->key };
	struct wakeup_name name = { "" };

	for (size_t i = 0; i < COUNT_OF(parts) && parts[i]; i++)
		name_append(&name, parts[i]);
	return name;
}

static int count_owned(int folder_fd, const struct wakeup_name *owner)
{
	auto_listing struct listing wakeups = { 0 };
	int count = 0;

	listing_read(folder_fd, "", &wakeups);
	for (int i = 0; i < wakeups.count; i++)
		count += text_ends_with(wakeups.entries[i]->d_name, owner->text);
	return count;
}

/* Opened for writing too, it never shows a hang-up, and a write raises no SIGPIPE. */
static int wakeup_open(int folder_fd, const char *name, int access)
{
	return checked(openat(folder_fd, name, access | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
}

int wakeups_register(int folder_fd, const struct wakeup_topic *topic, const char *owner)
{
	struct wakeup_name suffix = { "" };
	struct wakeup_name name;

	name_append(&suffix, owner);
	if (count_owned(folder_fd, &suffix) >= MAX_WAKEUPS) {
		wakeups_sweep(folder_fd);
		if (count_owned(folder_fd, &suffix) >= MAX_WAKEUPS)
			return -EBUSY;
	}

	snprintf(name.text, sizeof(name.text), "%s%" PRIx64 ".%s", name_of_topic(topic).text,
		 team_random_number(), suffix.text);
	if (mkfifoat(folder_fd, name.text, 0600) < 0)
		return last_error();
	return wakeup_open(folder_fd, name.text, O_RDWR);
}

void wakeups_signal(int folder_fd, const struct wakeup_topic *topic)
{
	const struct wakeup_name prefix = name_of_topic(topic);
	auto_listing struct listing wakeups = { 0 };

	listing_read(folder_fd, "", &wakeups);
	for (int i = 0; i < wakeups.count; i++) {
		const char *name = wakeups.entries[i]->d_name;

		if (!text_after(name, prefix.text))
			continue;

		auto_close const int fd = wakeup_open(folder_fd, name, O_RDWR);
		if (fd >= 0 && write(fd, "", 1) == 1)
			unlinkat(folder_fd, name, 0);
	}
}

void wakeups_sweep(int folder_fd)
{
	auto_listing struct listing wakeups = { 0 };

	listing_read(folder_fd, "", &wakeups);
	for (int i = 0; i < wakeups.count; i++) {
		const char *name = wakeups.entries[i]->d_name;
		auto_close const int fd = wakeup_open(folder_fd, name, O_WRONLY);

		if (fd == -ENXIO || fd == -EACCES)
			unlinkat(folder_fd, name, 0);
	}
}
