#include "cli/doctor/check.h"
#include "jail/bubblewrap.h"
#include "shared/base/clock.h"
#include "shared/fs/process.h"

#define TIMEOUT_NS (30 * NS_PER_SECOND)

/* Confines nothing: it only gives bubblewrap the permission that Ubuntu withholds by default. */
#define APPARMOR_PROFILE \
	"abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }"
#define APPARMOR_FILE "/etc/apparmor.d/bwrap"

#define SET_FOR_GOOD(setting) \
	"echo " setting " | sudo tee /etc/sysctl.d/60-userns.conf && sudo sysctl --system"

static const struct obstacle {
	const char *sysctl;
	long value;
	const char *cause;
	const char *fix;
} obstacles[] = {
	{ "user/max_user_namespaces", 0, "user.max_user_namespaces is 0",
	  SET_FOR_GOOD("user.max_user_namespaces=15000") },
	{ "kernel/unprivileged_userns_clone", 0, "kernel.unprivileged_userns_clone is 0",
	  SET_FOR_GOOD("kernel.unprivileged_userns_clone=1") },
	{ "kernel/apparmor_restrict_unprivileged_userns", 1,
	  "AppArmor grants them only to programs whose profile says so",
	  "echo '" APPARMOR_PROFILE "' | sudo tee " APPARMOR_FILE
	  " && sudo apparmor_parser --replace " APPARMOR_FILE },
};

enum status check_bubblewrap(UNUSED struct examination *examination, struct finding *finding)
{
	struct error error;
	const char *program = bubblewrap_find(&error);

	return program ? finding_say(finding, STATUS_OK, "there is %s", program)
		       : finding_from_error(finding, &error);
}

static enum status explain_refusal(const char *complaint, struct finding *finding)
{
	const int length = (int)strcspn(complaint, "\n");

	for (size_t i = 0; i < COUNT_OF(obstacles); i++) {
		if (sysctl_read(obstacles[i].sysctl) != obstacles[i].value)
			continue;
		finding_advise(finding, "%s", obstacles[i].fix);
		return finding_say(finding, STATUS_BROKEN,
				   "wardfs run needs user namespaces, but %s (%.*s)",
				   obstacles[i].cause, length, complaint);
	}
	finding_advise(finding, "leave the chroot or container, or let its seccomp and AppArmor "
				"profiles admit new namespaces");
	return finding_say(finding, STATUS_BROKEN,
			   "wardfs run needs user namespaces, which are refused (%.*s)", length,
			   complaint);
}

/* bubblewrap itself has to try: AppArmor and a setuid bit both make it differ from us. */
enum status check_namespaces(UNUSED struct examination *examination, struct finding *finding)
{
	auto_free char *complaint = NULL;
	struct error error;
	int status;

	const char *program = bubblewrap_find(&error);
	if (!program)
		return finding_from_error(finding, &error);

	const struct capture capture = {
		.program = program,
		.arguments = (const char *[]){ program, "--unshare-user", "--unshare-pid",
					       "--unshare-net", "--ro-bind", "/", "/", "--",
					       program, "--version", NULL },
		.environment = (const char *[]){ NULL },
		.folder_fd = -EBADF,
		.stream = STDERR_FILENO,
		.timeout_ns = TIMEOUT_NS,
		.max_bytes = MIB,
	};
	const ssize_t length = process_capture(&capture, &complaint, &status);
	if (length < 0) {
		error_write(&error, 0, "cannot run %s: %s; install the bubblewrap package anew",
			    program, strerror((int)-length));
		return finding_from_error(finding, &error);
	}
	return status == 0 ? finding_say(finding, STATUS_OK, "bubblewrap can make user namespaces")
			   : explain_refusal(complaint, finding);
}
