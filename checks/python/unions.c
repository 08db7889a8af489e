#include "checks/python/unions.h"

#include "checks/python/outline.h"
#include "checks/python/place.h"
#include "checks/python/values.h"
#include "shared/text/text.h"

/* Any other name in lower case, such as callable or numpy.array, may be a function. */
static const char *const lower_case_classes[] = {
	"bool",	      "bytearray", "bytes",    "complex", "date",      "datetime", "defaultdict",
	"deque",      "dict",	   "dtype",    "float",	  "frozenset", "int",	   "list",
	"memoryview", "ndarray",   "object",   "range",	  "set",       "slice",	   "str",
	"time",	      "timedelta", "timezone", "tuple",	  "type",      "tzinfo",   NULL,
};

static const char *const factories[] = {
	"Array",     "Barrier",	    "BoundedSemaphore",
	"Condition", "Event",	    "JoinableQueue",
	"Lock",	     "Manager",	    "Pipe",
	"Pool",	     "Queue",	    "RLock",
	"Semaphore", "SimpleQueue", "Value",
	NULL,
};

static const char *const unions[] = { "union_type", "binary_operator", NULL };

int union_hazards_read(const struct source_file *file, struct union_hazards *hazards)
{
	if (!strstr(file->text, "Optional") && !strstr(file->text, "Union"))
		return 0;

	hazards->has_factories =
		strstr(file->text, "threading") || strstr(file->text, "multiprocessing");
	return values_read(file, &hazards->values);
}

static bool has_any_of(struct slice text, const char *bytes)
{
	for (; *bytes; bytes++) {
		if (memchr(text.start, *bytes, text.length))
			return true;
	}
	return false;
}

/* Whether OPERAND has an | operator, and stays whole without the brackets that were around it. */
static bool takes_bar(const struct source_file *file, TSNode operand,
		      const struct union_hazards *hazards)
{
	const struct slice name = outline_last_name(file, operand);

	if (node_is_any(operand, unions))
		return !has_any_of(node_text(file, operand), "\n");
	if (node_is(operand, "subscript") || node_is(operand, "generic_type"))
		return !has_any_of(
			(struct slice){ node_text(file, operand).start,
					node_text(file, node_first(operand)).length + 1 },
			"\n ");
	if (node_is(operand, "call") || name.length == 0 ||
	    has_any_of(node_text(file, operand), "\n"))
		return false;
	if ((hazards->has_factories && slice_is_any(name, factories)) ||
	    values_have(&hazards->values, node_text(file, operand)))
		return false;
	return slice_is_capitalised(name) || slice_is_any(name, lower_case_classes);
}

/* In Optional[X] | "Y" it is Optional that makes the string a type. */
static bool may_stand_beside_string(const struct typing_use *use)
{
	TSNode outermost = { 0 };

	for (size_t level = use->level + 2;; level++) {
		const TSNode node = mention_node(use->mention, level);

		if (node_is_any(node, unions))
			outermost = node;
		else if (!node_is(node, "type") && !node_is(node, "parenthesized_expression"))
			break;
	}

	const struct slice text = node_text(use->mention->file, outermost);

	return text.length > UNION_MAX_BYTES || has_any_of(text, "\"'");
}

bool union_rewrite(const struct typing_use *use, const struct union_hazards *hazards,
		   struct union_text *ret_union)
{
	const struct source_file *file = use->mention->file;
	const TSNode subscript = place_subscript(use);
	const struct slice text = node_text(file, subscript);
	const bool is_optional = use->member->rule == RULE_NO_LEGACY_OPTIONAL;
	bool has_none = is_optional;
	char *end = ret_union->text;
	size_t count = 0;

	if (!node_exists(subscript) || text.length > UNION_MAX_BYTES || has_any_of(text, "#") ||
	    may_stand_beside_string(use))
		return false;

	FOR_EACH_CHILD(child, node_is(subscript, "generic_type") ? ts_node_named_child(subscript, 1)
								 : subscript) {
		const TSNode operand = outline_unwrap(child);

		if (ts_node_start_byte(child) == use->span.start)
			continue;
		if (node_is(operand, "none"))
			has_none = true;
		else if (takes_bar(file, operand, hazards))
			end += sprintf(end, "%s%.*s", count++ > 0 ? " | " : "",
				       SLICE(node_text(file, operand)));
		else
			return false;
	}
	/* None goes last, since None | None is an error. */
	if (has_none && count > 0 && !text_ends_with(ret_union->text, OR_NONE))
		memcpy(end, OR_NONE, sizeof(OR_NONE));
	return is_optional ? count == 1 : count > 0;
}
