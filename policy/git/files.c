#include "policy/git/files.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>

#include "shared/base/error.h"
#include "shared/base/macros.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/digest.h"
#include "shared/text/text.h"

#define WORKTREE_RECORDS \
	"worktrees/+([!/])/@(+([A-Z_])|index|commondir|gitdir|locked|logs/*|refs/*)"

#define SHA1_DIGITS 40
#define SHA256_DIGITS 64
#define MAX_SMALL_FILE_BYTES (4 * MIB)
#define MAX_BLOB_BYTES (64 * MIB)

DEFINE_SCOPED(EVP_MD_CTX, EVP_MD_CTX_free)

int git_file_read(int root_fd, const char *path, struct content *ret_content)
{
	const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
	auto_close const int fd = root_fd == AT_FDCWD ? checked(open(path, flags))
						      : file_open_beneath(root_fd, path, flags);
	struct stat status;

	if (fd < 0)
		return fd;
	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return -EINVAL;

	const ssize_t length = file_read_all(fd, MAX_SMALL_FILE_BYTES, &ret_content->bytes);
	ret_content->length = (size_t)MAX(length, 0);
	return (int)MIN(length, 0);
}

void git_trim_line_ends(char *text)
{
	for (size_t length = strlen(text); length && strchr("\r\n", text[length - 1]);)
		text[--length] = '\0';
}

bool git_folder_holds(int root_fd, const char *folder, const char *name)
{
	char path[PATH_MAX];
	struct stat status;

	return path_join(path, folder, name) == 0 && file_stat_beneath(root_fd, path, &status) == 0;
}

bool git_is_checkout(int root_fd, const char *folder)
{
	return git_folder_holds(root_fd, folder, ".git");
}

bool git_keeps_record_at(int root_fd, const char *path)
{
	char folder[PATH_MAX];

	strcpy(folder, path);
	while (*folder) {
		path_pop(folder);

		const char *rest = path_below(path, folder);
		if ((text_after(rest, "refs/") || text_after(rest, "logs/refs/") ||
		     fnmatch(WORKTREE_RECORDS, rest, FNM_EXTMATCH) == 0) &&
		    git_folder_holds(root_fd, folder, "HEAD") &&
		    git_folder_holds(root_fd, folder, "objects") &&
		    git_folder_holds(root_fd, folder, "refs"))
			return true;
	}
	return false;
}

bool git_record_is_plausible(int fd)
{
	char start[PATH_MAX];
	const ssize_t length = pread(fd, start, sizeof(start) - 1, 0);
	if (length <= 0)
		return length == 0;
	start[length] = '\0';

	const size_t digits = strspn(start, TEXT_LOWER_HEX);
	if (digits == SHA1_DIGITS || digits == SHA256_DIGITS)
		return isspace((unsigned char)start[digits]);

	/* A symbolic ref; and a worktree's index, commondir and gitdir. */
	return text_after(start, "ref: refs/") || text_equal(start, "DIRC") ||
	       text_equal(start, "../..\n") || (*start == '/' && text_ends_with(start, "/.git\n"));
}

static bool hashes_to(const char *content, size_t length, const char *object_id)
{
	const EVP_MD *algorithm = strlen(object_id) == SHA1_DIGITS ? EVP_sha1() : EVP_sha256();
	scoped(EVP_MD_CTX_free_scoped) EVP_MD_CTX *hash = EVP_MD_CTX_new();
	unsigned char digest[EVP_MAX_MD_SIZE];
	char hex[DIGEST_HEX_SIZE];
	char header[32];
	unsigned size;

	snprintf(header, sizeof(header), "blob %zu", length);
	if (!hash || !EVP_DigestInit(hash, algorithm) ||
	    !EVP_DigestUpdate(hash, header, strlen(header) + 1) ||
	    !EVP_DigestUpdate(hash, content, length) || !EVP_DigestFinal(hash, digest, &size))
		return false;

	hex_encode(digest, size, hex);
	return text_equal(hex, object_id);
}

/* CONTENT is followed by a NUL. */
static size_t drop_carriage_returns(char *content, size_t length)
{
	size_t kept = 0;

	for (size_t i = 0; i < length; i++)
		if (content[i] != '\r' || content[i + 1] != '\n')
			content[kept++] = content[i];
	return kept;
}

bool git_blob_matches(int fd, const char *object_id)
{
	auto_free char *content = NULL;
	const ssize_t length = file_read_all(fd, MAX_BLOB_BYTES, &content);

	return length >= 0 &&
	       (hashes_to(content, (size_t)length, object_id) ||
		hashes_to(content, drop_carriage_returns(content, (size_t)length), object_id));
}

#define MAX_HOOK_BYTES 1024
#define OPENING "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { "
#define MESSAGE_CHARACTERS TEXT_ALPHANUMERIC " '().,/;-"

bool git_lfs_installs(const char *hook_name)
{
	return fnmatch("@(pre-push|post-checkout|post-commit|post-merge)", hook_name,
		       FNM_EXTMATCH) == 0;
}

/* The wording changes between versions. None of these characters is special within quotes. */
static const char *skip_message(const char *text)
{
	for (;;) {
		text += strspn(text, MESSAGE_CHARACTERS);
		if (!text_after(text, "\\n"))
			return text;
		text += strlen("\\n");
	}
}

bool git_lfs_is_stock_hook(const char *hook_name, const struct content *content)
{
	static const char *const openings[] = {
		OPENING "echo >&2 \"",
		OPENING "printf >&2 \"\\n%s\\n\\n\" \"",
		OPENING "printf >&2 \"",
	};
	char text[MAX_HOOK_BYTES];
	char ending[MAX_HOOK_BYTES];

	if (!git_lfs_installs(hook_name) || content->length >= sizeof(text) ||
	    memchr(content->bytes, '\0', content->length))
		return false;

	memcpy(text, content->bytes, content->length);
	text[content->length] = '\0';
	snprintf(ending, sizeof(ending), "\"; exit 2; }\ngit lfs %s \"$@\"\n", hook_name);
	for (size_t i = 0; i < COUNT_OF(openings); i++) {
		const char *message = text_after(text, openings[i]);

		if (message)
			return text_equal(skip_message(message), ending);
	}
	return false;
}
