#include "mcp/files/editing/indent.h"

#include "shared/base/macros.h"

#define TAB_COLUMNS 8
#define MAX_COLUMNS 512

/* What one depth of the old text is in the file. */
struct level {
	struct slice indent; /* starts at NULL if no old line has this depth */
	bool is_ambiguous;
};

struct scale {
	struct level levels[MAX_COLUMNS + 1];
	int edit_step; /* so many columns of the edit... */
	int file_step; /* ...are so many in the file */
	bool file_has_tabs;
	bool is_literal; /* the old text is indented as the file is, perhaps but for its first line
			  */
};

static int depth_of(struct slice line)
{
	const struct slice indent = slice_indent(line);
	int columns = 0;

	for (size_t i = 0; i < indent.length && columns < MAX_COLUMNS; i++)
		columns += indent.start[i] == '\t' ? TAB_COLUMNS - columns % TAB_COLUMNS : 1;
	return columns;
}

static bool is_blank(struct slice line)
{
	return slice_indent(line).length == line.length;
}

/* One space is the inside of a comment, not a level. */
static struct slice first_indent(struct slice text)
{
	while (text.length) {
		const struct slice line = slice_take_line(&text);

		if (!is_blank(line) && depth_of(line) > 1)
			return slice_indent(line);
	}
	return text;
}

static bool has_tab(struct slice indent)
{
	return memchr(indent.start, '\t', indent.length) != NULL;
}

/* The greatest step that divides STEP and the depth of every line. */
static int common_step(struct slice text, int step)
{
	while (text.length) {
		const struct slice line = slice_take_line(&text);

		for (int depth = is_blank(line) ? 0 : depth_of(line); depth;) {
			const int remainder = step % depth;

			step = depth;
			depth = remainder;
		}
	}
	return step;
}

static void learn_levels(struct scale *scale, struct slice matched, struct slice old)
{
	const char *top = old.start;
	bool agrees_somewhere = false;

	scale->is_literal = true;
	while (old.length) {
		const struct slice line = slice_take_line(&old);
		const struct slice indent = slice_indent(slice_take_line(&matched));
		struct level *level = &scale->levels[depth_of(line)];

		if (is_blank(line))
			continue;
		if (slice_equal(slice_indent(line), indent))
			agrees_somewhere = true;
		else if (line.start != top || depth_of(line) > 0)
			scale->is_literal = false;
		level->is_ambiguous |=
			level->indent.start && depth_of(level->indent) != depth_of(indent);
		level->indent = indent;
	}
	scale->is_literal &= agrees_somewhere;
}

static int next_level(const struct scale *scale, int depth)
{
	while (depth <= MAX_COLUMNS && !scale->levels[depth].indent.start)
		depth++;
	return depth;
}

static void learn_steps(struct scale *scale, const struct reindenting *job)
{
	const struct slice in_old = first_indent(job->old);
	const struct slice in_edit = in_old.length ? in_old : first_indent(job->new);
	const struct slice in_match = first_indent(job->matched);
	const struct slice in_content = first_indent(job->content);
	const int lowest = next_level(scale, 0);
	const int second = next_level(scale, lowest + 1);

	scale->file_has_tabs = has_tab(in_match.length ? in_match : in_content);
	if (second <= MAX_COLUMNS) {
		scale->edit_step = second - lowest;
		scale->file_step = depth_of(scale->levels[second].indent) -
				   depth_of(scale->levels[lowest].indent);
	} else if (has_tab(in_edit) != scale->file_has_tabs) {
		scale->edit_step = has_tab(in_edit)
					   ? TAB_COLUMNS
					   : common_step(job->new, common_step(job->old, 0));
		scale->file_step = scale->file_has_tabs ? TAB_COLUMNS : depth_of(in_content);
	}
	if (scale->edit_step <= 0 || scale->file_step <= 0)
		scale->edit_step = scale->file_step = 1;
}

/* Prints LINE, which is DEEPER columns of the edit deeper than one that the file indents by BASE.
 */
static void print_shifted(const struct scale *scale, struct slice line, struct slice base,
			  int deeper, FILE *out)
{
	/* Rounded away from zero, so that no nesting is lost. */
	const int shift =
		(abs(deeper) * scale->file_step + scale->edit_step - 1) / scale->edit_step;
	int columns = MAX(depth_of(base) + (deeper < 0 ? -shift : shift), 0);

	if (deeper == 0) {
		slice_print(base, out);
	} else {
		for (; scale->file_has_tabs && columns >= TAB_COLUMNS; columns -= TAB_COLUMNS)
			fputc('\t', out);
		fprintf(out, "%*s", columns, "");
	}
	slice_print(slice_between(slice_end(slice_indent(line)), slice_end(line)), out);
}

static int nearest_level(const struct scale *scale, int depth)
{
	while (depth > 0 && !scale->levels[depth].indent.start)
		depth--;
	return next_level(scale, depth);
}

/* A line of the old text and the file's line for it; both start at NULL if there is none. */
struct counterpart {
	struct slice old;
	struct slice in_file;
};

static int print_line(const struct scale *scale, struct slice line, struct counterpart was,
		      FILE *out)
{
	const int depth = nearest_level(scale, depth_of(line));
	const struct level *level = &scale->levels[depth];

	if (was.old.start && slice_equal(line, was.old))
		slice_print(was.in_file, out);
	else if (is_blank(line) || scale->is_literal)
		slice_print(line, out);
	else if (!level->is_ambiguous)
		print_shifted(scale, line, level->indent, depth_of(line) - depth, out);
	else if (was.old.start && !is_blank(was.old))
		print_shifted(scale, line, slice_indent(was.in_file),
			      depth_of(line) - depth_of(was.old), out);
	else
		return -EDOM;
	return 0;
}

static size_t count_same_lines(struct slice a, struct slice b, size_t most)
{
	size_t count = 0;

	while (count < most && slice_equal(slice_take_line(&a), slice_take_line(&b)))
		count++;
	return count;
}

/* Lines are paired from the top while they are the same, and then counted from the bottom. */
static int print_lines(const struct scale *scale, struct reindenting job, FILE *out)
{
	const size_t old_count = slice_count_newlines(job.old) + 1;
	const size_t new_count = slice_count_newlines(job.new) + 1;
	const size_t shared = MIN(old_count, new_count);
	const size_t head = count_same_lines(job.old, job.new, shared);

	for (size_t i = 0; i < new_count; i++) {
		const struct slice line = slice_take_line(&job.new);
		struct counterpart was = { 0 };

		if (i == head) {
			job.old = slice_skip_lines(job.old, old_count - shared);
			job.matched = slice_skip_lines(job.matched, old_count - shared);
		}
		if (i < head || i >= head + new_count - shared)
			was = (struct counterpart){ slice_take_line(&job.old),
						    slice_take_line(&job.matched) };
		if (was.old.start && old_count != new_count && !slice_equal(line, was.old))
			was.old.start = NULL;

		if (i > 0)
			fputc('\n', out);
		const int r = print_line(scale, line, was, out);
		if (r < 0)
			return r;
	}
	return 0;
}

int indent_like_file(const struct reindenting *job, struct buffer *ret_text)
{
	struct reindenting rest = *job;
	struct scale scale = { 0 };

	learn_levels(&scale, job->matched, job->old);
	learn_steps(&scale, job);

	FILE *out = buffer_open(ret_text);
	if (!out)
		return -ENOMEM;

	/* An old text that starts after its first line's indentation leaves that alone. */
	if (scale.is_literal && depth_of(job->old) == 0 && job->new.length) {
		const struct slice indent = slice_indent(job->matched);

		slice_print(indent, out);
		rest.matched = slice_between(slice_end(indent), slice_end(job->matched));
	}

	const int r = print_lines(&scale, rest, out);
	return buffer_close(out) ?: r;
}
