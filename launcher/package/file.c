/* A bundle on disk. It is hashed again only when its inode, size or times have changed. */
#include <fcntl.h>
#include <inttypes.h>

#include "launcher/failure.h"
#include "launcher/package/internal.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

struct file_key {
	char text[128];
};

static struct file_key key_of(const struct package *package)
{
	const struct stamp *stamp = &package->file_stamp;
	struct stat status = { 0 };
	struct file_key key;

	fstat(package->file_fd, &status);
	snprintf(key.text, sizeof(key.text), "file %ju %ju %" PRId64 " %" PRId64 " %" PRId64,
		 (uintmax_t)status.st_dev, (uintmax_t)status.st_ino, stamp->size,
		 stamp->modified_ns, stamp->changed_ns);
	return key;
}

/* A change within the same tick of the filesystem's clock would leave the stamp as it is. */
static bool is_settled(const struct stamp *stamp)
{
	const bool is_coarse = stamp->changed_ns % NS_PER_SECOND == 0;

	return clock_wall_ns() - stamp->changed_ns >
	       (is_coarse ? 2 * NS_PER_SECOND : 20 * NS_PER_MS);
}

static int open_file(struct package *package, struct error *error)
{
	const char *path = package->request.reference.name;
	struct stat status;

	package->file_fd = checked(open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
	if (package->file_fd < 0 || fstat(package->file_fd, &status) < 0)
		return error_set(error, FAILURE_USAGE, "cannot open %s: %m", path);
	if (!S_ISREG(status.st_mode))
		return error_set(error, FAILURE_USAGE,
				 "%s is no file; make a bundle of a folder with mcpb pack", path);

	package->file_stamp = stamp_of(&status);
	package->bundle.size = status.st_size;
	return package_check_size(package, status.st_size, error);
}

int file_resolve(struct package *package, struct error *error)
{
	const char *path = package->request.reference.name;

	package->kind = PACKAGE_MCPB;
	text_escape(path_name(path), package->name, sizeof(package->name));
	strcpy(package->origin, "local");

	int r = open_file(package, error);
	if (r < 0)
		return r;

	package_recall_digest(package, key_of(package).text);
	if (package_hold_cached(package))
		return 0;

	package->is_worth_noting = is_settled(&package->file_stamp);
	r = digest_of_file(package->file_fd, NULL, &package->bundle.digest);
	if (r < 0)
		return error_wrap(error, r, "cannot read %s", path);

	package_hold_cached(package);
	return 0;
}

void file_remember(const struct package *package)
{
	package_note_digest(package, key_of(package).text);
}
