#include "cli/check/files.h"

#include "shared/base/array.h"

int files_add(struct checked_files *files, const char *path, struct checked_file file)
{
	if (!ARRAY_MAKE_ROOM(files->items, files->count))
		return -ENOMEM;
	file.path = strdup(path);
	if (!file.path)
		return -ENOMEM;
	files->items[files->count++] = file;
	return 0;
}

void files_release(struct checked_files *files)
{
	for (size_t i = 0; i < files->count; i++) {
		free(files->items[i].path);
		free(files->items[i].fix_failure);
		check_result_clear(&files->items[i].result);
	}
	free(files->items);
}

static const char *why_left_out(const struct checked_file *file)
{
	if (file->state == FILE_UNREADABLE)
		return file->failure == -EFBIG ? "it is larger than 8 MiB"
					       : strerrordesc_np(-file->failure);
	if (file->state == FILE_BLOCKED && file->is_named)
		return "policy keeps it from being read; wardfs explain says why";
	return file->fix_failure;
}

int files_each_omission(const struct checked_files *files,
			int (*visit)(const struct omission *omission, void *context), void *context)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < files->count; i++) {
		const struct checked_file *file = &files->items[i];
		const char *reason = why_left_out(file);

		if (reason)
			r = visit(&(struct omission){ .file = file, .reason = reason }, context);
		for (size_t n = 0; r == 0 && n < file->result.not_run_count; n++) {
			const struct not_run *part = &file->result.not_run[n];

			r = visit(&(struct omission){ file, part->checker, part->program,
						      part->reason },
				  context);
		}
	}
	return r;
}

struct totals files_total(const struct checked_files *files)
{
	struct totals totals = { 0 };

	for (size_t i = 0; i < files->count; i++) {
		const struct checked_file *file = &files->items[i];
		const struct findings *findings = &file->result.findings;

		totals.checked += file->state == FILE_CHECKED;
		totals.blocked += file->state == FILE_BLOCKED;
		totals.ignored += file->state == FILE_IGNORED;
		totals.omissions += file->result.not_run_count + (why_left_out(file) != NULL);
		totals.fixed += file->fixed_count;
		for (size_t n = 0; n < findings->count; n++) {
			totals.of_severity[findings->items[n].severity]++;
			totals.fixable += findings->items[n].replacement != NULL;
		}
	}
	return totals;
}
