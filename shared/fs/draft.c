#include "shared/fs/draft.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "shared/fs/path.h"
#include "shared/fs/stamp.h"
#include "shared/text/text.h"

#define PREFIX "wardfs-"
#define DIGITS 16
#define SUFFIX ".draft"

struct draft_name draft_name_new(dev_t device)
{
	struct draft_name name;

	snprintf(name.text, sizeof(name.text), PREFIX "%08x%08x" SUFFIX, (uint32_t)device,
		 arc4random());
	return name;
}

bool draft_is_path(const char *path)
{
	const char *digits = text_after(path_name(path), PREFIX);

	return digits && strspn(digits, TEXT_LOWER_HEX) == DIGITS &&
	       text_equal(digits + DIGITS, SUFFIX);
}

bool draft_is_on(const char *path, dev_t device)
{
	return draft_is_path(path) &&
	       strtoull(path_name(path) + strlen(PREFIX), NULL, 16) >> 32 == (uint32_t)device;
}

struct draft_basis draft_basis_of(const struct stat *status, bool content_counts)
{
	struct draft_basis basis = { "missing" };

	if (!status)
		return basis;

	const struct stamp stamp = stamp_of(status);
	snprintf(basis.text, sizeof(basis.text), "%o,%ju:%" PRId64 ",%" PRId64 ",%" PRId64 ".",
		 status->st_mode & S_IFMT, (uintmax_t)status->st_ino, stamp.size, stamp.modified_ns,
		 stamp.changed_ns);
	if (!content_counts)
		basis.text[strcspn(basis.text, ":") + 1] = '\0';
	return basis;
}

bool draft_basis_holds(const struct draft_basis *basis, const struct stat *status)
{
	return text_after(draft_basis_of(status, true).text, basis->text) != NULL;
}
