#include "shared/base/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

static bool load(const struct library *library)
{
	void *handle = dlopen(library->file, RTLD_LAZY);

	for (size_t i = 0; handle && library->names[i]; i++) {
		const void *function = dlsym(handle, library->names[i]);

		if (!function)
			return false;
		memcpy((char *)library->functions + i * sizeof(function), &function,
		       sizeof(function));
	}
	return handle && (!library->start || library->start());
}

int library_load(struct library *library, struct error *error)
{
	pthread_mutex_lock(&library->lock);
	library->is_ready = library->is_ready || load(library);
	const bool is_ready = library->is_ready;
	pthread_mutex_unlock(&library->lock);

	return is_ready ? 0
			: error_set(error, -ENOPKG, "cannot load %s; install %.*s", library->file,
				    (int)strcspn(library->file, "."), library->file);
}
