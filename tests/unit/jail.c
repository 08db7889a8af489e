#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "jail/jail.h"
#include "jail/limits.h"
#include "shared/base/clock.h"
#include "shared/fs/file.h"
#include "shared/text/text.h"

/* Criterion owns main, and this program is the init of its own jails. */
__attribute__((constructor)) static void enter(UNUSED int argc, char **argv)
{
	jail_enter_if_init(argv);
}

/* Releases SPEC, and returns what the script printed. */
static char *run_script(struct jail_spec *spec, const char *script, struct jail_outcome *outcome)
{
	auto_close const int output = memfd_create("output", MFD_CLOEXEC);
	struct jail *jail;
	struct error error;
	char *text;

	spec->command = (char *[]){ (char *)"sh", (char *)"-c", (char *)script, NULL };
	spec->stdio[STDOUT_FILENO] = output;
	cr_assert_eq(jail_open(spec, &jail, &error), 0, "%s", error.message);
	cr_assert_eq(jail_begin(jail), 0);
	jail_wait(jail, outcome);
	jail_close(jail);
	jail_spec_release(spec);

	lseek(output, 0, SEEK_SET);
	cr_assert_geq(file_read_all(output, KIB, &text), 0);
	return text;
}

Test(jail, has_only_the_variables_and_network_of_its_spec)
{
	struct jail_outcome outcome;
	struct jail_spec spec;

	setenv("OURS", "leaked", 1);
	jail_spec_init(&spec);
	environment_set(&spec.environment, "GIVEN", "given");

	auto_free char *text = run_script(
		&spec, "echo $GIVEN$OURS $(tail -n +2 /proc/net/route | wc -l); exit 3", &outcome);

	cr_assert_str_eq(text, "given 0\n");
	cr_assert_eq(outcome.status, W_EXITCODE(3, 0));
	cr_assert_not(outcome.timed_out);
}

Test(jail, times_out_although_the_command_has_stopped)
{
	struct jail_outcome outcome;
	struct jail_spec spec;

	jail_spec_init(&spec);
	spec.limits.time_ns = 100 * NS_PER_MS;
	free(run_script(&spec, "kill -STOP $$; sleep 30", &outcome));
	cr_assert(outcome.timed_out);
	cr_assert_eq(outcome.status, W_EXITCODE(0, SIGTERM));
}

Test(jail, says_why_it_cannot_be_set_up)
{
	struct jail_spec spec;
	struct error error;
	struct jail *jail;

	jail_spec_init(&spec);
	spec.command = (char *[]){ (char *)"true", NULL };
	spec.folder = "/no/such/folder";
	cr_assert_lt(jail_open(&spec, &jail, &error), 0);
	cr_assert_not_null(strstr(error.message, "/no/such/folder"), "%s", error.message);
	jail_spec_release(&spec);
}

/* The end-to-end tests also run this one inside a jail, where the folder is a view. */
Test(jail, works_in_a_given_folder)
{
	struct jail_outcome outcome;
	struct jail_spec spec;
	auto_free char *folder = getcwd(NULL, 0);
	char expected[64];
	struct stat status;

	jail_spec_init(&spec);
	layout_guard(&spec.layout, folder, "the workspace");
	layout_put(&spec.layout, MOUNT_VIEW, folder, folder);
	spec.folder = folder;

	auto_free char *text = run_script(&spec, "stat -c %d:%i .", &outcome);

	cr_assert_eq(stat(".", &status), 0);
	snprintf(expected, sizeof(expected), "%ju:%ju\n", (uintmax_t)status.st_dev,
		 (uintmax_t)status.st_ino);
	cr_assert_str_eq(text, expected);
}

Test(jail, tells_credentials_from_other_variables)
{
	static const char *const secret[] = {
		"GH_TOKEN", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "MYSQL_PWD", "npm_config__auth",
		"ApiKey",   "TOKEN2"
	};
	static const char *const plain[] = { "PWD",
					     "PATH",
					     "GIT_AUTHOR_NAME",
					     "KEYMAP",
					     "MAX_THINKING_TOKENS",
					     "TOKENIZERS_PARALLELISM" };

	for (size_t i = 0; i < COUNT_OF(secret); i++)
		cr_expect(variable_looks_secret(secret[i], "1"), "%s", secret[i]);
	for (size_t i = 0; i < COUNT_OF(plain); i++)
		cr_expect_not(variable_looks_secret(plain[i], "1"), "%s", plain[i]);
	cr_expect(variable_looks_secret("URL", "redis://:word@host"));
	cr_expect_not(variable_looks_secret("URL", "ssh://git@host:22/a:b@c"));
}

Test(jail, reads_limits_as_people_write_them)
{
	static const struct {
		const struct quantity *quantity;
		const char *text;
		int64_t value; /* 0 when refused */
	} rows[] = {
		{ &quantity_bytes, " 1.5 GiB ", 1536 * MIB },
		{ &quantity_bytes, "512m", 512 * MIB },
		{ &quantity_bytes, "512", 0 },
		{ &quantity_bytes, "1 m b", 0 },
		{ &quantity_nanoseconds, "90", 90 * NS_PER_SECOND },
		{ &quantity_nanoseconds, "250MS", 250 * NS_PER_MS },
		{ &quantity_nanoseconds, "1h30m0s", 90 * NS_PER_MINUTE },
		{ &quantity_nanoseconds, "1 min 30 s", 90 * NS_PER_SECOND },
		{ &quantity_nanoseconds, "1h30", 0 },
		{ &quantity_nanoseconds, "1 30s", 0 },
		{ &quantity_nanoseconds, "0x5m", 0 },
		{ &quantity_nanoseconds, "99999999999d", 0 },
		{ &quantity_seconds, "1.5m", 90 },
		{ &quantity_seconds, "1.5", 0 },
		{ &quantity_count, "0x10", 0 },
		{ &quantity_count, "-1", 0 },
		{ &quantity_count, "nan", 0 },
		{ &quantity_count, "", 0 },
		{ &quantity_millicores, "0.1", 100 },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		int64_t value;
		const bool read = quantity_parse(rows[i].quantity, rows[i].text, &value);

		cr_expect_eq(read ? value : 0, rows[i].value, "%s", rows[i].text);
	}
}

Test(jail, captures_output_and_the_end_of_its_complaints)
{
	scoped(jail_capture_release) struct jail_capture capture = { 0 };
	scoped(jail_spec_release) struct jail_spec spec;
	struct error error;

	jail_spec_init(&spec);
	spec.command = (char *[]){ (char *)"sh", (char *)"-c",
				   (char *)"seq 99999 >&2; printf 'a\\0b' >&2; printf 1234; exit 7",
				   NULL };
	cr_assert_eq(jail_capture(&spec, 4, NULL, &capture, &error), 0, "%s", error.message);
	cr_assert_str_eq(capture.output, "1234");
	cr_assert(text_ends_with(capture.complaints, "\n99998\n99999\na b"));
	cr_assert_eq(WEXITSTATUS(capture.outcome.status), 7);
}

Test(jail, is_killed_when_it_prints_too_much)
{
	scoped(jail_capture_release) struct jail_capture capture = { 0 };
	scoped(jail_spec_release) struct jail_spec spec;
	struct error error;

	jail_spec_init(&spec);
	spec.command = (char *[]){ (char *)"yes", NULL };
	cr_assert_eq(jail_capture(&spec, MIB, NULL, &capture, &error), -EFBIG);
}

Test(jail, changes_only_its_overlay)
{
	char folder[] = "/tmp/wardfs-overlay-XXXXXX";
	struct jail_outcome outcome;
	struct jail_spec spec;
	struct view_namespace view_namespace;

	cr_assert_not_null(mkdtemp(folder));
	view_namespace_open(folder, folder, &view_namespace);
	cr_assert_geq(view_namespace.fd, 0, "%s", view_namespace.failure.message);

	jail_spec_init(&spec);
	layout_put(&spec.layout, MOUNT_VIEW, folder, folder);
	spec.overlay =
		&(struct workspace_overlay){ &view_namespace, folder, "new/file", "given", 5 };
	spec.folder = folder;

	auto_free char *text = run_script(&spec, "echo ' made' >more; cat new/file more", &outcome);

	close(view_namespace.fd);
	cr_assert_str_eq(text, "given made\n");
	cr_assert_eq(rmdir(folder), 0);
}
