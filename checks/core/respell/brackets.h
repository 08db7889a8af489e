/* What no pattern can respell in Python, since it depends on the brackets that are open. */
#pragma once

/* A line within brackets may be indented less than its statement; type parameters have defaults. */
void respell_python_brackets(char *text);
