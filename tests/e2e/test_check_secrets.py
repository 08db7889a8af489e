"""The rule no-hardcoded-secrets. Each secret is made up here at run time, so no file holds one."""

import random
from string import ascii_letters, ascii_uppercase, digits

import pytest
from harness.checking import check, files_of, places

ALNUM = ascii_letters + digits
HEX = "0123456789abcdef"
SCANNER = ("--checkers", "security-scanner")


def made_up(seed):
    """Pairs of a secret and what the finding calls it."""
    dice = random.Random(seed)

    def some(count, letters=ALNUM):
        return "".join(dice.choices(letters, k=count))

    return [
        ("AGE-SECRET-KEY-1" + some(58, ascii_uppercase + digits), "age identity"),
        ("sk-ant-api03-" + some(95), "Anthropic"),
        ("AKIA" + some(16, ascii_uppercase + "234567"), "AWS"),
        (f"AccountKey={some(86)}==", "Azure"),
        ("dop_v1_" + some(64, HEX), "DigitalOcean"),
        ("dckr_pat_" + some(27), "Docker Hub"),
        ("ghp_" + some(36), "GitHub"),
        ("gho_" + some(36), "GitHub"),
        (f"github_pat_{some(22)}_{some(59)}", "GitHub"),
        ("glpat-" + some(20), "GitLab"),
        ("AIza" + some(35), "Google API key"),
        ("GOCSPX-" + some(28), "Google client secret"),
        ("hf_" + some(34), "Hugging Face"),
        ("npm_" + some(36), "npm"),
        ("sk-proj-" + some(120), "OpenAI"),
        ("sk-" + some(48), "OpenAI"),
        ("pypi-AgE" + some(150), "PyPI"),
        (f"SG.{some(22)}.{some(43)}", "SendGrid"),
        ("shpat_" + some(32, HEX), "Shopify"),
        (f"xoxb-{some(12, digits)}-{some(12, digits)}-{some(24)}", "Slack token"),
        (f"https://hooks.slack.com/services/T{some(10)}/B{some(10)}/{some(24)}", "Slack webhook"),
        ("sk_live_" + some(24), "Stripe key"),
        ("whsec_" + some(32), "Stripe webhook"),
        ("hvs." + some(90), "Vault"),
        (f"eyJ{some(30)}.eyJ{some(60)}.{some(43)}", "JSON Web Token"),
        (f"postgres://app:{some(12)}7@db.internal/app", "password in a URL"),
        ("Bearer " + some(40), "bearer token"),
    ]


def word(seed, count=32, letters=ALNUM):
    return "".join(random.Random(seed).choices(letters, k=count))


def private_key(kind, separator="\n", headers=""):
    lines = [f"-----BEGIN {kind}-----", *headers.splitlines(), word(1, 64), word(2, 64)]
    return separator.join([*lines, f"-----END {kind}-----"])


def test_each_format_is_found_and_named(world):
    secrets = [pair for seed in range(100) for pair in made_up(seed)]
    world.write({"notes.md": "".join(f"Use `{secret}` here.\n" for secret, _ in secrets)})

    found = check(world, *SCANNER, status=3)["violations"]
    assert [each["line"] for each in found] == list(range(1, len(secrets) + 1))
    for each, (_, name) in zip(found, secrets):
        assert each["rule"] == "no-hardcoded-secrets" and name in each["message"]


def test_keys_and_passwords_are_found_by_their_place(world):
    weak = "hunter" + "2"
    files = {
        "a.py": f'API_KEY: str = "{word(1)}"',
        "b.py": f"connect(password='{weak}')",
        "c.py": f'if password == "{weak}": pass',
        "d.js": f"const a = {{ clientSecret: `{word(2, letters=HEX)}` }};",
        "e.jsx": f'<Map accessToken="{word(3)}" />',
        "f.ts": f'headers["x-api-key"] = "{word(4)}";',
        "g.tsx": f'// token = "{word(5)}"',
        "h.json": f'{{"db_password": "{weak}"}}',
        "i.yaml": f"env:\r\n  DB_PASSWORD: {weak}\r\n",
        "j.ini": f"aws_secret_access_key = {word(6, 40)}",
        "k.go": f'token := "{word(7)}"',
        "Dockerfile": f"ENV TOKEN={word(8)}\n",
        "l.txt": private_key("OPENSSH PRIVATE KEY"),
        "m.json": '"' + private_key("PRIVATE KEY", "\\n") + '"',
        "n.js": 'a = "' + private_key("EC PRIVATE KEY", '\\n" +\n  "') + '"',
        "o.txt": private_key("RSA PRIVATE KEY", headers="Proc-Type: 4,ENCRYPTED\nDEK-Info: A\n "),
        "p.txt": f"ghp_{word(9, 36)}".encode("utf-16"),
        "q.py": f'token = "ghp_{word(9, 36)}"',
    }
    world.write(files)
    assert [name for name, _, _ in places(check(world, *SCANNER, status=3))] == sorted(files)


def test_placeholders_references_and_wording_are_not_secrets(world):
    values = [
        "", "password", "${DB_PASSWORD}", "$DB_PASSWORD_1", "<your-password-1>", "{{ secret1 }}",
        "changeme123", "your_api_key_goes_here", "Enter your password!", "x" * 20, "*" * 20,
        "Passwort", "auth.login.password", "AWS_SECRET_ACCESS_KEY", "%(password)s",
        "./keys/v2/token", "AKIAIOSFODNN7" + "EXAMPLE", "ghp_" + "x" * 36, "sk-" + "a1" * 24,
        "postgres://user:password@localhost/db", "https://me:pass1234@example.com",
        "Bearer ${token}", "-----BEGIN PRIVATE KEY-----", "refreshTokenExpiredError", "^3.0.1",
    ]
    lines = [f'{name} = "{value}"' for value in values for name in ("password", "api_key")]
    lines += [
        "password = read_password2",
        'password = os.environ["PASSWORD1"]',
        f'checksum = "{word(1, 64, HEX)}"',
        f'blob = "{word(2)}AIza{word(3, 35)}"',
        f'token = "{word(4)}"  # noqa: no-hardcoded-secrets',
    ]
    world.write({
        "a.py": "\n".join(lines),
        "b.yaml": "password: ${{ secrets.DB2 }}\ntoken: *shared\npassword: !vault\n",
        "c.txt": private_key("PUBLIC KEY"),
    })
    assert check(world, *SCANNER, status=0)["statistics"]["files"] == 3


@pytest.mark.parametrize("form", ["text", "json", "sarif"])
def test_no_output_repeats_a_secret_even_when_its_rule_is_off(world, form):
    secret = word(1, 36)
    rule = f"; languages: python\n; message: No\n; suggestion: Not {secret[:20]}…\n(string) @a"
    world.write({"a.py": f'def f(ghp_{secret}):\n    eval("ghp_{secret}" + a)\n$ghp_{secret}\n'})
    world.write({"quoting.scm": rule}, world.root)

    for disabled in ([], ["no-hardcoded-secrets"]):
        config = {"ruleFiles": [f"{world.root}/quoting.scm"], "disabledRules": disabled}
        result = world.wardfs(
            "check", "--format", form, "--config", world.config_file(config), check=False
        )
        output = result.stdout + result.stderr
        assert "Not ***…" in output
        assert not any(secret[at:at + 8] in output for at in range(len(secret) - 7))


def test_text_made_to_be_slow_is_scanned_to_its_end(world):
    baits = ["eyJ", "eyJaaaaaaaaaaaa.", "token", "token:", 'password="', "://a:", "sk-", "Bearer ",
             "-----BEGIN PRIVATE KEY-----" + " " * 190 + "\\", "token" + " " * 39]
    world.write({
        f"{n}.yaml": bait * (300_000 // len(bait)) + f"\n.\nghp_{word(1, 36)}\n"
        for n, bait in enumerate(baits)
    })
    report = check(world, *SCANNER, status=3)
    assert len(files_of(report)) == len(baits) and not report["notRun"]
