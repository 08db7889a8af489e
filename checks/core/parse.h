/* Building a source file's syntax tree with tree-sitter. */
#pragma once

#include <tree_sitter/api.h>

#include "checks/core/source.h"

/* NULL for plain text. */
const TSLanguage *language_grammar(enum language language);

/*
 * Sets the file's tree, if its language has a grammar. -ETIMEDOUT if the parser takes far longer
 * than any code of this size should.
 */
int source_parse(struct source_file *file, struct error *error);

/* Call it before source_close, on a file that may have been parsed. */
void source_free_tree(struct source_file *file);
