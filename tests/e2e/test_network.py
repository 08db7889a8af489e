"""
What a jail reaches. Every server is the test's own, on loopback, and wardfs looks names up in a
hosts file alone, so that no packet leaves the machine.
"""

import os
import ssl
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from textwrap import dedent

import pytest

HOSTS = "127.0.0.1 localhost site.test www.site.test other.test\n"
WITH_OWN_NAMES = """
    mount --bind "$1/hosts" /etc/hosts
    mount --bind "$1/nsswitch.conf" /etc/nsswitch.conf
    if [ -d /run/nscd ]; then mount -t tmpfs none /run/nscd; fi
    shift
    exec "$@"
"""
CURL = "curl --silent --show-error --max-time 30"
CURL_CANNOT_CONNECT = 7

# Serves the workspace on the jail's loopback, at port $own.
OWN_SERVER = """
    echo inside > page
    exec 3< <(exec /usr/bin/python3 -u -m http.server --bind 127.0.0.1 0 2>/dev/null)
    read -r _ _ _ _ _ own _ <&3
"""


class Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, *_):
        self.server.visits.append((self.headers["Host"], self.path))


class Site(ThreadingHTTPServer):
    def __init__(self, world):
        self.folder = world.root / "site"
        world.write({"site/page": "outside\n"}, world.root)
        super().__init__(("127.0.0.1", 0), partial(Handler, directory=self.folder))
        self.port = self.server_port
        self.visits = []
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


@pytest.fixture
def site(world):
    with Site(world) as made:
        yield made


def jailed(world, script, *flags, **options):
    """Runs a bash script under wardfs run. A test may have put its own hosts file in place."""
    if not (world.root / "hosts").exists():
        world.write({"hosts": HOSTS}, world.root)
    world.write({"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n"}, world.root)
    unshare = ["unshare", "--mount"] + (["--map-root-user"] if os.geteuid() else [])
    return world.run(
        *(*unshare, "sh", "-ec", WITH_OWN_NAMES, "sh", world.root),
        *(world.binary, "run", *flags, "--", "bash", "-euc", dedent(script)),
        **options,
    )


def allowing(*hosts):
    return [word for host in hosts for word in ("--allow-net", host)]


def connections(world):
    return world.audit("select path, result, rule from events where op = 'connect' order by id")


def test_the_network_is_the_hosts_by_default(world, site):
    assert jailed(world, f"{CURL} 127.0.0.1:{site.port}/page").stdout == "outside\n"


def test_no_net_leaves_only_the_jails_own_servers(world, site):
    script = f"{OWN_SERVER} {CURL} 127.0.0.1:$own/page; {CURL} 127.0.0.1:{site.port}/absent"
    result = jailed(world, script, "--no-net", check=False)
    assert (result.stdout, result.returncode) == ("inside\n", CURL_CANNOT_CONNECT)
    assert site.visits == []


@pytest.mark.parametrize("way", ["", "--proxytunnel"])
def test_an_allowed_host_is_reached_and_recorded(world, site, way):
    script = f"{CURL} {way} WWW.Site.Test:{site.port}/page"
    assert jailed(world, script, *allowing("*.SITE.test.", "localhost")).stdout == "outside\n"
    assert connections(world) == [(f"www.site.test:{site.port}", "ok", None)]


def test_a_refused_host_is_recorded_and_told_the_flag(world, site):
    target = f"other.test:{site.port}"
    script = f"{CURL} {target}/page; ! {CURL} --proxytunnel {target}/page"
    result = jailed(world, script, *allowing("site.test", "localhost"))
    assert f"--allow-net {target}" in result.stdout
    assert f"--allow-net {target}" in result.stderr
    assert connections(world) == 2 * [(target, "denied", "allow-net")]
    assert site.visits == []


def test_an_allowed_name_does_not_lead_to_loopback(world, site):
    result = jailed(world, f"{CURL} site.test:{site.port}/page", *allowing("site.test"))
    assert f"--allow-net 127.0.0.1:{site.port}" in result.stdout
    assert connections(world) == [(f"site.test:{site.port}", "denied", "private-address")]
    assert site.visits == []


def test_there_is_no_way_around_the_proxy(world, site):
    script = f"{CURL} --noproxy '*' 127.0.0.1:{site.port}/page"
    result = jailed(world, script, *allowing("127.0.0.1"), check=False)
    assert result.returncode == CURL_CANNOT_CONNECT
    assert site.visits == []


def test_a_kept_alive_client_is_judged_for_each_host(world, site):
    allowed, refused = f"site.test:{site.port}", f"other.test:{site.port}"
    script = f"{CURL} {allowed}/page {refused}/page {allowed}/page"
    jailed(world, script, *allowing("site.test", "localhost"))
    assert [result for _, result, _ in connections(world)] == ["ok", "denied", "ok"]
    assert site.visits == 2 * [(allowed, "/page")]


@pytest.mark.parametrize("allowed, own", [("127.0.0.1", "localhost"), ("localhost", "127.0.0.1")])
def test_one_spelling_of_loopback_leads_out_and_the_other_stays_in(world, site, allowed, own):
    script = f"{OWN_SERVER} {CURL} {allowed}:{site.port}/page {own}:$own/page"
    assert jailed(world, script, *allowing(allowed)).stdout == "outside\ninside\n"


def test_an_allowed_loopback_port_leads_out_and_the_others_stay_in(world, site):
    script = f"{OWN_SERVER} {CURL} localhost:{site.port}/page localhost:$own/page"
    result = jailed(world, script, *allowing(f"localhost:{site.port}", f"127.0.0.1:{site.port}"))
    assert result.stdout == "outside\ninside\n"
    assert connections(world) == [(f"localhost:{site.port}", "ok", None)]


def test_an_ordinary_user_can_open_a_loopback_port_to_any_client(world):
    with Site(world) as site:
        script = f"{CURL} --noproxy '*' 127.0.0.1:{site.port}/page"
        flags = allowing(f"127.0.0.1:{site.port}")
        assert world.wardfs("run", *flags, "--", "sh", "-c", script).stdout == "outside\n"


def test_a_large_body_goes_out_and_comes_back_whole(world, site):
    (world.workspace / "sent").write_bytes(os.urandom(5_000_000))
    script = f"{CURL} --data-binary @sent 127.0.0.1:{site.port} | cmp - sent && echo same"
    assert jailed(world, script, *allowing("127.0.0.1")).stdout == "same\n"


def test_git_clones_over_https(world, site):
    world.sh(
        """
        git init -q source; echo cloned > source/file
        git -C source add file; git -C source commit -qm First
        git clone -q --bare source project.git; git -C project.git update-server-info
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=site.test \
            -addext subjectAltName=DNS:site.test -keyout key -out ../workspace/site.crt
        """,
        cwd=site.folder,
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(world.workspace / "site.crt", site.folder / "key")
    site.socket = tls.wrap_socket(site.socket, server_side=True)

    url = f"https://site.test:{site.port}/project.git"
    script = f"GIT_SSL_CAINFO=$PWD/site.crt git clone -q {url} && cat project/file"
    flags = allowing("site.test", f"127.0.0.1:{site.port}")
    assert jailed(world, script, *flags).stdout == "cloned\n"


def test_a_lookup_that_hangs_holds_up_neither_others_nor_the_end(world, site):
    os.mkfifo(world.root / "hosts")  # so the refusal below also shows that nothing was looked up
    script = f"""
        {CURL} --max-time 0.3 site.test:{site.port} || echo $?
        {CURL} 127.0.0.1:{site.port}/page
        {CURL} --output /dev/null --write-out '%{{http_code}}' other.test:{site.port}
    """
    result = jailed(world, script, *allowing("site.test", "127.0.0.1"))
    assert result.stdout.split() == ["28", "outside", "403"]


def test_a_url_is_refused_with_what_to_type(world):
    result = jailed(world, "echo ran", *allowing("https://site.test/page"), check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.endswith("use --allow-net site.test\n")
