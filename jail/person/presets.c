#include "jail/person/presets.h"

#include <fcntl.h>

#include "jail/tree/kept.h"
#include "shared/base/file.h"
#include "shared/base/json.h"
#include "shared/base/path.h"
#include "shared/base/text.h"

#define CLAUDE_STATE ".claude.json"
#define MAX_STATE_BYTES (64 * MIB)

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct preset {
	const char *command;
	const char *folder;	     /* in the home */
	const char *folder_variable; /* names another folder; may be NULL */
	const char *const *variables;
	/* Writable: a renewed token replaces the old one, so a copy would log the person out. */
	const char *const *logins;
	const char *const *settings;
	int (*finish)(const struct jail_spec *spec, const struct home *home);
};

static cJSON *read_json(const char *path)
{
	auto_close const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	auto_free char *text = NULL;

	return fd >= 0 && file_read_all(fd, MAX_STATE_BYTES, &text) > 0 ? cJSON_Parse(text) : NULL;
}

/*
 * Claude Code cannot run without writing this file, which also lists servers that it starts. So the
 * jail gets a copy of its own, less the person's other projects.
 */
static int copy_claude_state(const struct jail_spec *spec, const struct home *home)
{
	char path[PATH_MAX];

	if (kept_has_file(home->kept, CLAUDE_STATE) ||
	    path_join(path, getenv("CLAUDE_CONFIG_DIR") ?: home->real, CLAUDE_STATE) < 0 ||
	    layout_is_guarded(&spec->layout, path))
		return 0;

	auto_json cJSON *state = read_json(path);
	cJSON *projects = cJSON_GetObjectItemCaseSensitive(state, "projects");

	if (!state)
		return 0;
	for (cJSON *project = cJSON_IsObject(projects) ? projects->child : NULL, *next; project;
	     project = next) {
		next = project->next;
		if (!path_below(spec->folder, project->string))
			cJSON_Delete(cJSON_DetachItemViaPointer(projects, project));
	}

	auto_free char *text = cJSON_Print(state);

	return text ? kept_seed(home->kept, CLAUDE_STATE, text) : -ENOMEM;
}

static const struct preset presets[] = {
	{
		.command = "claude",
		.folder = ".claude",
		.folder_variable = "CLAUDE_CONFIG_DIR",
		.variables = WORDS("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN",
				   "CLAUDE_CODE_OAUTH_TOKEN"),
		.logins = WORDS(".credentials.json"),
		.settings =
			WORDS("settings.json", "keybindings.json", "CLAUDE.md", "agents",
			      "commands", "hooks", "output-styles", "plugins", "rules", "skills"),
		.finish = copy_claude_state,
	},
	{
		.command = "codex",
		.folder = ".codex",
		.folder_variable = "CODEX_HOME",
		.variables = WORDS("OPENAI_API_KEY", "CODEX_API_KEY"),
		.logins = WORDS("auth.json"),
		.settings = WORDS("config.toml", "AGENTS.md", "prompts", "rules", "skills"),
	},
	{
		.command = "gemini",
		.folder = ".gemini",
		.variables = WORDS("GEMINI_API_KEY", "GOOGLE_API_KEY"),
		.logins = WORDS("oauth_creds.json", "google_accounts.json"),
		.settings = WORDS("settings.json", "GEMINI.md", ".env", "commands", "extensions"),
	},
};

static void bring(struct layout *layout, enum mount_kind kind, const char *const *names,
		  const char *from, const char *to)
{
	char path[PATH_MAX];
	char place[PATH_MAX];

	for (; *names; names++) {
		if (path_join(path, from, *names) == 0 && path_join(place, to, *names) == 0)
			layout_offer_at(layout, kind, path, place);
	}
}

static int apply(const struct preset *preset, struct jail_spec *spec, const struct home *home)
{
	const char *moved = preset->folder_variable ? getenv(preset->folder_variable) : NULL;
	char usual[PATH_MAX];
	char place[PATH_MAX];

	const int r = path_join(usual, home->real, preset->folder)
			      ?: path_join(place, home->place, preset->folder);
	if (r < 0)
		return r;

	for (const char *const *name = preset->variables; *name; name++)
		environment_pass(&spec->environment, *name);
	bring(&spec->layout, MOUNT_WRITE, preset->logins, moved ?: usual, place);
	bring(&spec->layout, MOUNT_READ, preset->settings, moved ?: usual, place);
	return preset->finish ? preset->finish(spec, home) : 0;
}

int presets_apply(struct jail_spec *spec, const struct home *home, struct error *error)
{
	const char *name = path_name(spec->command[0]);

	for (size_t i = 0; i < COUNT_OF(presets); i++) {
		const int r =
			text_equal(name, presets[i].command) ? apply(&presets[i], spec, home) : 0;

		if (r < 0)
			return error_wrap(error, r, "cannot bring in the settings of %s", name);
	}
	return 0;
}
