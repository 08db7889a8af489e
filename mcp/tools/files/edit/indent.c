/* Maps the indentation of an edit onto that of the file. */
#include "mcp/tools/files/edit/indent.h"

#include "shared/base/macros.h"

#define TAB_COLUMNS 8
#define MAX_COLUMNS 512
#define LOOKAHEAD_LINES 32

/* What one depth of the old text is in the file. */
struct level {
	struct slice indent; /* starts at NULL if no old line has this depth */
	bool is_ambiguous;
};

struct indent_map {
	struct level levels[MAX_COLUMNS + 1];
	int edit_step; /* so many columns of the edit... */
	int file_step; /* ...are so many in the file */
	bool file_has_tabs;
	bool is_literal; /* the old text is indented as the file, bar its first line */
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

static void learn_levels(struct indent_map *map, struct slice matched, struct slice old)
{
	const char *top = old.start;
	bool agrees_somewhere = false;

	map->is_literal = true;
	while (old.length) {
		const struct slice line = slice_take_line(&old);
		const struct slice indent = slice_indent(slice_take_line(&matched));
		struct level *level = &map->levels[depth_of(line)];

		if (is_blank(line))
			continue;
		if (slice_equal(slice_indent(line), indent))
			agrees_somewhere = true;
		else if (line.start != top || depth_of(line) > 0)
			map->is_literal = false;
		level->is_ambiguous |=
			level->indent.start && depth_of(level->indent) != depth_of(indent);
		level->indent = indent;
	}
	map->is_literal &= agrees_somewhere;
}

static int next_level(const struct indent_map *map, int depth)
{
	while (depth <= MAX_COLUMNS && !map->levels[depth].indent.start)
		depth++;
	return depth;
}

static void learn_steps(struct indent_map *map, const struct reindent_input *job)
{
	const struct slice in_old = first_indent(job->old);
	const struct slice in_edit = in_old.length ? in_old : first_indent(job->new);
	const struct slice in_match = first_indent(job->matched);
	const struct slice in_content = first_indent(job->content);
	const int lowest = next_level(map, 0);
	const int second = next_level(map, lowest + 1);

	map->file_has_tabs = has_tab(in_match.length ? in_match : in_content);
	if (second <= MAX_COLUMNS) {
		map->edit_step = second - lowest;
		map->file_step =
			depth_of(map->levels[second].indent) - depth_of(map->levels[lowest].indent);
	} else if (has_tab(in_edit) != map->file_has_tabs) {
		map->edit_step = has_tab(in_edit) ? TAB_COLUMNS
						  : common_step(job->new, common_step(job->old, 0));
		map->file_step = map->file_has_tabs ? TAB_COLUMNS : depth_of(in_content);
	}
	if (map->edit_step <= 0 || map->file_step <= 0)
		map->edit_step = map->file_step = 1;
}

/* Prints LINE, DEEPER columns of the edit deeper than one that the file indents by BASE. */
static void print_shifted(const struct indent_map *map, struct slice line, struct slice base,
			  int deeper, FILE *out)
{
	/* Rounded away from zero, so that no nesting is lost. */
	const int shift = (abs(deeper) * map->file_step + map->edit_step - 1) / map->edit_step;
	int columns = MAX(depth_of(base) + (deeper < 0 ? -shift : shift), 0);

	if (deeper == 0) {
		slice_print(base, out);
	} else {
		for (; map->file_has_tabs && columns >= TAB_COLUMNS; columns -= TAB_COLUMNS)
			fputc('\t', out);
		fprintf(out, "%*s", columns, "");
	}
	slice_print(slice_between(slice_end(slice_indent(line)), slice_end(line)), out);
}

static int nearest_level(const struct indent_map *map, int depth)
{
	while (depth > 0 && !map->levels[depth].indent.start)
		depth--;
	return next_level(map, depth);
}

/* A line of the old text and the file's line for it; both start at NULL if there is none. */
struct counterpart {
	struct slice old;
	struct slice in_file;
};

static int print_line(const struct indent_map *map, struct slice line, struct counterpart was,
		      FILE *out)
{
	const int depth = nearest_level(map, depth_of(line));
	const struct level *level = &map->levels[depth];

	if (was.old.start && slice_equal(line, was.old))
		slice_print(was.in_file, out);
	else if (is_blank(line) || map->is_literal)
		slice_print(line, out);
	else if (!level->is_ambiguous)
		print_shifted(map, line, level->indent, depth_of(line) - depth, out);
	else if (was.old.start && !is_blank(was.old))
		print_shifted(map, line, slice_indent(was.in_file),
			      depth_of(line) - depth_of(was.old), out);
	else
		return -EDOM;
	return 0;
}

static struct counterpart take_next(struct reindent_input *rest)
{
	return (struct counterpart){ slice_take_line(&rest->old), slice_take_line(&rest->matched) };
}

/* Where lines have come or gone: the next old line that is the same as LINE, if one is near. */
static struct counterpart take_same(struct reindent_input *rest, struct slice line)
{
	const int reach = is_blank(line) ? 1 : LOOKAHEAD_LINES;
	struct reindent_input ahead = *rest;

	for (int i = 0; i < reach && ahead.old.length; i++) {
		const struct counterpart next = take_next(&ahead);

		if (slice_equal(next.old, line)) {
			*rest = ahead;
			return next;
		}
	}
	return (struct counterpart){ 0 };
}

static int print_lines(const struct indent_map *map, struct reindent_input rest, FILE *out)
{
	const size_t count = slice_count_newlines(rest.new) + 1;
	const bool is_one_to_one = count == slice_count_newlines(rest.old) + 1;
	int r = 0;

	for (size_t i = 0; r == 0 && i < count; i++) {
		const struct slice line = slice_take_line(&rest.new);

		if (i > 0)
			fputc('\n', out);
		r = print_line(map, line, is_one_to_one ? take_next(&rest) : take_same(&rest, line),
			       out);
	}
	return r;
}

/* Of the lines after the first. */
static int least_depth(struct slice text)
{
	int least = MAX_COLUMNS;

	for (slice_take_line(&text); text.length;) {
		const struct slice line = slice_take_line(&text);

		least = is_blank(line) ? least : MIN(least, depth_of(line));
	}
	return least;
}

int indent_like_file(const struct reindent_input *job, struct buffer *ret_text)
{
	struct reindent_input rest = *job;
	struct indent_map map = { 0 };
	struct slice kept = { job->matched.start, 0 };

	learn_levels(&map, job->matched, job->old);
	learn_steps(&map, job);

	/* An old text that starts after its first line's indentation leaves that alone. */
	if (map.is_literal && depth_of(job->old) == 0 && job->new.length) {
		kept = slice_indent(job->matched);
		rest.matched = slice_between(slice_end(kept), slice_end(job->matched));
	}
	/* A shallower line may then be meant for that first line's block, or for an outer one. */
	if (least_depth(job->new) < MIN(depth_of(kept), least_depth(job->old)))
		return -EDOM;

	FILE *out = buffer_open(ret_text);
	if (!out)
		return -ENOMEM;

	slice_print(kept, out);
	const int r = print_lines(&map, rest, out);
	const int closed = buffer_close(out);

	return closed < 0 ? closed : r;
}
