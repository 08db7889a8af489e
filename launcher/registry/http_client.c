/* The calls to libcurl, which is loaded on first use. */
#include "launcher/registry/http_client.h"

#define CURL_DISABLE_TYPECHECK /* its macros cannot call through a pointer */
#include <ctype.h>
#include <curl/curl.h>

#include "jail/net/address.h"
#include "launcher/failure.h"
#include "shared/base/clock.h"
#include "shared/base/library.h"
#include "shared/base/scope.h"
#include "shared/fs/file.h"
#include "shared/text/encoding.h"
#include "shared/text/text.h"

#define SLOWEST_BYTES_PER_SECOND 256L
#define MAX_WAIT_SECONDS 86400

/* clang-format off */
#define FUNCTIONS(each) \
	each(curl_global_init) each(curl_easy_init) each(curl_easy_setopt) each(curl_easy_perform) \
	each(curl_easy_getinfo) each(curl_easy_cleanup) each(curl_easy_strerror) \
	each(curl_slist_append) each(curl_slist_free_all) each(curl_url) each(curl_url_set) \
	each(curl_url_get) each(curl_url_cleanup) each(curl_free)
/* clang-format on */

static bool start_curl(void);
DEFINE_LIBRARY(curl, "libcurl.so.4", FUNCTIONS, start_curl);

static bool start_curl(void)
{
	return curl.curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

struct http_transfer {
	const struct http_call *call;
	struct http_reply *reply;
	CURL *handle;
	struct curl_slist *headers;
	int64_t received;
	int failure;
	char problem[CURL_ERROR_SIZE];
};

static long status_of(const struct http_transfer *transfer)
{
	long status = 0;

	curl.curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &status);
	return status;
}

/* Ends the transfer once there is enough for a message. */
static size_t keep_text(struct http_reply *reply, const char *bytes, size_t length)
{
	const size_t used = strlen(reply->text);
	const size_t taken = MIN(length, sizeof(reply->text) - 1 - used);

	memcpy(reply->text + used, bytes, taken);
	reply->text[used + taken] = '\0';
	return memchr(bytes, '\0', taken) ? 0 : taken;
}

static size_t receive(char *bytes, UNUSED size_t one, size_t length, void *context)
{
	struct http_transfer *transfer = context;
	const struct http_call *call = transfer->call;
	curl_off_t total = 0;

	if (status_of(transfer) / 100 != 2)
		return keep_text(transfer->reply, bytes, length);

	curl.curl_easy_getinfo(transfer->handle, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &total);
	transfer->received += (int64_t)length;
	transfer->failure = MAX(transfer->received, total) > call->max_bytes
				    ? -EFBIG
				    : file_write_all(call->output_fd, bytes, length);
	observer_tell(call->observer, "downloading", (uint64_t)transfer->received,
		      (uint64_t)MAX(total, 0));
	return transfer->failure < 0 ? 0 : length;
}

static bool add_header(struct http_transfer *transfer, const char *name, const char *value)
{
	auto_free char *line = NULL;

	if (asprintf(&line, "%s: %s", name, value) < 0)
		return false;

	struct curl_slist *headers = curl.curl_slist_append(transfer->headers, line);

	transfer->headers = headers ?: transfer->headers;
	return headers;
}

static const char *ca_file_of(const struct launcher_settings *settings)
{
	const char *file = settings->ca_file ?: getenv("SSL_CERT_FILE");

	return file && *file ? file : NULL;
}

#define SET(option, value) (curl.curl_easy_setopt(transfer->handle, option, value) == CURLE_OK)

static bool prepare(struct http_transfer *transfer)
{
	const struct http_call *call = transfer->call;
	const int64_t patience_ns = call->settings->registry_timeout_ns;
	const char *ca_file = ca_file_of(call->settings);

	if (call->authorization && !add_header(transfer, "Authorization", call->authorization))
		return false;
	if (call->body && !(add_header(transfer, "Content-Type", "application/json") &&
			    SET(CURLOPT_POSTFIELDS, call->body)))
		return false;
	if ((ca_file && !SET(CURLOPT_CAINFO, ca_file)) ||
	    (call->is_loopback && !SET(CURLOPT_PROXY, "")))
		return false;

	return SET(CURLOPT_URL, call->url) && SET(CURLOPT_HTTPHEADER, transfer->headers) &&
	       SET(CURLOPT_USERAGENT, "wardfs/" WARDFS_VERSION) &&
	       SET(CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
	       SET(CURLOPT_CONNECTTIMEOUT_MS, (long)(patience_ns / NS_PER_MS)) &&
	       SET(CURLOPT_TIMEOUT_MS, (long)(call->deadline_ns / NS_PER_MS)) &&
	       SET(CURLOPT_LOW_SPEED_LIMIT, SLOWEST_BYTES_PER_SECOND) &&
	       SET(CURLOPT_LOW_SPEED_TIME, (long)MAX(1, patience_ns / NS_PER_SECOND)) &&
	       SET(CURLOPT_ERRORBUFFER, transfer->problem) && SET(CURLOPT_WRITEFUNCTION, receive) &&
	       SET(CURLOPT_WRITEDATA, transfer);
}

static void read_result(const struct http_transfer *transfer, CURLcode code)
{
	struct http_reply *reply = transfer->reply;
	const long status = status_of(transfer);
	const char *location = NULL;
	curl_off_t seconds = 0;

	if (code != CURLE_OK && status < 300) {
		reply->is_lasting =
			code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
		/* libcurl quotes the address of a proxy that it cannot use, password and all. */
		const bool is_fit = *transfer->problem && !strchr(transfer->problem, '@');

		text_copy(reply->text, sizeof(reply->text),
			  is_fit ? transfer->problem : curl.curl_easy_strerror(code));
		return;
	}
	curl.curl_easy_getinfo(transfer->handle, CURLINFO_REDIRECT_URL, &location);
	curl.curl_easy_getinfo(transfer->handle, CURLINFO_RETRY_AFTER, &seconds);
	reply->status = status;
	reply->wait_ns = MIN(MAX(seconds, 0), MAX_WAIT_SECONDS) * NS_PER_SECOND;
	text_copy(reply->location, sizeof(reply->location), location ?: "");
}

int http_call_perform(const struct http_call *call, struct http_reply *ret_reply,
		      struct error *error)
{
	struct http_transfer transfer = { .call = call, .reply = ret_reply };

	*ret_reply = (struct http_reply){ 0 };

	const int r = library_load(&curl_library, error);
	if (r < 0)
		return r;

	if (ftruncate(call->output_fd, 0) < 0 || lseek(call->output_fd, 0, SEEK_SET) < 0)
		transfer.failure = last_error();
	else if ((transfer.handle = curl.curl_easy_init()) && prepare(&transfer))
		read_result(&transfer, curl.curl_easy_perform(transfer.handle));
	else
		transfer.failure = -ENOMEM;

	curl.curl_easy_cleanup(transfer.handle);
	curl.curl_slist_free_all(transfer.headers);
	observer_tell(call->observer, NULL, 0, 0);
	return transfer.failure < 0 ? error_wrap(error, transfer.failure, "cannot download") : 0;
}

int http_load_library(struct error *error)
{
	return library_load(&curl_library, error);
}

/* URLs, parsed by libcurl itself, so that we judge the host that it will reach. */

/* Whether it was there, and fitted. */
static bool copy_part(CURLU *parsed, CURLUPart which, char *buffer, size_t size)
{
	char *part = NULL;

	curl.curl_url_get(parsed, which, &part, CURLU_DEFAULT_PORT);
	text_copy(buffer, size, part ?: "");

	const bool is_whole = part && strlen(part) < size;

	curl.curl_free(part);
	return is_whole;
}

static bool take_parts(CURLU *parsed, struct url *url)
{
	struct endpoint endpoint;
	char scheme[8];
	char path[sizeof(url->shown)];

	if (!copy_part(parsed, CURLUPART_SCHEME, scheme, sizeof(scheme)) ||
	    !copy_part(parsed, CURLUPART_HOST, url->host, sizeof(url->host)) ||
	    !copy_part(parsed, CURLUPART_PORT, url->port, sizeof(url->port)))
		return false;
	for (char *at = url->host; *at; at++)
		*at = (char)tolower((unsigned char)*at);

	copy_part(parsed, CURLUPART_PATH, path, sizeof(path));
	snprintf(url->origin, sizeof(url->origin), "%s://%s:%s", scheme, url->host, url->port);
	snprintf(url->shown, sizeof(url->shown), "%s%s", url->origin, path);
	url->is_secure = text_equal(scheme, "https");
	url->is_loopback =
		endpoint_parse(url->host, &endpoint) == 0 && endpoint_is_loopback(&endpoint);
	return url->is_secure || text_equal(scheme, "http");
}

int url_parse(const char *text, struct url *ret_url, struct error *error)
{
	const int r = library_load(&curl_library, error);
	if (r < 0)
		return r;

	CURLU *parsed = curl.curl_url();
	const bool is_good =
		parsed &&
		curl.curl_url_set(parsed, CURLUPART_URL, text, CURLU_DISALLOW_USER) == 0 &&
		take_parts(parsed, ret_url);

	curl.curl_url_cleanup(parsed);
	if (!is_good)
		return error_set(error, FAILURE_NETWORK,
				 "the registry led to an address that is not plain https");
	return 0;
}

struct url_part url_escape(const char *text)
{
	struct url_part part;

	percent_encode(text, "", part.text, sizeof(part.text));
	return part;
}
