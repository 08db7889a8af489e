// Usage: node drive.js CLIENT COMMAND [ARGUMENT...]
// Runs a server under one of the official clients, calls its tools, and prints what came back.
import process from "node:process";

const identity = { name: "wardfs-tests", version: "1" };

async function version1() {
  const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
  const { StdioClientTransport } = await import("@modelcontextprotocol/sdk/client/stdio.js");
  const client = new Client(identity);
  return {
    client,
    Transport: StdioClientTransport,
    callTool: (params, options) => client.callTool(params, undefined, options),
  };
}

async function version2(settings) {
  const { Client } = await import("@modelcontextprotocol/client");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  const client = new Client(identity, settings);
  return {
    client,
    Transport: StdioClientTransport,
    callTool: (params, options) => client.callTool(params, options),
  };
}

const clients = {
  "1.x": version1,
  "2.x-handshake": () => version2({}),
  "2.x-stateless": () => version2({ versionNegotiation: { mode: "auto" } }),
};

const [kind, command, ...args] = process.argv.slice(2);
const { client, Transport, callTool } = await clients[kind]();
const call = (name, values, options) => callTool({ name, arguments: values }, options);

function cancelAtFirstProgress(path) {
  const controller = new AbortController();
  return new Promise((resolve, reject) => {
    const onprogress = (progress) => {
      resolve(progress);
      controller.abort();
    };
    call("fs_compute_checksum", { path }, { onprogress, signal: controller.signal }).then(
      () => reject(new Error("the call ended without progress")),
      reject,
    );
  });
}

await client.connect(new Transport({ command, args, env: process.env }));
const report = {
  server: client.getServerVersion()?.name,
  revision: client.getNegotiatedProtocolVersion?.(),
  tools: (await client.listTools()).tools.map((tool) => tool.name),
  written: await call("write_file", { path: "note.txt", content: "héllo\n" }),
  read: await call("read_text_file", { path: "note.txt" }),
  refused: await call("read_text_file", { path: ".env" }),
  progress: await cancelAtFirstProgress("endless.bin"),
  longest: (await call("read_text_file", { path: "controls.txt" })).content[0].text.length,
};
await client.close();
process.stdout.write(JSON.stringify(report));
