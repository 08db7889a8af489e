#include "launcher/cache/proof.h"

#include <fcntl.h>
#include <inttypes.h>

#include "launcher/cache/cache.h"
#include "launcher/cache/subtree.h"
#include "shared/fs/file.h"
#include "shared/text/text.h"

#define PROOF_LINK "proof"
#define DURABLE_LINK "durable"
#define BOOT_ID_BYTES 36
#define WORD_DIGITS 16

struct boot {
	char id[BOOT_ID_BYTES + 1]; /* "" if it is not known */
};

static struct boot this_boot(void)
{
	auto_close const int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	struct boot boot = { "" };

	file_read_at(fd, boot.id, BOOT_ID_BYTES, 0);
	return boot;
}

/* A sum, since folders are listed in no order. It shows accidents, not attacks. */
static int add_file(int root_fd, const char *path, const struct stat *status, void *context)
{
	uint64_t *sum = context;
	struct digest digest = { "" };
	char line[sizeof(digest.text) + PATH_MAX];

	if (S_ISREG(status->st_mode)) {
		auto_close const int fd = file_open_beneath(root_fd, path, O_RDONLY);
		const int r = fd < 0 ? fd : digest_of_file(fd, NULL, &digest);
		if (r < 0)
			return r;
	}
	snprintf(line, sizeof(line), "%s %s", digest.text, path);
	digest = digest_of_bytes(line, strlen(line), NULL);
	if (!*digest.text)
		return -ENOMEM;

	*sum += strtoull(digest.text + strlen(digest.text) - WORD_DIGITS, NULL, 16);
	return 0;
}

int proof_write(int entry_fd)
{
	char text[WORD_DIGITS + 1 + sizeof(struct boot)];
	uint64_t sum = 0;

	const int r = subtree_visit(entry_fd, CACHE_FILES, add_file, &sum);

	snprintf(text, sizeof(text), "%" PRIx64 " %s", sum, this_boot().id);
	return r ?: checked(symlinkat(text, entry_fd, PROOF_LINK));
}

bool proof_holds(int entry_fd)
{
	char text[PATH_MAX];
	uint64_t sum = 0;

	if (file_read_link(entry_fd, DURABLE_LINK, text) >= 0)
		return true;
	if (file_read_link(entry_fd, PROOF_LINK, text) < 0)
		return false;

	char *rest;
	const uint64_t expected = strtoull(text, &rest, 16);
	const char *made_in = text_after(rest, " ") ?: "";
	const struct boot boot = this_boot();
	const bool knows_boots = *boot.id && *made_in;

	if (knows_boots && text_equal(made_in, boot.id))
		return true;
	if (subtree_visit(entry_fd, CACHE_FILES, add_file, &sum) < 0 || sum != expected)
		return false;
	if (knows_boots)
		(void)!symlinkat("yes", entry_fd, DURABLE_LINK);
	return true;
}
