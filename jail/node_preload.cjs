// Node ignores the proxy variables: older versions always, and newer ones outside HTTP. This leads
// each of its TCP connections through the jail's proxy. It opens no way that was not there.
"use strict";

const net = require("net");

const connect = net.Socket.prototype.connect;
const [, proxyHost, proxyPort] = /^http:\/\/(.+):(\d+)$/.exec(process.env.http_proxy) || [];
const directHosts = (process.env.no_proxy || "").split(",");

function openTunnel(host, port) {
  const socket = connect.call(new net.Socket({ allowHalfOpen: true }), proxyPort, proxyHost);
  let head = Buffer.alloc(0);

  socket.write(`CONNECT ${net.isIPv6(host) ? `[${host}]` : host}:${port} HTTP/1.1\r\n\r\n`);
  return new Promise((resolve, reject) => {
    const refuse = (reason) => reject(Object.assign(new Error(reason), { code: "ECONNREFUSED" }));

    socket.on("error", reject).on("end", () => refuse("the proxy hung up"));
    socket.on("data", function readHead(chunk) {
      head = Buffer.concat([head, chunk]);
      const end = head.indexOf("\r\n\r\n");
      if (end < 0) return;

      const [, status, reason] = /^\S+ (\d+) (.*)/.exec(head);
      socket.pause().off("data", readHead).unshift(head.subarray(end + 4));
      if (status === "200") return resolve(socket);
      refuse(reason);
      socket.destroy();
    });
  });
}

// Whether the process stays alive is for the program's own socket to decide.
function join(one, other) {
  for (const [from, to] of [[one, other], [other, one]]) {
    from.unref().setNoDelay().on("error", () => to.destroy()).pipe(to);
  }
}

// TLS takes over a socket's bytes from the first, so the tunnel is opened on a second socket, in
// place of the name's lookup. A port that serves once then joins the two.
function connectThroughProxy(...given) {
  const words = given.flat(); // net.connect passes its arguments on as one array
  const options = words[0] && typeof words[0] === "object" ? words[0] : { port: words[0] };
  const host = options.host || (typeof words[1] === "string" ? words[1] : "localhost");
  const port = Number(options.port);
  const isProxy = host === proxyHost && port === Number(proxyPort);

  if (!port || options.path || isProxy || directHosts.includes(host)) {
    return connect.apply(this, given);
  }

  // With no host to look up, and no cluster to ask, it is listening when this returns.
  const server = net.createServer({ allowHalfOpen: true }).listen({ port: 0, exclusive: true });
  server.unref().on("error", (error) => this.destroy(error));
  if (!server.listening) return this;

  const tunnel = openTunnel(host, port);
  const lookup = (_name, { all }, answer) => {
    const address = all ? [{ address: proxyHost, family: 4 }] : proxyHost;
    tunnel.then(() => answer(null, address, 4), answer);
  };
  const dismiss = () => {
    server.close();
    tunnel.then((unused) => unused.destroy(), () => {});
  };

  this.once("close", dismiss).once("connect", () => this.off("close", dismiss));
  server.once("connection", (inner) => {
    server.close();
    tunnel.then((outer) => join(inner, outer), () => inner.destroy());
  });

  const redirected = { ...options, host: "localhost", port: server.address().port, lookup };
  return connect.call(this, redirected, words.find((word) => typeof word === "function"));
}

if (proxyHost) net.Socket.prototype.connect = connectThroughProxy;
