#include "shared/config/spelling.h"

#include <ctype.h>

#include "shared/base/macros.h"
#include "shared/text/text.h"

#define MAX_LETTERS 63
#define LONG_NAME_LETTERS 8

/* Keeps the letters and digits, in lower case. Returns how many. */
static size_t fold(const char *name, char ret_letters[static MAX_LETTERS])
{
	size_t count = 0;

	for (; *name && count < MAX_LETTERS; name++) {
		if (isalnum((unsigned char)*name))
			ret_letters[count++] = (char)tolower((unsigned char)*name);
	}
	return count;
}

/* An edit adds, drops or changes a letter, or swaps two neighbours. */
static size_t count_edits(const char *from, const char *to)
{
	char a[MAX_LETTERS];
	char b[MAX_LETTERS];
	const size_t rows = fold(from, a);
	const size_t columns = fold(to, b);
	size_t edits[MAX_LETTERS + 1][MAX_LETTERS + 1];

	for (size_t i = 0; i <= MAX_LETTERS; i++)
		edits[i][0] = edits[0][i] = i;

	for (size_t i = 1; i <= rows; i++) {
		for (size_t j = 1; j <= columns; j++) {
			size_t best = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;

			best = MIN(best, edits[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, edits[i - 2][j - 2] + 1);
			edits[i][j] = best;
		}
	}
	return edits[rows][columns];
}

void spelling_offer(struct spelling *spelling, const char *known)
{
	const size_t edits = count_edits(spelling->typed, known);

	if (*spelling->nearest && edits >= spelling->edits)
		return;
	text_copy(spelling->nearest, sizeof(spelling->nearest), known);
	spelling->edits = edits;
}

bool spelling_is_slip(const struct spelling *spelling)
{
	return spelling->edits <= (strlen(spelling->nearest) < LONG_NAME_LETTERS ? 1 : 2);
}
