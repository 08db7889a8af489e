#include "launcher/registry/registry.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "launcher/document.h"
#include "launcher/failure.h"
#include "launcher/registry/exchange.h"
#include "launcher/registry/login.h"
#include "shared/base/clock.h"
#include "shared/fs/file.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define MAX_REDIRECTS 10
#define MAX_WAIT_NS (30 * NS_PER_SECOND)
#define HURRIED_NS (3 * NS_PER_SECOND)

struct journey {
	struct registry *registry;
	struct exchange exchange;
	struct login login;
	struct url home;
	char url[EXCHANGE_MAX_URL]; /* of the last request */
	struct url place;
	bool has_left;
	struct reply reply;
};

static int visit(struct journey *journey, const char *url, struct error *error)
{
	struct exchange *exchange = &journey->exchange;
	struct url *place = &journey->place;

	text_copy(journey->url, sizeof(journey->url), url);

	int r = url_parse(url, place, error);
	if (r < 0)
		return r;
	if (!place->is_secure && (journey->home.is_secure || !place->is_loopback))
		return error_set(error, FAILURE_NETWORK,
				 "%s is not encrypted; only a registry on loopback may use http",
				 place->shown);

	journey->has_left |= !text_equal(place->origin, journey->home.origin);
	if (journey->has_left && exchange->body)
		return error_set(
			error, FAILURE_NETWORK,
			"the registry sent the login on to %s; if that is its address now, "
			"log in there",
			place->origin);

	exchange->url = journey->url;
	exchange->is_loopback = place->is_loopback;
	exchange->authorization = journey->has_left ? NULL : journey->login.authorization;
	r = exchange_perform(exchange, &journey->reply, error);
	if (exchange->settings->log_level == LOG_LEVEL_DEBUG)
		log_line("%s %s: %ld", exchange->body ? "POST" : "GET", place->shown,
			 journey->reply.status);
	return r;
}

static int follow(struct journey *journey, const char *url, struct error *error)
{
	journey->has_left = false;
	for (int redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
		const int r = visit(journey, url, error);

		journey->registry->status = journey->reply.status;
		if (r < 0 || journey->reply.status / 100 != 3 || !*journey->reply.location)
			return r;
		url = journey->reply.location;
	}
	return error_set(error, FAILURE_NETWORK, "%s is reached by over %d redirects",
			 journey->place.shown, MAX_REDIRECTS);
}

bool registry_is_unavailable(const struct registry *registry)
{
	return registry->status == 0 || registry->status == 429 || registry->status >= 500;
}

/* False if another attempt would be of no use. Chance keeps many clients from falling in step. */
static bool pause_after(const struct journey *journey, int attempt)
{
	const struct registry *registry = journey->registry;
	const int64_t base_ns = MIN(registry->settings->retry_delay_ns, MAX_WAIT_NS)
				<< (attempt - 1);
	const int64_t backoff_ns = base_ns + clock_monotonic_ns() % (base_ns / 4 + 1);
	const struct timespec wait =
		timespec_from_ns(MAX(journey->reply.wait_ns, MIN(backoff_ns, MAX_WAIT_NS)));

	if (!registry_is_unavailable(registry) || registry->is_hurried ||
	    journey->reply.is_lasting || attempt >= registry->settings->max_attempts ||
	    journey->reply.wait_ns > MAX_WAIT_NS)
		return false;

	observer_tell(&registry->observer, "waiting to try again", 0, 0);
	nanosleep(&wait, NULL);
	observer_tell(&registry->observer, NULL, 0, 0);
	return true;
}

/* The registry's own words; but none that might repeat a secret. */
static void quote(const struct journey *journey, char *ret_text, size_t size)
{
	const char *text = journey->reply.text;
	auto_json cJSON *body = NULL;
	struct error ignored;

	json_parse(text, strlen(text), &body, &ignored);

	const char *words = json_string(body, "message") ?: json_string(body, "detail");

	*ret_text = '\0';
	if (words && !journey->exchange.body && !login_shows_in(&journey->login, words))
		snprintf(ret_text, size, " (%.200s)", words);
}

static const char *advice_on_login(const struct journey *journey)
{
	if (journey->exchange.body)
		return "check the user's name and password";
	if (journey->has_left)
		return "the registry's login is sent to no other host";
	if (journey->login.has_expired)
		return "the login has expired, so run wardfs login";
	if (journey->login.is_from_variable)
		return "check " LOGIN_VARIABLE;
	return journey->login.authorization ? "the login was refused, so run wardfs login again"
					    : "run wardfs login";
}

static int explain(const struct journey *journey, struct error *error)
{
	const struct reply *reply = &journey->reply;
	char advice[128] = "";
	char words[256];

	if (reply->status == 0)
		return error_set(error, FAILURE_NETWORK, "cannot get %s: %.300s%s",
				 journey->place.shown, reply->text,
				 reply->is_lasting ? "; for a private authority, set ca_file" : "");

	if (reply->status == 401 || reply->status == 403)
		snprintf(advice, sizeof(advice), "; %s", advice_on_login(journey));
	else if (reply->status == 404)
		strcpy(advice, "; check the name, the version and the registry's address");
	else if (reply->wait_ns > 0)
		snprintf(advice, sizeof(advice), "; try again in %" PRId64 " s",
			 reply->wait_ns / NS_PER_SECOND);
	else if (registry_is_unavailable(journey->registry))
		strcpy(advice, "; try again later");

	quote(journey, words, sizeof(words));
	return error_set(error, FAILURE_NETWORK, "%s answered %ld%s%s", journey->place.shown,
			 reply->status, words, advice);
}

static int travel(struct registry *registry, const char *address, struct exchange exchange,
		  struct error *error)
{
	struct journey journey = { .registry = registry, .exchange = exchange };
	char url[EXCHANGE_MAX_URL];

	registry->status = 0;
	journey.exchange.settings = registry->settings;
	journey.exchange.observer = &registry->observer;
	journey.exchange.deadline_ns = registry->is_hurried ? HURRIED_NS : 0;
	snprintf(url, sizeof(url), "%s%s", *address == '/' ? registry->url : "", address);

	int r = url_parse(registry->url, &journey.home, error);
	if (r == FAILURE_NETWORK)
		return error_set(error, FAILURE_USAGE, "the registry's address %s is not valid",
				 registry->url);
	if (r == 0 && !exchange.body)
		r = login_find(registry->settings, registry->url, registry->takes_variable,
			       &journey.login, error);

	for (int attempt = 1; r == 0; attempt++) {
		r = follow(&journey, url, error);
		if (r == 0 && journey.reply.status / 100 == 2)
			break;
		if (r == 0 && !pause_after(&journey, attempt))
			r = explain(&journey, error);
	}
	free(journey.login.authorization);
	return r;
}

int registry_download(struct registry *registry, const char *address, int output_fd,
		      int64_t max_bytes, struct error *error)
{
	return travel(registry, address,
		      (struct exchange){ .output_fd = output_fd, .max_bytes = max_bytes }, error);
}

int registry_ask(struct registry *registry, const char *path, const cJSON *body, cJSON **ret_answer,
		 struct error *error)
{
	auto_close const int fd = checked(memfd_create("answer", MFD_CLOEXEC));
	auto_free char *text = cJSON_PrintUnformatted(body);
	const struct exchange exchange = { .body = text, .output_fd = fd, .max_bytes = MIB };
	struct error ignored;

	if (fd < 0 || (body && !text))
		return error_wrap(error, fd < 0 ? fd : -ENOMEM, "cannot ask the registry");

	const int r = travel(registry, path, exchange, error);
	if (r == -EFBIG)
		return error_set(error, FAILURE_NETWORK, "the answer of %s is over 1 MiB",
				 registry->url);
	if (r == 0 && document_read(fd, file_path_of(fd).text, ret_answer, &ignored) < 0)
		return error_set(error, FAILURE_NETWORK,
				 "the answer of %s is not JSON; check the registry's address",
				 registry->url);
	return r;
}
