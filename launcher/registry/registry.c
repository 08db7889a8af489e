/* A request to a registry: its attempts, its redirects, and the message when it fails. */
#include "launcher/registry/registry.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "launcher/document.h"
#include "launcher/failure.h"
#include "launcher/registry/http_client.h"
#include "launcher/registry/login.h"
#include "shared/base/clock.h"
#include "shared/fs/file.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define MAX_REDIRECTS 10
#define MAX_WAIT_NS (30 * NS_PER_SECOND)
#define FALLBACK_AFTER_NS (3 * NS_PER_SECOND)

struct registry_request {
	struct registry *registry;
	struct http_call call;
	struct login login;
	struct url own;
	char url[HTTP_MAX_URL]; /* of the last request */
	struct url target;
	bool has_left;
	struct http_reply reply;
};

static int send_to(struct registry_request *request, const char *url, struct error *error)
{
	struct http_call *call = &request->call;
	struct url *target = &request->target;

	text_copy(request->url, sizeof(request->url), url);

	int r = url_parse(url, target, error);
	if (r < 0)
		return r;
	if (!target->is_secure && (request->own.is_secure || !target->is_loopback))
		return error_set(error, FAILURE_NETWORK,
				 "%s is not encrypted; only a registry on loopback may use http",
				 target->shown);

	request->has_left |= !text_equal(target->origin, request->own.origin);
	if (request->has_left && call->body)
		return error_set(
			error, FAILURE_NETWORK,
			"the registry sent the login on to %s; if that is its address now, "
			"log in there",
			target->origin);

	call->url = request->url;
	call->is_loopback = target->is_loopback;
	call->authorization = request->has_left ? NULL : request->login.authorization;
	r = http_call_perform(call, &request->reply, error);
	if (call->settings->log_level == LOG_LEVEL_DEBUG)
		log_line("%s %s: %ld", call->body ? "POST" : "GET", target->shown,
			 request->reply.status);
	return r;
}

static int follow_redirects(struct registry_request *request, const char *url, struct error *error)
{
	request->has_left = false;
	for (int redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
		const int r = send_to(request, url, error);

		request->registry->status = request->reply.status;
		if (r < 0 || request->reply.status / 100 != 3 || !*request->reply.location)
			return r;
		url = request->reply.location;
	}
	return error_set(error, FAILURE_NETWORK, "%s is reached by over %d redirects",
			 request->target.shown, MAX_REDIRECTS);
}

bool registry_is_unavailable(const struct registry *registry)
{
	return registry->status == 0 || registry->status == 429 || registry->status >= 500;
}

/* Sleeps before a retry, with jitter. False if another attempt would be of no use. */
static bool wait_to_retry(const struct registry_request *request, int attempt)
{
	const struct registry *registry = request->registry;
	const int64_t base_ns = MIN(registry->settings->retry_delay_ns, MAX_WAIT_NS)
				<< (attempt - 1);
	const int64_t backoff_ns = base_ns + clock_monotonic_ns() % (base_ns / 4 + 1);
	const struct timespec wait =
		timespec_from_ns(MAX(request->reply.wait_ns, MIN(backoff_ns, MAX_WAIT_NS)));

	if (!registry_is_unavailable(registry) || registry->has_fallback ||
	    request->reply.is_lasting || attempt >= registry->settings->max_attempts ||
	    request->reply.wait_ns > MAX_WAIT_NS)
		return false;

	observer_tell(&registry->observer, "waiting to try again", 0, 0);
	nanosleep(&wait, NULL);
	observer_tell(&registry->observer, NULL, 0, 0);
	return true;
}

/* Quotes the registry's own error message, unless it might repeat a secret. */
static void quote(const struct registry_request *request, char *ret_text, size_t size)
{
	const char *text = request->reply.text;
	auto_json cJSON *body = NULL;
	struct error ignored;

	json_parse(text, strlen(text), &body, &ignored);

	const char *words = json_string(body, "message") ?: json_string(body, "detail");

	*ret_text = '\0';
	if (words && !request->call.body && !login_shows_in(&request->login, words))
		snprintf(ret_text, size, " (%.200s)", words);
}

static const char *advice_on_login(const struct registry_request *request)
{
	if (request->call.body)
		return "check the user's name and password";
	if (request->has_left)
		return "the registry's login is sent to no other host";
	if (request->login.has_expired)
		return "the login has expired, so run wardfs login";
	if (request->login.is_from_variable)
		return "check " LOGIN_VARIABLE;
	return request->login.authorization ? "the login was refused, so run wardfs login again"
					    : "run wardfs login";
}

static int explain_status(const struct registry_request *request, struct error *error)
{
	const struct http_reply *reply = &request->reply;
	char advice[128] = "";
	char words[256];

	if (reply->status == 0)
		return error_set(error, FAILURE_NETWORK, "cannot get %s: %.300s%s",
				 request->target.shown, reply->text,
				 reply->is_lasting ? "; for a private authority, set ca_file" : "");

	if (reply->status == 401 || reply->status == 403)
		snprintf(advice, sizeof(advice), "; %s", advice_on_login(request));
	else if (reply->status == 404)
		strcpy(advice, "; check the name, the version and the registry's address");
	else if (reply->wait_ns > 0)
		snprintf(advice, sizeof(advice), "; try again in %" PRId64 " s",
			 reply->wait_ns / NS_PER_SECOND);
	else if (registry_is_unavailable(request->registry))
		strcpy(advice, "; try again later");

	quote(request, words, sizeof(words));
	return error_set(error, FAILURE_NETWORK, "%s answered %ld%s%s", request->target.shown,
			 reply->status, words, advice);
}

static int perform(struct registry *registry, const char *address, struct http_call call,
		   struct error *error)
{
	struct registry_request request = { .registry = registry, .call = call };
	char url[HTTP_MAX_URL];

	registry->status = 0;
	request.call.settings = registry->settings;
	request.call.observer = &registry->observer;
	request.call.deadline_ns = registry->has_fallback ? FALLBACK_AFTER_NS : 0;
	snprintf(url, sizeof(url), "%s%s", *address == '/' ? registry->url : "", address);

	int r = url_parse(registry->url, &request.own, error);
	if (r == FAILURE_NETWORK)
		return error_set(error, FAILURE_USAGE, "the registry's address %s is not valid",
				 registry->url);
	if (r == 0 && !call.body)
		r = login_find(registry->settings, registry->url, registry->takes_variable,
			       &request.login, error);

	for (int attempt = 1; r == 0; attempt++) {
		r = follow_redirects(&request, url, error);
		if (r == 0 && request.reply.status / 100 == 2)
			break;
		if (r == 0 && !wait_to_retry(&request, attempt))
			r = explain_status(&request, error);
	}
	free(request.login.authorization);
	return r;
}

int registry_download(struct registry *registry, const char *address, int output_fd,
		      int64_t max_bytes, struct error *error)
{
	return perform(registry, address,
		       (struct http_call){ .output_fd = output_fd, .max_bytes = max_bytes }, error);
}

int registry_ask(struct registry *registry, const char *path, const cJSON *body, cJSON **ret_answer,
		 struct error *error)
{
	auto_close const int fd = checked(memfd_create("answer", MFD_CLOEXEC));
	auto_free char *text = cJSON_PrintUnformatted(body);
	const struct http_call call = { .body = text, .output_fd = fd, .max_bytes = MIB };
	struct error ignored;

	if (fd < 0 || (body && !text))
		return error_wrap(error, fd < 0 ? fd : -ENOMEM, "cannot ask the registry");

	const int r = perform(registry, path, call, error);
	if (r == -EFBIG)
		return error_set(error, FAILURE_NETWORK, "the answer of %s is over 1 MiB",
				 registry->url);
	if (r == 0 && document_read(fd, file_path_of(fd).text, ret_answer, &ignored) < 0)
		return error_set(error, FAILURE_NETWORK,
				 "the answer of %s is not JSON; check the registry's address",
				 registry->url);
	return r;
}
