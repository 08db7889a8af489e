// Starts a server under one of the official clients, as the command line says:
// CLIENT COMMAND [ARGUMENT...]
import process from "node:process";

const identity = { name: "wardfs-tests", version: "1" };

async function version1(settings) {
  const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
  const { StdioClientTransport } = await import("@modelcontextprotocol/sdk/client/stdio.js");
  const types = await import("@modelcontextprotocol/sdk/types.js");
  const client = new Client(identity, settings);
  return {
    client,
    Transport: StdioClientTransport,
    elicitation: types.ElicitRequestSchema,
    update: types.ResourceUpdatedNotificationSchema,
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
    elicitation: "elicitation/create",
    update: "notifications/resources/updated",
    callTool: (params, options) => client.callTool(params, options),
  };
}

const clients = {
  "1.x": version1,
  "2.x-handshake": version2,
  "2.x-stateless": (settings) => version2({ ...settings, versionNegotiation: { mode: "auto" } }),
};

// With ANSWER, the client offers elicitation, and that function stands for its user.
export async function connect(answer) {
  const [kind, command, ...args] = process.argv.slice(2);
  const capabilities = answer ? { elicitation: {} } : {};
  const { client, Transport, elicitation, update, callTool } = await clients[kind]({
    capabilities,
  });

  if (answer) {
    client.setRequestHandler(elicitation, (request) => answer(request.params.message));
  }
  await client.connect(new Transport({ command, args, env: process.env }));
  const call = (name, values, options) => callTool({ name, arguments: values }, options);
  const onUpdate = (handle) => client.setNotificationHandler(update, handle);
  return { client, call, onUpdate };
}
