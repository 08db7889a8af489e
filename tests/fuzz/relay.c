/* What a client and a launched server say: however it is cut up, the same messages are seen. */
#include "launcher/server/http_framing.h"
#include "tests/fuzz/fuzz.h"

static int fold(const struct rpc_scan *scan, void *context)
{
	uint64_t *hash = context;
	char text[SCAN_MAX_TOKEN];

	for (size_t i = 0; i < SCAN_FIELDS; i++) {
		for (const char *at = rpc_token_text(&scan->fields[i], text); *at; at++)
			*hash = *hash * 31 + (unsigned char)*at;
		*hash = *hash * 31 + 1;
	}
	return 0;
}

static uint64_t follow(const char *bytes, size_t size, size_t step)
{
	uint64_t hashes[3] = { 0 };
	struct rpc_scan lines = { .heed = fold, .context = &hashes[0] };
	struct rpc_scan asked = { .heed = fold, .context = &hashes[1] };
	struct rpc_scan answered = { .heed = fold, .context = &hashes[2] };
	struct http_framing requests = { .scan = &asked, .are_requests = true };
	struct http_framing responses = { .scan = &answered };
	int asking = 0;
	int answering = 0;

	for (size_t at = 0; at < size; at += step) {
		rpc_scan_feed(&lines, bytes + at, step);
		asking = asking ?: http_framing_feed(&requests, bytes + at, step);
		answering = answering ?: http_framing_feed(&responses, bytes + at, step);
	}
	return hashes[0] + 3 * hashes[1] + 5 * hashes[2];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	assert(follow((const char *)data, size, size) == follow((const char *)data, size, 1));
	return 0;
}
