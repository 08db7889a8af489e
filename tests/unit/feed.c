#include "fuse/feed/feed.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "shared/base/clock.h"
#include "shared/base/macros.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/fs/path_map.h"
#include "shared/text/text.h"

static char scratch[PATH_MAX];
static int root_fd;
static struct feed *feed;

static bool may_enter(const char *folder, UNUSED void *context)
{
	return !text_equal(folder, "barred");
}

static void set_up(void)
{
	strcpy(scratch, "/tmp/wardfs-feed-XXXXXX");
	cr_assert(mkdtemp(scratch) && chdir(scratch) == 0);
	cr_assert(mkdir("outside", 0700) == 0 && mkdir("root", 0700) == 0 && chdir("root") == 0);
	root_fd = open(".", O_RDONLY);
	feed = feed_new(root_fd, may_enter, NULL);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *walk)
{
	return remove(path);
}

static void remove_tree(const char *path)
{
	nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void tear_down(void)
{
	feed_free(feed);
	remove_tree(scratch);
}

TestSuite(feed, .init = set_up, .fini = tear_down);

static void write_file(const char *path)
{
	auto_close const int fd = open(path, O_WRONLY | O_CREAT, 0600);

	if (fd >= 0)
		cr_assert_eq(write(fd, "x", 1), 1);
}

/* A subscriber that knows of the tree only what the events tell. */
struct model {
	struct feed_subscriber subscriber;
	struct path_map tree;
	char fault[PATH_MAX];
	char log[256];
};

struct known {
	struct path_key key;
	bool is_folder;
};

static void forget(struct model *model, const char *path)
{
	struct known *known = path_map_get(&model->tree, path);

	if (known)
		path_map_remove(&model->tree, known);
	else
		snprintf(model->fault, PATH_MAX, "%s went, but never came", path);
}

static void learn(struct model *model, const struct feed_event *event)
{
	if (!path_map_get(&model->tree, event->path) == event->replaces)
		snprintf(model->fault, PATH_MAX, "%s is wrong about replacing", event->path);

	struct known *known = path_map_put(&model->tree, event->path, sizeof(*known));
	known->is_folder = event->is_folder;
}

static void take(const struct feed_event *event, void *context)
{
	static const char *const words[] = { "created", "deleted", "moved", "written",
					     "altered", "closed",  "lost",  "blind" };
	struct model *model = context;
	const size_t used = strlen(model->log);

	snprintf(model->log + used, sizeof(model->log) - used, "%s %s;", words[event->kind],
		 event->path);
	if (event->kind == FEED_DELETED || event->kind == FEED_MOVED)
		forget(model, event->old_path ?: event->path);
	if (event->kind == FEED_CREATED || event->kind == FEED_MOVED)
		learn(model, event);
}

static void follow(struct model *model, bool (*wants)(const char *folder, void *context))
{
	*model = (struct model){ .subscriber = { wants, take, model } };
	cr_assert_eq(feed_subscribe(feed, &model->subscriber), 0);
}

static void leave(struct model *model)
{
	feed_unsubscribe(feed, &model->subscriber);
	path_map_clear(&model->tree);
}

static void expect_log(struct model *model, const char *expected)
{
	cr_assert_eq(feed_catch_up(feed, &model->subscriber), 0);
	cr_assert_str_eq(model->log, expected);
	*model->log = '\0';
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static size_t compare(const struct model *model, char *path, unsigned round)
{
	auto_listing struct listing listing = { 0 };
	const struct feed_subscriber *subscriber = &model->subscriber;
	size_t count = 0;

	cr_assert_eq(listing_read(root_fd, path, &listing), 0);
	for (int i = 0; i < listing.count; i++, count++) {
		const int length = path_push(path, listing.entries[i]->d_name);
		const struct known *known = path_map_get(&model->tree, path);

		cr_assert(known && known->is_folder == (listing.entries[i]->d_type == DT_DIR),
			  "round %u: %s", round, path);
		if (known->is_folder && (!subscriber->wants || subscriber->wants(path, NULL)))
			count += compare(model, path, round);
		path[length] = '\0';
	}
	return count;
}

static void pick_path(unsigned *seed, char ret_path[static PATH_MAX])
{
	static const char *const names[] = { "a", "b", "c" };

	strcpy(ret_path, rand_r(seed) % 6 ? "." : "../outside");
	for (int depth = 1 + rand_r(seed) % 3; depth > 0; depth--)
		path_push(ret_path, names[(size_t)rand_r(seed) % COUNT_OF(names)]);
}

/* Many of these fail, which is as good a thing to do as any. */
static void change_something(unsigned *seed)
{
	const int choice = rand_r(seed) % 16;
	char path[PATH_MAX];
	char other[PATH_MAX];

	pick_path(seed, path);
	pick_path(seed, other);
	if (choice < 5)
		mkdir(path, 0700);
	else if (choice < 7)
		write_file(path);
	else if (choice < 12)
		rename(path, other);
	else if (choice < 14)
		renameat2(AT_FDCWD, path, AT_FDCWD, other, RENAME_EXCHANGE);
	else if (choice < 15)
		remove(path);
	else
		remove_tree(path);
}

static bool is_not_c(const char *folder, UNUSED void *context)
{
	return !text_equal(path_name(folder), "c");
}

Test(feed, events_rebuild_the_tree_for_each_subscriber)
{
	struct model models[2];
	unsigned seed = 5;

	follow(&models[0], is_not_c);
	follow(&models[1], NULL);
	for (unsigned round = 0; round < 600; round++) {
		for (int count = rand_r(&seed) % 60; count >= 0; count--)
			change_something(&seed);

		for (size_t i = 0; i < COUNT_OF(models); i++) {
			char path[PATH_MAX] = "";

			cr_assert_eq(feed_catch_up(feed, &models[i].subscriber), 0);
			cr_assert_str_empty(models[i].fault, "round %u: %s", round,
					    models[i].fault);
			cr_assert_eq(compare(&models[i], path, round), models[i].tree.count,
				     "round %u", round);
		}
	}
	leave(&models[0]);
	leave(&models[1]);
}

Test(feed, pairs_renames_and_tells_of_what_a_folder_carries)
{
	struct model model;

	mkdir("a", 0700);
	write_file("a/f");
	follow(&model, NULL);
	rename("a", "b");
	expect_log(&model, "moved b;moved b/f;");
	rename("b", "../outside/b");
	write_file("../outside/b/g");
	expect_log(&model, "deleted b/f;deleted b;");
	leave(&model);
}

Test(feed, tells_a_write_to_a_mapping_from_a_mere_close)
{
	struct model model;

	write_file("f");
	follow(&model, NULL);
	close(open("f", O_RDWR));
	expect_log(&model, "closed f;");

	/* File times lag the clock by up to a tick. */
	for (const int64_t now_ns = clock_wall_ns(); clock_ns(CLOCK_REALTIME_COARSE) <= now_ns;)
		usleep(1000);

	const int fd = open("f", O_RDWR);
	char *bytes = mmap(NULL, 1, PROT_WRITE, MAP_SHARED, fd, 0);
	*bytes = 'y';
	munmap(bytes, 1);
	close(fd);
	expect_log(&model, "written f;");
	leave(&model);
}

static atomic_bool is_curious;

static bool while_curious(UNUSED const char *folder, UNUSED void *context)
{
	return is_curious;
}

Test(feed, enters_only_folders_that_are_wanted_and_allowed)
{
	struct model model;

	mkdir("a", 0700);
	mkdir("barred", 0700);
	follow(&model, while_curious);
	mkdir("a/before", 0700);
	expect_log(&model, "");

	is_curious = true;
	feed_reconsider(feed, &model.subscriber);
	mkdir("a/before/after", 0700);
	mkdir("barred/after", 0700);
	expect_log(&model, "created a/before/after;");
	leave(&model);
}

static atomic_uint echoes;

static void write_again(UNUSED const struct feed_event *event, UNUSED void *context)
{
	echoes++;
	write_file("f");
}

static void rename_again(const struct feed_event *event, UNUSED void *context)
{
	echoes++;
	rename(event->path, text_equal(event->path, "f") ? "g" : "f");
}

/* Each event makes the next, as a program does that is faster than the feed. */
static void outlast(void (*echo)(const struct feed_event *event, void *context))
{
	const struct feed_subscriber subscriber = { .take = echo };

	write_file("g");
	cr_assert_eq(feed_subscribe(feed, &subscriber), 0);
	rename("g", "f");
	cr_assert_eq(feed_catch_up(feed, &subscriber), 0);
	cr_assert_gt(echoes, 0);

	while (echoes < 10)
		usleep(1000);
	feed_unsubscribe(feed, &subscriber);
}

Test(feed, catches_up_with_writes_that_never_pause)
{
	outlast(write_again);
}

Test(feed, catches_up_with_renames_that_never_pause)
{
	outlast(rename_again);
}

Test(feed, follows_a_tree_as_deep_as_paths_go)
{
	char path[PATH_MAX] = "";
	struct model model;

	while (path_push(path, "a") >= 0)
		cr_assert_eq(mkdir(path, 0700), 0);
	follow(&model, NULL);
	rename("a", "b");
	cr_assert_eq(feed_catch_up(feed, &model.subscriber), 0);
	cr_assert_eq(model.tree.count, PATH_MAX / 2);
	rename("b", "../outside/b");
	cr_assert_eq(feed_catch_up(feed, &model.subscriber), 0);
	cr_assert_eq(model.tree.count, 0);
	leave(&model);

	for (rename("../outside/b", "a"); *path; path_pop(path))
		cr_assert_eq(rmdir(path), 0);
}
