#include "policy/shown_paths.h"

#include <sys/mman.h>

#include "shared/base/macros.h"
#include "shared/fs/path.h"

struct shown_paths {
	bool overflowed;
	size_t length;
	char entries[MIB]; /* each is a kind's byte, a path and a NUL */
};

struct shown_paths *shown_paths_new(void)
{
	struct shown_paths *shown = mmap(NULL, sizeof(*shown), PROT_READ | PROT_WRITE,
					 MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	return shown == MAP_FAILED ? NULL : shown;
}

void shown_paths_free(struct shown_paths *shown)
{
	if (shown)
		munmap(shown, sizeof(*shown));
}

void shown_paths_add(struct shown_paths *shown, const char *path, enum shown_kind kind)
{
	const size_t size = strlen(path) + 2;

	if (size > sizeof(shown->entries) - shown->length) {
		shown->overflowed = true;
		return;
	}
	shown->entries[shown->length] = (char)kind;
	strcpy(shown->entries + shown->length + 1, path);
	shown->length += size;
}

struct shown_place shown_paths_find(const struct shown_paths *shown, const char *path)
{
	struct shown_place place = { .kind = SHOWN_NOT };

	if (!shown || shown->overflowed)
		return place;

	for (size_t at = 0; at < shown->length;) {
		const enum shown_kind kind = (enum shown_kind)shown->entries[at];
		const char *folder = shown->entries + at + 1;

		at += strlen(folder) + 2;
		if (kind == SHOWN_NOT && path_below(folder, path))
			place.holds_masked = true;
		if (path_below(path, folder) &&
		    (!place.folder || path_below(folder, place.folder))) {
			place.kind = kind;
			place.folder = folder;
		}
	}
	return place;
}
