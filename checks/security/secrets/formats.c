#include "checks/security/secrets/formats.h"

#include <assert.h>

#include "shared/base/macros.h"

#define ALNUM "[A-Za-z0-9]"
#define BASE64 "[A-Za-z0-9+/]"
#define BASE64URL "[\\w-]"
#define HEX "[0-9a-f]"

/* A word of its own, though it may follow the \n of a string, or the %3D of a URL. */
#define TOKEN(prefix, secret) \
	"(?:(?<![A-Za-z0-9+])|(?<=\\\\[nt]|%[0-9][0-9A-F]))" prefix "(" secret ")(?![A-Za-z0-9+])"

/* A key's lines may each be a string in source code, and an encrypted key has two headers. */
#define PEM_FILLER "[\\s\"'`+,#*>]{0,200}+"
#define PEM_GAP "(?:" PEM_FILLER "\\\\[rn]?){0,4}+" PEM_FILLER
#define PEM_HEADERS "(?:[A-Z][\\w-]{1,20}+: [^\\r\\n\\\\]{1,100}+" PEM_GAP "){0,3}+"
#define PEM_BODY BASE64 "{40}[\\w\\s+/=\"'`,#*>\\\\]{0,16000}+"

#define KEY_NAME "(?i:(?:api|access|secret|private|auth|signing|encryption)[_-]?key|secret|token)"
#define PASSWORD_NAME "(?i:pass(?:word|wd|phrase)|_pass|_pwd)"

/* The = may come after a type, and there are :=, => and == as well. */
#define BLANKS "[ \\t]{0,40}+"
#define IS "(?:\\\\?[\"']\\]?)?" BLANKS "(?:(?::[ \\w\\[\\]|&]{1,30}+)?=[=>]?=?|:=?)" BLANKS
#define QUOTED(value) "[bru]?\\\\?[\"'`](" value ")\\\\?[\"'`]"
#define BARE(value) "(" value ")(?=" BLANKS "(?:[#\\r\\n]|\\\\\\r?\\n|\\z))"
#define KEY_VALUE "[\\w+/=.~!@#$%^&*()-]{16,512}+"
#define PASSWORD_VALUE "[^\\s\"'`\\\\]{6,128}+"

#define PEM_START "-----BEGIN [A-Z ]{0,12}PRIVATE KEY(?: BLOCK)?-----"
#define URL_PASSWORD \
	"://[\\w.%+-]{0,64}+:([^\\s\"'`\\\\/@]{6,128}+)@(?!(?:[\\w-]{1,63}+\\.)?example\\.)\\w"

/* clang-format off */
#define PROVIDED(name, pattern) { name, pattern, EVIDENCE_FORMAT, false }

const struct secret_format secret_formats[] = {
	PROVIDED("a private key", PEM_START PEM_GAP PEM_HEADERS "(" PEM_BODY ")"),
	PROVIDED("an age identity", TOKEN("AGE-SECRET-KEY-1", "[A-Z0-9]{58}")),
	PROVIDED("an Anthropic API key", TOKEN("sk-ant-[a-z]{3,5}\\d\\d-", BASE64URL "{32,200}+")),
	PROVIDED("an AWS access key", TOKEN("A[KS]IA", "[A-Z0-9]{16}")),
	PROVIDED("an Azure storage key", "AccountKey=(" BASE64 "{86}==)"),
	PROVIDED("a DigitalOcean token", TOKEN("do[opr]_v1_", HEX "{64}")),
	PROVIDED("a Docker Hub token", TOKEN("dckr_[op]at_", BASE64URL "{27,64}+")),
	PROVIDED("a GitHub token", TOKEN("gh[oprsu]_", ALNUM "{36,251}+")),
	PROVIDED("a GitHub token", TOKEN("github_pat_", "\\w{82,244}+")),
	PROVIDED("a GitLab token", TOKEN("gl(?:pat|ptt|dt|rt)-", BASE64URL "{20,300}+")),
	PROVIDED("a Google API key", TOKEN("AIza", BASE64URL "{35}")),
	PROVIDED("a Google client secret", TOKEN("GOCSPX-", BASE64URL "{28}")),
	PROVIDED("a Hugging Face token", TOKEN("hf_", ALNUM "{34,40}+")),
	PROVIDED("an npm token", TOKEN("npm_", ALNUM "{36}")),
	PROVIDED("an OpenAI API key", TOKEN("sk-(?:proj|svcacct|admin)-", BASE64URL "{32,300}+")),
	PROVIDED("an OpenAI API key", TOKEN("sk-", ALNUM "{48}")),
	PROVIDED("a PyPI token", TOKEN("pypi-AgE", BASE64URL "{50,1000}+")),
	PROVIDED("a SendGrid API key", TOKEN("SG\\.", BASE64URL "{22}\\." BASE64URL "{43}")),
	PROVIDED("a Shopify token", TOKEN("shp(?:at|ca|pa|ss)_", HEX "{32}")),
	PROVIDED("a Slack token",
		 TOKEN("x(?:ox[abeprs]|app)-", "\\d{1,15}+-[A-Za-z0-9-]{20,250}+")),
	PROVIDED("a Slack webhook",
		 "hooks\\.slack\\.com/services/T\\w{8,12}+/B\\w{8,12}+/(" ALNUM "{24})"),
	PROVIDED("a Stripe key", TOKEN("[rs]k_live_", ALNUM "{24,247}+")),
	PROVIDED("a Stripe webhook secret", TOKEN("whsec_", ALNUM "{32,64}+")),
	PROVIDED("a Vault token", TOKEN("hv[bs]\\.", BASE64URL "{24,500}+")),
	/* But for the sample that most tutorials show, whose subject is 1234567890. */
	PROVIDED("a signed JSON Web Token",
		 "(?<![\\w-])eyJ" BASE64URL "{10,500}+\\.(?!eyJzdWIiOiIxMjM0NTY3ODkwI)"
		 "(eyJ" BASE64URL "{10,4000}+\\." BASE64URL "{40,1400}+)"),

	{ "a password in a URL", URL_PASSWORD, EVIDENCE_PASSWORD, false },
	{ "a bearer token", "Bearer ([\\w+/=.~-]{20,512}+)", EVIDENCE_KEY, false },
	{ "a key or token", KEY_NAME IS QUOTED(KEY_VALUE), EVIDENCE_KEY, false },
	{ "a key or token", KEY_NAME IS BARE(KEY_VALUE), EVIDENCE_KEY, true },
	{ "a password", PASSWORD_NAME IS QUOTED(PASSWORD_VALUE), EVIDENCE_PASSWORD, false },
	{ "a password", PASSWORD_NAME IS BARE(PASSWORD_VALUE), EVIDENCE_PASSWORD, true },
	{ 0 },
};
/* clang-format on */

static_assert(COUNT_OF(secret_formats) <= SECRET_FORMATS_MAX, "raise the limit");
