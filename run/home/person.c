#include "run/home/person.h"

#include <fcntl.h>
#include <sys/file.h>

#include "jail/tree/cow_layers.h"
#include "run/home/git_config.h"
#include "run/home/setting_scan.h"
#include "run/home/toolchains.h"
#include "shared/config/places.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/state/state.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define FORMAT "1"
#define MAX_SLOTS 1024

static int check_format(const char *state, struct error *error)
{
	char path[PATH_MAX];
	char format[PATH_MAX];

	int r = path_join(path, state, "jail");
	if (r == 0)
		r = folder_make_all(AT_FDCWD, path, 0700);
	if (r >= 0)
		r = path_push(path, "format");
	if (r >= 0 && symlink(FORMAT, path) < 0 && errno != EEXIST)
		r = last_error();
	if (r >= 0)
		r = file_read_link(AT_FDCWD, path, format);
	if (r < 0)
		return error_wrap(error, r, "cannot keep the jail's files in %s", state);
	if (!text_equal(format, FORMAT))
		return error_set(error, -EPROTO,
				 "%s/jail has format %.20s, and this wardfs knows " FORMAT
				 "; upgrade wardfs",
				 state, format);
	return 0;
}

static int make_folder(const char *state, const char *name, char ret_path[static PATH_MAX])
{
	const int r = path_join(ret_path, state, name);

	return r < 0 ? r : MIN(folder_make_all(AT_FDCWD, ret_path, 0700), 0);
}

static int claim_slot(const char *state, struct jail_store *store)
{
	for (int number = 0; number < MAX_SLOTS; number++) {
		char name[32];

		snprintf(name, sizeof(name), "jail/slots/%d", number);
		const int r = make_folder(state, name, store->slot);
		if (r < 0)
			return r;

		auto_close int fd = checked(open(store->slot, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
		if (fd < 0)
			return fd;
		if (flock(fd, LOCK_EX | LOCK_NB) == 0) {
			store->slot_fd = take_fd(&fd);
			return 0;
		}
		if (errno != EWOULDBLOCK)
			return last_error();
	}
	return -EUSERS;
}

int jail_store_open(const struct config *config, struct jail_store *ret_store, struct error *error)
{
	char state[PATH_MAX];

	int r = state_create(config, state, error);
	if (r == 0)
		r = check_format(state, error);
	if (r < 0)
		return r;

	r = path_join(ret_store->home, state, "home");
	if (r == 0)
		r = make_folder(state, "jail/folders", ret_store->folders);
	if (r == 0)
		r = make_folder(state, "jail/originals", ret_store->originals);
	if (r == 0)
		r = claim_slot(state, ret_store);
	if (r == -EUSERS)
		return error_set(error, r, "this workspace has %d live runs; end one", MAX_SLOTS);
	return r < 0 ? error_wrap(error, r, "cannot keep the jail's files in %s", state) : 0;
}

#define PROJECT_PLACEHOLDER "{project}"
#define MAX_CHANGES_NAMED 10

int person_load(struct person *person, const struct config *config, char *const *command,
		struct error *error)
{
	person->config = config;
	STAILQ_INIT(&person->settings.sources);
	return presets_load(config, command, &person->presets, error);
}

const char *person_agent_name(const struct person *person)
{
	return preset_name(person->presets.agent);
}

/* Each agent's login is as much out of other commands' sight as any other credential. */
static void mask_logins(struct person *person, struct layout *layout)
{
	const cJSON *preset;
	char path[PATH_MAX];

	cJSON_ArrayForEach(preset, person->presets.all) {
		PRESET_EACH(login, preset, "logins") {
			if (preset_locate(&person->presets, preset, login->valuestring, path) == 0)
				layout_mask(layout, path);
		}
	}
}

int person_lay_out_home(struct person *person, struct jail_spec *spec, struct error *error)
{
	const char *workspace = person->config->workspace_root;
	char layers[PATH_MAX];

	int r = jail_store_open(person->config, &person->store, error);
	if (r < 0)
		return r;
	person->has_store = true;

	r = outside_work_lay_out(&person->work, spec, person->store.slot, workspace);
	if (r == 0)
		r = path_join(layers, person->store.slot, "layers");
	if (r == 0)
		r = folder_make_all(AT_FDCWD, layers, 0700);
	if (r < 0)
		return error_wrap(error, r, "cannot keep the jail's files in %s",
				  person->store.slot);
	cow_layers_init(&spec->layout, layers);

	r = home_lay_out(spec, person->store.home, &person->home, error);
	if (r < 0)
		return r;
	person->home.folders = person->store.folders;
	mask_logins(person, &spec->layout);

	person->references = (struct references){ .layout = &spec->layout, .home = &person->home };
	person->caches = (struct caches){ .spec = spec, .home = &person->home };
	person->settings.references = &person->references;
	person->settings.workspace = workspace;
	person->settings.folder = spec->folder;
	return 0;
}

static bool is_listed(const cJSON *preset, const char *field, const char *text)
{
	PRESET_EACH(item, preset, field) {
		if (text_equal(item->valuestring, text))
			return true;
	}
	return false;
}

/* The jail keeps a variable that moves a tool's folder, and has a folder of its own there. */
static void follow_move(struct person *person, struct jail_spec *spec, const cJSON *preset,
			const cJSON *move)
{
	const bool is_home_in_place = text_equal(person->home.place, person->home.real);
	struct home_folder folder = { .usual = move->valuestring };
	char path[PATH_MAX];
	char real[PATH_MAX];
	char place[PATH_MAX];

	const bool is_set = preset_move_target(move, path);

	if (is_listed(preset, "files", move->valuestring) ||
	    (!is_set && preset_locate(&person->presets, preset, move->valuestring, path) < 0))
		return;
	/* Without its variable, only a folder that is itself a link needs a place of its own. */
	if (!is_set && (file_read_link(AT_FDCWD, path, real) < 0 || text_equal(folder.usual, "~")))
		return;

	folder.path = path;
	const int r = home_keep(&person->home, &spec->layout, &folder, real, place);

	if (is_set && is_home_in_place && r != -EACCES)
		environment_pass(&spec->environment, move->string);
	else if (is_set && r == 0)
		environment_set(&spec->environment, move->string, place);
}

/* Fills in {project} as Claude Code does: the path, with a dash for all but letters and digits. */
static int locate_folder(const struct person *person, const cJSON *preset, const char *pattern,
			 char ret_path[static PATH_MAX])
{
	const char *placeholder = strstr(pattern, PROJECT_PLACEHOLDER);
	char project[PATH_MAX];
	char filled[2 * PATH_MAX];
	size_t length = 0;

	if (!placeholder)
		return preset_locate(&person->presets, preset, pattern, ret_path);

	for (const char *at = person->config->workspace_root; *at; at++) {
		const bool continues_character = ((unsigned char)*at & 0xc0) == 0x80;

		if (!continues_character)
			project[length++] = (char)(strchr(TEXT_ALPHANUMERIC, *at) ? *at : '-');
	}
	project[length] = '\0';
	snprintf(filled, sizeof(filled), "%.*s%s%s", (int)(placeholder - pattern), pattern, project,
		 placeholder + strlen(PROJECT_PLACEHOLDER));
	return preset_locate(&person->presets, preset, filled, ret_path);
}

static bool is_within_folder(const struct person *person, const char *path)
{
	const struct settings_source *source;

	STAILQ_FOREACH(source, &person->settings.sources, next) {
		if (source->kind == SOURCE_FOLDER && path_below(path, source->path))
			return true;
	}
	return false;
}

static int add_folder(struct person *person, const cJSON *preset, const char *pattern)
{
	struct settings_source source = { .kind = SOURCE_FOLDER, .preset = preset };
	struct layout *layout = person->references.layout;
	char real[PATH_MAX];

	if (locate_folder(person, preset, pattern, source.path) < 0)
		return 0;

	const bool is_separate = !is_within_folder(person, source.path);
	const struct home_folder folder = { source.path, is_separate ? pattern : NULL,
					    is_separate };

	const int r = home_keep(&person->home, layout, &folder, real, source.place);
	if (r == 0)
		return settings_add(&person->settings, person->store.originals, &source);
	if (r == -ENOMEM || r == -ENOSPC || r == -EDQUOT)
		return r;

	/* A folder that is granted or in the workspace needs no copy, unless the home moved. */
	const bool is_shown =
		r == -EEXIST || (r == -EPERM && text_equal(person->home.place, person->home.real));

	if (is_shown || access(source.path, F_OK) < 0)
		return 0;
	return text_list_add(&person->settings.left_out,
			     home_abbreviate(&person->home, source.path).text);
}

/* A file that a variable names is copied to its usual place, which the variable then names. */
static int place_file(struct person *person, const cJSON *preset, const char *usual,
		      struct settings_source *source)
{
	const struct home *home = &person->home;
	char folder[PATH_MAX];
	char real[PATH_MAX];
	char target[PATH_MAX];
	bool is_moved = false;

	PRESET_EACH(move, preset, "movedBy") {
		if (!text_equal(move->valuestring, usual) || !preset_move_target(move, target) ||
		    path_join(source->place, home->place, text_after(usual, "~/") ?: "") < 0)
			continue;
		environment_set(&person->caches.spec->environment, move->string, source->place);
		is_moved = true;
	}
	if (is_moved)
		return 0;

	text_copy(folder, sizeof(folder), source->path);
	path_pop(folder);

	const int r = home_keep(home, person->references.layout,
				&(struct home_folder){ .path = folder }, real, source->place);

	return r < 0 ? r : MIN(path_push(source->place, path_name(source->path)), 0);
}

static int add_files(struct person *person, const cJSON *preset, const char *field,
		     enum source_kind kind)
{
	PRESET_EACH(item, preset, field) {
		struct settings_source source = { .kind = kind, .preset = preset };

		if (preset_locate(&person->presets, preset, item->valuestring, source.path) == 0 &&
		    place_file(person, preset, item->valuestring, &source) == 0 &&
		    settings_add(&person->settings, person->store.originals, &source) == -ENOMEM)
			return -ENOMEM;
	}
	return 0;
}

static int add_sources(struct person *person, struct jail_spec *spec, const cJSON *preset)
{
	if (preset != presets_common(&person->presets)) {
		PRESET_EACH(move, preset, "movedBy")
			follow_move(person, spec, preset, move);
	}
	PRESET_EACH(folder, preset, "folders") {
		const int r = add_folder(person, preset, folder->valuestring);
		if (r < 0)
			return r;
	}
	if (add_files(person, preset, "files", SOURCE_FILE) < 0 ||
	    add_files(person, preset, "logins", SOURCE_LOGIN) < 0)
		return -ENOMEM;
	return add_files(person, preset, "state", SOURCE_STATE);
}

static int add_caches(struct person *person, const cJSON *preset)
{
	char path[PATH_MAX];

	PRESET_EACH(cache, preset, "caches") {
		if (preset_locate(&person->presets, preset, cache->valuestring, path) < 0)
			continue;

		const int r = caches_add(&person->caches, path, is_within_folder(person, path));
		if (r < 0)
			return r;
	}
	return 0;
}

static void add_toolchains(struct person *person, struct jail_spec *spec)
{
	char path[PATH_MAX];

	toolchains_lay_out(&spec->layout, &person->home);
	if (path_from(path, spec->folder, spec->command[0]) == 0)
		toolchains_add_program(&spec->layout, path);
}

/* The jail's own folders come first, since toolchains and caches may lie within them. */
static int lay_out_presets(struct person *person, struct jail_spec *spec)
{
	const cJSON *common = presets_common(&person->presets);
	const cJSON *preset;
	int r = 0;

	outside_work_keep_parent(&person->work, &person->home);
	PRESET_EACH(move, common, "movedBy")
		follow_move(person, spec, common, move);
	cJSON_ArrayForEach(preset, person->presets.chosen) {
		if (r == 0)
			r = add_sources(person, spec, preset);
	}
	add_toolchains(person, spec);
	cJSON_ArrayForEach(preset, person->presets.chosen) {
		if (r == 0)
			r = add_caches(person, preset);
	}
	return r;
}

/* The person has given the agent its own folder as it is, and its login belongs to that. */
static void unmask_granted_logins(struct person *person, const cJSON *preset)
{
	struct layout *layout = person->references.layout;
	char path[PATH_MAX];
	char real[PATH_MAX];

	PRESET_EACH(login, preset, "logins") {
		if (preset_locate(&person->presets, preset, login->valuestring, path) < 0)
			continue;
		path_pop(path);
		if (path_resolve(path, real) < 0)
			continue;

		const struct mount *folder = path_map_get(&layout->mounts, real);

		if (!folder || !folder->granted ||
		    path_push(real, path_name(login->valuestring)) < 0)
			continue;

		struct mount *mask = path_map_get(&layout->mounts, real);

		if (mask && mask->kind == MOUNT_MASK)
			path_map_remove(&layout->mounts, mask);
	}
}

static bool is_in_jail(const struct person *person, const char *path)
{
	const struct layout *layout = person->references.layout;
	const struct settings_source *source;
	char real[PATH_MAX];

	STAILQ_FOREACH(source, &person->settings.sources, next) {
		if (text_equal(source->path, path))
			return true;
	}
	if (!text_equal(person->home.place, person->home.real) || path_resolve(path, real) < 0)
		return false;
	return layout_shows(layout, real) || layout_is_guarded(layout, real);
}

/* A file can have no copy in a folder that is granted or guarded, and may be hidden there. */
static int note_absent_files(struct person *person, const cJSON *preset, const char *field)
{
	char path[PATH_MAX];

	PRESET_EACH(item, preset, field) {
		if (preset_locate(&person->presets, preset, item->valuestring, path) < 0 ||
		    access(path, F_OK) < 0 || is_in_jail(person, path))
			continue;
		if (text_list_add(&person->settings.left_out,
				  home_abbreviate(&person->home, path).text) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int account_for_uncopied(struct person *person)
{
	const cJSON *preset;

	cJSON_ArrayForEach(preset, person->presets.chosen) {
		unmask_granted_logins(person, preset);
		if (note_absent_files(person, preset, "files") < 0 ||
		    note_absent_files(person, preset, "logins") < 0 ||
		    note_absent_files(person, preset, "state") < 0)
			return -ENOMEM;
	}
	return 0;
}

static int add_what_is_named(struct person *person)
{
	const cJSON *common = presets_common(&person->presets);
	const char *pnpm_home = getenv("PNPM_HOME");
	const cJSON *preset;
	char store[PATH_MAX];

	cJSON_ArrayForEach(preset, person->presets.chosen) {
		const int r = setting_scan_preset(&person->presets, preset, &person->settings,
						  &person->caches);
		if (r < 0)
			return r;
	}

	const int r = pnpm_home && *pnpm_home == '/'
			      ? path_join(store, pnpm_home, "store")
			      : preset_locate(&person->presets, common, "~/.local/share/pnpm/store",
					      store);

	return r < 0 ? r
		     : caches_configure_pnpm_and_uv(&person->caches, person->config->workspace_root,
						    store);
}

int person_bring(struct person *person, struct jail_spec *spec, struct error *error)
{
	auto_close const int lock_fd =
		open(person->store.originals, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	char config_home[PATH_MAX];

	/* A run that starts beside another would take its unfinished copies for the jail's. */
	if (lock_fd < 0 || TEMP_FAILURE_RETRY(flock(lock_fd, LOCK_EX)) < 0)
		return error_wrap(error, last_error(), "cannot lock %s", person->store.originals);

	int r = lay_out_presets(person, spec);
	if (r < 0)
		return error_wrap(error, r, "cannot keep the jail's files in %s",
				  person->store.slot);

	r = settings_copy(&person->settings, error);
	if (r < 0)
		return r;

	r = account_for_uncopied(person);
	if (r == 0)
		r = add_what_is_named(person);
	if (r == 0)
		r = preset_locate(&person->presets, presets_common(&person->presets), "~/.config",
				  config_home);
	if (r < 0)
		return error_wrap(error, r, "cannot bring your settings into the jail");
	return git_config_bring(&person->settings, &spec->environment, person->store.originals,
				config_home, error);
}

static const char *remedy_for_left_out(const struct person *person)
{
	if (path_below(person->home.real, person->config->workspace_root))
		return "; the workspace holds your home, so choose a folder below that";
	return "; --allow-read PATH shows one";
}

int person_begin(struct person *person, struct error *error)
{
	environment_report_dropped(&person->caches.spec->environment);
	text_list_log(&person->settings.stripped, "left out the credentials of ", "");
	text_list_log(&person->settings.left_out,
		      "left out of your settings: ", remedy_for_left_out(person));
	text_list_log(&person->settings.unreadable, "you may not read ",
		      ", so the jail does without");
	text_list_log(&person->references.missing,
		      "settings name what is not in the jail: ", "; --allow-read PATH shows one");
	caches_report(&person->caches);

	const int r = refresher_start(&person->refresher, &person->settings);

	return r < 0 ? error_wrap(error, r, "cannot follow your logins") : 0;
}

void person_end(struct person *person)
{
	refresher_stop(&person->refresher);
	if (person->work.layout)
		cow_layers_finish(person->work.layout);
	outside_work_clean(&person->work);
}

struct changed_copies {
	const struct home *home;
	struct text_list places;
	int count;
};

static void note_change(const char *place, void *context)
{
	struct changed_copies *changes = context;

	if (changes->count++ < MAX_CHANGES_NAMED)
		text_list_add(&changes->places, home_abbreviate(changes->home, place).text);
	else
		text_list_add(&changes->places, "and more");
}

void person_summarize(const struct person *person)
{
	struct changed_copies changes = { .home = &person->home };
	const struct settings_source *source;

	if (person->refresher.failure)
		log_line("%s; if your login was renewed in the jail, the next run saves it",
			 person->refresher.error.message);
	STAILQ_FOREACH(source, &person->settings.sources, next) {
		if (source->kind == SOURCE_FOLDER || source->kind == SOURCE_FILE)
			copy_each_changed(&source->copy, source->place, person->work.start_ns,
					  note_change, &changes);
	}
	text_list_log(&changes.places, "changed the jail's copy of ",
		      "; that lasts here until you next change your own");
	text_list_release(&changes.places);
	outside_work_report(&person->work, &person->home, &person->caches.places);
}

void person_release(struct person *person)
{
	settings_release(&person->settings);
	references_release(&person->references);
	text_list_release(&person->caches.places);
	presets_release(&person->presets);
	if (person->has_store)
		close(person->store.slot_fd);
}
