/* Addresses and names as text: nothing here is looked up or connected to. */
#include <criterion/criterion.h>

#include "jail/net/address.h"
#include "jail/net/proxy.h"
#include "shared/text/text.h"

static struct endpoint parsed(const char *text)
{
	struct endpoint endpoint;

	cr_assert_eq(endpoint_parse(text, &endpoint), 0, "%s", text);
	return endpoint;
}

static struct allowlist allowing(const char *entry)
{
	struct allowlist list = { 0 };
	struct error error;

	cr_assert_eq(allowlist_add(&list, entry, &error), 0, "%s", error.message);
	return list;
}

static bool is_public(const char *text)
{
	const struct endpoint endpoint = parsed(text);

	cr_assert(endpoint.numeric, "%s", text);
	return address_is_public(&endpoint.address);
}

Test(net_address, local_and_special_ranges_are_not_public)
{
	static const char *const closed[] = {
		"0.0.0.0",
		"0.255.255.255",
		"10.0.0.0",
		"10.255.255.255",
		"100.64.0.0",
		"100.127.255.255",
		"127.0.0.1",
		"127.255.255.254",
		"169.254.0.1",
		"172.16.0.0",
		"172.31.255.255",
		"192.0.0.1",
		"192.168.0.1",
		"198.19.0.1",
		"224.0.0.1",
		"239.255.255.255",
		"255.255.255.255",
		"::",
		"::1",
		"fc00::1",
		"fd00::1",
		"fe80::1",
		"fec0::1",
		"ff02::1",
		"2001::1",
		"::10.0.0.1",
		"::ffff:127.0.0.1",
		"::ffff:a00:1",
		"::ffff:0:10.0.0.1",
		"64:ff9b::10.0.0.1",
		"64:ff9b::7f00:1",
		"64:ff9b:1::1",
		"2002:c0a8:1::1",
		"0",
		"127.1",
		"0x7f.1",
		"0177.0.0.1",
		"2130706433",
		"0XA000001",
	};

	for (size_t i = 0; i < COUNT_OF(closed); i++)
		cr_expect_not(is_public(closed[i]), "%s", closed[i]);
}

Test(net_address, the_neighbours_of_those_ranges_are_public)
{
	static const char *const open[] = {
		"1.0.0.0",	    "9.255.255.255",	  "11.0.0.0",
		"100.63.255.255",   "100.128.0.0",	  "126.255.255.255",
		"128.0.0.0",	    "169.253.255.255",	  "169.255.0.0",
		"172.15.255.255",   "172.32.0.0",	  "192.167.255.255",
		"192.169.0.0",	    "223.255.255.255",	  "2001:db8::1",
		"::ffff:192.0.2.1", "64:ff9b::192.0.2.1", "2002:c000:201::1",
	};

	for (size_t i = 0; i < COUNT_OF(open); i++)
		cr_expect(is_public(open[i]), "%s", open[i]);
}

Test(net_endpoint, every_spelling_becomes_one)
{
	static const char *const cases[][2] = {
		{ "Example.COM.", "example.com" },
		{ "example.com.:0443", "example.com:443" },
		{ "_a-b.example", "_a-b.example" },
		{ "0x7f.1:80", "127.0.0.1:80" },
		{ "[::FFFF:7f00:1]:80", "127.0.0.1:80" },
		{ "2001:DB8:0::1", "[2001:db8::1]" },
		{ "[0:0:0:0:0:0:0:1]:65535", "[::1]:65535" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		const struct endpoint endpoint = parsed(cases[i][0]);
		const struct endpoint_text text = endpoint_format(&endpoint);

		cr_expect_str_eq(text.text, cases[i][1]);
	}
}

Test(net_endpoint, what_is_no_host_is_refused)
{
	static const char *const cases[] = {
		"",	     ".",	    "a..b",	    "a.b..",
		":80",	     "a:",	    "a:0",	    "a:65536",
		"a:-1",	     "a:8o",	    "a b",	    "a\nb",
		"u@a",	     "[",	    "[]",	    "[::1",
		"[::1]x",    "[a.b]",	    "[fe80::1%lo]", "10.0.0.256",
		"1.2.3.4.5", "127.0.0.1 x", "%31.example",
	};
	struct endpoint endpoint;

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		cr_expect_lt(endpoint_parse(cases[i], &endpoint), 0, "%s", cases[i]);
}

Test(net_endpoint, a_name_may_be_as_long_as_dns_allows)
{
	char name[2 * ENDPOINT_MAX_HOST] = "";
	struct endpoint endpoint;

	for (size_t length = 1; length < sizeof(name); length++) {
		name[length - 1] = length % 50 == 0 ? '.' : 'a';
		cr_expect_eq(endpoint_parse(name, &endpoint) == 0, length <= ENDPOINT_MAX_HOST);
	}
}

Test(net_allowlist, admits_what_was_named_and_no_more)
{
	static const struct {
		const char *entry;
		const char *target;
		bool admitted;
	} cases[] = {
		{ " Example.COM.\r\n", "EXAMPLE.com.:22", true },
		{ "example.com", "www.example.com:443", false },
		{ "example.com", "example.com.evil.test:443", false },
		{ "example.com:443", "example.com:443", true },
		{ "example.com:443", "example.com:80", false },
		{ "*.example.com", "a.b.example.com:443", true },
		{ "*.example.com", "example.com:443", false },
		{ "*.example.com", "badexample.com:443", false },
		{ "*.example.com:443", "a.example.com:80", false },
		{ "192.0.2.1", "3221225985:80", true },
		{ "192.0.2.1", "192.0.2.10:80", false },
		{ "::ffff:192.0.2.1", "192.0.2.1:80", true },
		{ "2001:DB8::1", "[2001:db8:0::1]:80", true },
		{ "[2001:db8::1]:443", "[2001:db8::1]:80", false },
		{ "localhost", "127.0.0.2:80", true },
		{ "localhost:81", "[::1]:81", true },
		{ "localhost:81", "127.0.0.1:80", false },
		{ "localhost", "0.0.0.0:80", false },
		{ "localhost", "[64:ff9b::127.0.0.1]:80", false },
		{ "127.0.0.1", "127.0.0.2:80", false },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_allowlist struct allowlist list = allowing(cases[i].entry);
		const struct endpoint target = parsed(cases[i].target);

		cr_expect_eq(allowlist_admits(&list, &target), cases[i].admitted, "%s for %s",
			     cases[i].entry, cases[i].target);
	}
}

Test(net_allowlist, a_name_leads_only_to_public_or_allowed_addresses)
{
	static const struct {
		const char *entry;
		const char *answer;
		bool admitted;
	} cases[] = {
		{ "example.com", "192.0.2.1:443", true },
		{ "example.com", "10.0.0.1:443", false },
		{ "example.com", "[::ffff:127.0.0.1]:443", false },
		{ "*.localhost", "127.0.0.1:443", false },
		{ "10.0.0.1", "10.0.0.1:443", true },
		{ "10.0.0.1:80", "10.0.0.1:443", false },
		{ "localhost", "[::1]:443", true },
		{ "localhost", "10.0.0.1:443", false },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_allowlist struct allowlist list = allowing(cases[i].entry);
		const struct endpoint answer = parsed(cases[i].answer);

		cr_expect_eq(allowlist_admits_answer(&list, &answer.address, answer.port),
			     cases[i].admitted, "%s for %s", cases[i].entry, cases[i].answer);
	}
}

Test(net_allowlist, a_mistaken_entry_is_told_what_to_type)
{
	static const char *const cases[][2] = {
		{ "https://me:pw@example.com:8443/a?b", "use --allow-net example.com:8443" },
		{ "example.com/path", "use --allow-net example.com" },
		{ "b\303\274cher.example", "xn--" },
		{ "a.example,b.example", "repeat the flag" },
		{ "10.0.0.0/8", "give each address" },
		{ "*", "leave --allow-net out" },
		{ ".example.com", "'*.example.com'" },
		{ "api*.example.com", "can only come first" },
		{ "example.com:https", "1 to 65535" },
		{ "010.0.0.1", "would mean 8.0.0.1" },
		{ "8080", "would mean 0.0.31.144" },
		{ "*.0.2.1", "not a host" },
		{ "", "not a host" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_allowlist struct allowlist list = { 0 };
		struct error error;

		cr_assert_eq(allowlist_add(&list, cases[i][0], &error), -EINVAL, "%s", cases[i][0]);
		cr_expect(strstr(error.message, cases[i][1]), "%s", error.message);
		cr_expect_not(strstr(error.message, "pw"), "%s", error.message);
		cr_expect_eq(list.count, 0);
	}
}

Test(net_allowlist, has_a_limit)
{
	auto_allowlist struct allowlist list = { 0 };
	struct error error;

	for (int i = 0; i < ALLOWLIST_MAX_ENTRIES; i++)
		cr_assert_eq(allowlist_add(&list, "example.com", &error), 0);
	cr_expect_eq(allowlist_add(&list, "example.com", &error), -E2BIG);
}

Test(net_variables, loopback_is_direct_unless_allowed_on_every_port)
{
	static const char *const cases[][2] = {
		{ "example.com", "localhost,127.0.0.1,::1,[::1],0.0.0.0" },
		{ "localhost:5432", "localhost,127.0.0.1,::1,[::1],0.0.0.0" },
		{ "LOCALHOST", "127.0.0.1,::1,[::1],0.0.0.0" },
		{ "127.0.0.1", "localhost,::1,[::1],0.0.0.0" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_allowlist struct allowlist list = allowing(cases[i][0]);
		struct proxy_variable variables[PROXY_VARIABLE_COUNT];
		const char *direct = NULL;

		proxy_variables(&list, variables);
		for (size_t v = 0; v < COUNT_OF(variables); v++)
			if (text_equal(variables[v].name, "no_proxy"))
				direct = variables[v].value;
		cr_expect_str_eq(direct, cases[i][1]);
	}
}
