#include "launcher/registry/exchange.h"

#define CURL_DISABLE_TYPECHECK /* its macros cannot call through a pointer */
#include <curl/curl.h>

#include "shared/base/clock.h"
#include "shared/base/library.h"
#include "shared/fs/file.h"
#include "shared/text/text.h"

#define SLOWEST_BYTES_PER_SECOND 256L
#define MAX_WAIT_SECONDS 86400

/* clang-format off */
#define FUNCTIONS(each) \
	each(curl_global_init) each(curl_easy_init) each(curl_easy_setopt) each(curl_easy_perform) \
	each(curl_easy_getinfo) each(curl_easy_cleanup) each(curl_easy_strerror) \
	each(curl_slist_append) each(curl_slist_free_all)
/* clang-format on */

static bool start(void);
DEFINE_LIBRARY(curl, CURL_LIBRARY, FUNCTIONS, start);

static bool start(void)
{
	return curl.curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

struct transfer {
	const struct exchange *exchange;
	struct reply *reply;
	CURL *handle;
	struct curl_slist *headers;
	int64_t received;
	int failure;
	char problem[CURL_ERROR_SIZE];
};

static long status_of(const struct transfer *transfer)
{
	long status = 0;

	curl.curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &status);
	return status;
}

/* Ends the transfer once there is enough for a message. */
static size_t keep_text(struct reply *reply, const char *bytes, size_t length)
{
	const size_t used = strlen(reply->text);
	const size_t taken = MIN(length, sizeof(reply->text) - 1 - used);

	memcpy(reply->text + used, bytes, taken);
	reply->text[used + taken] = '\0';
	return memchr(bytes, '\0', taken) ? 0 : taken;
}

static size_t receive(char *bytes, UNUSED size_t one, size_t length, void *context)
{
	struct transfer *transfer = context;
	const struct exchange *exchange = transfer->exchange;
	curl_off_t total = 0;

	if (status_of(transfer) / 100 != 2)
		return keep_text(transfer->reply, bytes, length);

	curl.curl_easy_getinfo(transfer->handle, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &total);
	transfer->received += (int64_t)length;
	transfer->failure = MAX(transfer->received, total) > exchange->max_bytes
				    ? -EFBIG
				    : file_write_all(exchange->output_fd, bytes, length);
	observer_tell(exchange->observer, "downloading", (uint64_t)transfer->received,
		      (uint64_t)MAX(total, 0));
	return transfer->failure < 0 ? 0 : length;
}

static bool add_header(struct transfer *transfer, const char *name, const char *value)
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

static bool prepare(struct transfer *transfer)
{
	const struct exchange *exchange = transfer->exchange;
	const int64_t patience_ns = exchange->settings->registry_timeout_ns;
	const char *ca_file = ca_file_of(exchange->settings);

	if (exchange->authorization &&
	    !add_header(transfer, "Authorization", exchange->authorization))
		return false;
	if (exchange->body && !(add_header(transfer, "Content-Type", "application/json") &&
				SET(CURLOPT_POSTFIELDS, exchange->body)))
		return false;
	if ((ca_file && !SET(CURLOPT_CAINFO, ca_file)) ||
	    (exchange->is_loopback && !SET(CURLOPT_PROXY, "")))
		return false;

	return SET(CURLOPT_URL, exchange->url) && SET(CURLOPT_HTTPHEADER, transfer->headers) &&
	       SET(CURLOPT_USERAGENT, "wardfs/" WARDFS_VERSION) &&
	       SET(CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
	       SET(CURLOPT_CONNECTTIMEOUT_MS, (long)(patience_ns / NS_PER_MS)) &&
	       SET(CURLOPT_TIMEOUT_MS, (long)(exchange->deadline_ns / NS_PER_MS)) &&
	       SET(CURLOPT_LOW_SPEED_LIMIT, SLOWEST_BYTES_PER_SECOND) &&
	       SET(CURLOPT_LOW_SPEED_TIME, (long)MAX(1, patience_ns / NS_PER_SECOND)) &&
	       SET(CURLOPT_ERRORBUFFER, transfer->problem) && SET(CURLOPT_WRITEFUNCTION, receive) &&
	       SET(CURLOPT_WRITEDATA, transfer);
}

static void conclude(const struct transfer *transfer, CURLcode code)
{
	struct reply *reply = transfer->reply;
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

int exchange_perform(const struct exchange *exchange, struct reply *ret_reply, struct error *error)
{
	struct transfer transfer = { .exchange = exchange, .reply = ret_reply };

	*ret_reply = (struct reply){ 0 };

	const int r = library_load(&curl_library, error);
	if (r < 0)
		return r;

	if (ftruncate(exchange->output_fd, 0) < 0 || lseek(exchange->output_fd, 0, SEEK_SET) < 0)
		transfer.failure = last_error();
	else if ((transfer.handle = curl.curl_easy_init()) && prepare(&transfer))
		conclude(&transfer, curl.curl_easy_perform(transfer.handle));
	else
		transfer.failure = -ENOMEM;

	curl.curl_easy_cleanup(transfer.handle);
	curl.curl_slist_free_all(transfer.headers);
	observer_tell(exchange->observer, NULL, 0, 0);
	return transfer.failure < 0 ? error_wrap(error, transfer.failure, "cannot download") : 0;
}

int exchange_load_library(struct error *error)
{
	return library_load(&curl_library, error);
}
