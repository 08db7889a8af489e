/* What the text of an expression is made of. */
#pragma once

#include <stdint.h>
#include <tree_sitter/api.h>

/* The languages in which a stranger's text could mean something. Escaping for one clears it. */
enum danger {
	DANGER_SQL = 1 << 0,
	DANGER_SHELL = 1 << 1,
	DANGER_CODE = 1 << 2,
	DANGER_ANY = DANGER_SQL | DANGER_SHELL | DANGER_CODE,
};

/* Zeroed, it is that of a constant. */
struct makeup {
	uint8_t dangers;   /* of the parts that are not constant */
	uint8_t spliced;   /* of those that were also put together with other text */
	uint8_t sql_signs; /* in the constant parts; see sql.h */
};

struct flow;

/* What nests too deeply to follow counts as unknown. */
struct makeup makeup_of(struct flow *flow, TSNode node);
