#include "checks/core/language.h"

#include <strings.h>

#include "shared/fs/path.h"

const TSLanguage *tree_sitter_python(void);
const TSLanguage *tree_sitter_javascript(void);
const TSLanguage *tree_sitter_typescript(void);
const TSLanguage *tree_sitter_tsx(void);

const struct language_info languages[LANGUAGE_COUNT] = {
	[LANGUAGE_TEXT] = { .name = "text" },
	[LANGUAGE_PYTHON] = { "python", { ".py", ".pyi", ".pyw" }, tree_sitter_python },
	[LANGUAGE_JAVASCRIPT] = { "javascript",
				  { ".js", ".jsx", ".mjs", ".cjs" },
				  tree_sitter_javascript },
	[LANGUAGE_TYPESCRIPT] = { "typescript", { ".ts", ".mts", ".cts" }, tree_sitter_typescript },
	[LANGUAGE_TSX] = { "tsx", { ".tsx" }, tree_sitter_tsx },
};

static const char *extension_of(const char *path)
{
	return strrchr(path_name(path), '.') ?: "";
}

enum language language_of(const char *path)
{
	const char *extension = extension_of(path);

	for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
		for (const char *const *known = languages[language].extensions; *known; known++) {
			if (strcasecmp(*known, extension) == 0)
				return language;
		}
	}
	return LANGUAGE_TEXT;
}

bool language_is_stub(const char *path)
{
	return strcasecmp(extension_of(path), ".pyi") == 0;
}
