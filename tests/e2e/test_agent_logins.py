"""The real agents' logins in the jail, against a server whose refresh tokens work only once."""

import base64
import http.client
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from harness import processes
from harness.checks import wait_until
from harness.model import ANSWER, Reply, json_reply

pytestmark = pytest.mark.plain

PAST, FUTURE = 1_000_000_000, 4_000_000_000
LOGIN_FILES = {
    "claude": ".claude/.credentials.json",
    "codex": ".codex/auth.json",
    "gemini": ".gemini/oauth_creds.json",
    "opencode": ".local/share/opencode/auth.json",
}
# Only Codex lets its token endpoint be set, so a proxy stands in for them.
TOKEN_HOSTS = [
    "platform.claude.com", "api.anthropic.com", "auth.openai.com", "chatgpt.com", "*.googleapis.com"
]


def access_token(generation, expiry=FUTURE):
    account = {"chatgpt_account_id": "account", "chatgpt_user_id": "user"}
    claims = {"exp": expiry, "jti": str(generation), "https://api.openai.com/auth": account}
    parts = [json.dumps(part).encode() for part in [{"alg": "none"}, claims, "unsigned"]]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


class Issuer:
    """Renews a login, and from then on refuses its earlier tokens."""

    def __init__(self, model):
        self.model = model
        self.renewals = 0
        self.refusals = 0
        model.routes |= dict.fromkeys(["/token", "/oauth/token", "/v1/oauth/token"], self.renew)

    def expire(self):
        self.model.rejected_tokens |= {access_token(self.renewals, end) for end in [PAST, FUTURE]}

    def renew(self, request):
        is_json = request.body.startswith(b"{")
        form = request.json if is_json else dict(parse_qsl(request.body.decode()))
        if form["refresh_token"] != f"refresh-{self.renewals}":
            self.refusals += 1
            return json_reply({"error": "invalid_grant"}, 400)
        self.expire()
        self.renewals += 1
        token = access_token(self.renewals)
        return json_reply({
            "access_token": token,
            "id_token": token,
            "refresh_token": f"refresh-{self.renewals}",
            "expires_in": 36000,
            "scope": "user:inference user:profile",
        })


@pytest.fixture
def issuer(model):
    return Issuer(model)


@pytest.fixture
def proxy(agents):
    """The variables for a proxy that takes every HTTPS request to the scripted model."""
    world = agents.world
    names = ",".join(f"DNS:{host}" for host in TOKEN_HOSTS)
    world.sh(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        f" -addext subjectAltName={names} -keyout key.pem -out authority.pem",
        cwd=world.home,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(world.home / "authority.pem", world.home / "key.pem")

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            self.send_response(200)
            self.end_headers()
            try:
                with context.wrap_socket(self.connection, server_side=True) as inner:
                    Handler(inner, self.client_address, self.server)
            except OSError:
                pass  # it asked for another host, or has left

        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            upstream = http.client.HTTPConnection(urlsplit(agents.model.url).netloc)
            upstream.request(self.command, self.path, body, dict(self.headers))
            with upstream.getresponse() as reply:
                self.send_response(reply.status)
                for name in ["Content-Type", "Content-Length"]:
                    self.send_header(name, reply.headers[name])
                self.end_headers()
                self.wfile.write(reply.read())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield {
            "HTTPS_PROXY": url,
            "https_proxy": url,
            "NODE_EXTRA_CA_CERTS": str(world.home / "authority.pem"),
        }
        server.shutdown()


def answer_opencode(_):
    """OpenCode wants more of OpenAI's events than Codex does."""
    usage = {"input_tokens": 1, "output_tokens": 1}
    item = {"output_index": 0, "item": {"type": "message", "id": "one"}}
    events = [
        {"type": "response.output_item.added", **item},
        {"type": "response.output_text.delta", "item_id": "one", "delta": ANSWER},
        {"type": "response.output_item.done", **item},
        {"type": "response.completed", "response": {"usage": usage}},
    ]
    text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return Reply(200, text, "text/event-stream")


def serve_code_assist(model):
    """The service that Gemini CLI uses with a Google account."""
    content = {"role": "model", "parts": [{"text": ANSWER}]}
    event = {"response": {"candidates": [{"content": content, "finishReason": "STOP"}]}}
    account = {"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "project"}
    stream = Reply(200, f"data: {json.dumps(event)}\n\n", "text/event-stream")
    model.routes["/tokeninfo"] = lambda _: json_reply({"expires_in": 36000, "scope": ""})
    model.routes["/v1internal:loadCodeAssist"] = lambda _: json_reply(account)
    model.routes["/v1internal:streamGenerateContent"] = lambda _: stream


def log_in(agents, proxy, command, expiry):
    """Sets an agent up with a subscription's login, whose access token ends at EXPIRY."""
    token, url = access_token(0, expiry), agents.model.url
    settings, env = {}, dict(proxy)
    if command == "claude":
        env["ANTHROPIC_API_KEY"] = None
        login = {"claudeAiOauth": {
            "accessToken": token,
            "refreshToken": "refresh-0",
            "expiresAt": expiry * 1000,
            "scopes": ["user:inference", "user:profile"],
            "subscriptionType": "max",
        }}
    elif command == "codex":
        env = {"OPENAI_API_KEY": None, "CODEX_REFRESH_TOKEN_URL_OVERRIDE": f"{url}/oauth/token"}
        provider = {"env_key": None, "requires_openai_auth": True}
        settings = {
            "model_providers": {"test": provider},
            "chatgpt_base_url": url,
            "features": {"enable_request_compression": False, "apps": False},
        }
        tokens = {"id_token": token, "access_token": token, "refresh_token": "refresh-0"}
        login = {
            "auth_mode": "chatgpt",
            "tokens": {**tokens, "account_id": "account"},
            "last_refresh": "2001-01-01T00:00:00Z",
        }
    elif command == "gemini":
        env |= {"GEMINI_API_KEY": None, "GOOGLE_GEMINI_BASE_URL": None}
        settings = {"security": {"auth": {"selectedType": "oauth-personal"}}}
        login = {"access_token": token, "refresh_token": "refresh-0", "expiry_date": expiry * 1000}
        serve_code_assist(agents.model)
    else:
        provider = {"models": {"gpt-5.4": {}}}
        settings = {
            "$schema": "https://opencode.ai/config.json",
            "model": "openai/gpt-5.4",
            "provider": {"test": None, "openai": provider},
        }
        agents.model.routes["/backend-api/codex/responses"] = answer_opencode
        login = {"openai": {
            "type": "oauth", "access": token, "refresh": "refresh-0", "expires": expiry * 1000
        }}
    return agents.set_up(command, settings, env, {LOGIN_FILES[command]: login})


def last_token(model):
    endings = ("/messages", "/responses", ":streamGenerateContent")
    return [each.token for each in model.requests if each.path.endswith(endings)][-1]


@pytest.mark.parametrize("command", LOGIN_FILES)
def test_a_login_renewed_in_the_jail_works_outside(agents, proxy, issuer, command):
    agent = log_in(agents, proxy, command, PAST)
    for jail in [True, False]:
        done = agent.run(jail=jail)
        assert ANSWER in done.stdout and "wardfs:" not in done.stderr
        assert last_token(agents.model) == access_token(1)
        assert (issuer.renewals, issuer.refusals) == (1, 0)


@pytest.mark.parametrize("command", ["claude", "codex"])
def test_a_running_jail_takes_a_renewal_made_outside(agents, proxy, issuer, command):
    world, login = agents.world, LOGIN_FILES[command]
    agent = log_in(agents, proxy, command, FUTURE)
    agents.model.script = [
        f"touch waiting; until grep -q refresh-1 ~/{login}; do sleep 0.05; done"
    ]
    jailed = world.spawn(*agent.argv(agent.headless), env=agent.env)
    jailed.stdin.close()
    wait_until((world.workspace / "waiting").exists)

    agents.model.script = []
    issuer.expire()
    agent.run(jail=False)
    assert ANSWER in jailed.stdout.read(), jailed.stderr.read()
    assert jailed.wait() == 0
    assert last_token(agents.model) == access_token(1)
    assert (issuer.renewals, issuer.refusals) == (1, 0)


@pytest.mark.parametrize("command", ["claude", "codex"])
def test_a_renewal_outlives_a_killed_run(agents, proxy, issuer, command):
    world = agents.world
    agent = log_in(agents, proxy, command, PAST)
    agents.model.script = ["touch waiting; sleep 100"]
    jailed = world.spawn(*agent.argv(agent.headless), env=agent.env)
    jailed.stdin.close()
    wait_until((world.workspace / "waiting").exists)
    processes.kill(jailed.pid)
    jailed.wait()

    agents.model.script = []
    assert ANSWER in agent.run(jail=False).stdout
    assert (issuer.renewals, issuer.refusals) == (1, 0)


@pytest.mark.parametrize("place", ["variables", "settings"])
def test_foundry_needs_nothing_added(agents, place):
    foundry = {
        "CLAUDE_CODE_USE_FOUNDRY": "1",
        "ANTHROPIC_FOUNDRY_BASE_URL": agents.model.url,
        "ANTHROPIC_FOUNDRY_API_KEY": "foundry-key",
    }
    env = {"ANTHROPIC_API_KEY": None, "ANTHROPIC_BASE_URL": None}
    if place == "settings":
        done = agents.set_up("claude", {"env": foundry}, env).run()
    else:
        done = agents.set_up("claude", env=env | foundry).run()
    assert ANSWER in done.stdout and "wardfs:" not in done.stderr
    assert "foundry-key" in agents.model.requests[-1].headers.values()


@pytest.mark.parametrize("source", ["variables", "file", "profile"])
def test_following_the_advice_for_bedrock_signs_its_requests(agents, source):
    world = agents.world
    env = {"ANTHROPIC_API_KEY": None, "AWS_EC2_METADATA_DISABLED": "true"}
    profile = "[default]\naws_access_key_id=made-up\naws_secret_access_key=made-up-too\n"
    if source == "variables":
        env |= {"AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": "made-up-too"}
    elif source == "file":
        world.write({"work/aws": profile}, world.home)
        env["AWS_SHARED_CREDENTIALS_FILE"] = str(world.home / "work/aws")
    else:
        world.write({".aws/credentials": profile}, world.home)
    bedrock = {
        "CLAUDE_CODE_USE_BEDROCK": "1",
        "ANTHROPIC_BEDROCK_BASE_URL": agents.model.url,
        "AWS_REGION": "us-east-1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
    }
    agent = agents.set_up("claude", {"env": bedrock}, env)
    advice = agent.run("--version").stderr.partition("to claude, add ")[2].splitlines()[0]

    done = agent.run(flags=advice.replace("~", str(world.home)).split(), check=False)
    assert "wardfs:" not in done.stderr
    assert "Credential=made-up/" in agents.model.requests[-1].token


@pytest.mark.parametrize(
    "command, settings, env",
    [
        ("claude", {}, {"CLAUDE_CODE_USE_VERTEX": "1"}),
        ("claude", {"env": {"CLAUDE_CODE_USE_VERTEX": "1"}}, {}),
        ("gemini", {}, {"GOOGLE_GENAI_USE_VERTEXAI": "true"}),
        ("gemini", {"security": {"auth": {"selectedType": "vertex-ai"}}}, {}),
    ],
)
def test_a_run_on_vertex_says_what_to_add(agents, command, settings, env):
    files = {".config/gcloud/application_default_credentials.json": {}}
    agent = agents.set_up(command, settings, env, files)
    done = agents.world.wardfs("run", "--preset", command, "--", "true", env=agent.env)
    assert "add --allow-read ~/.config/gcloud\n" in done.stderr


def test_a_run_names_the_key_file_that_settings_give_for_vertex(agents):
    key = agents.world.home / "work/account.json"
    env = {"CLAUDE_CODE_USE_VERTEX": "1", "GOOGLE_APPLICATION_CREDENTIALS": str(key)}
    agent = agents.set_up("claude", {"env": env}, files={"work/account.json": {}})
    assert "add --allow-read ~/work/account.json\n" in agent.run("--version").stderr
