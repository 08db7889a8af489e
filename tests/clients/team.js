// Usage: node team.js CLIENT COMMAND [ARGUMENT...]
// Gives up one wait, has another answered, and prints what the client made of it all.
import process from "node:process";
import { connect } from "./connect.js";

const { client, call } = await connect();
const project = { project_id: "demo" };
const waiting = { ...project, wait: true };

const { tools } = await client.listTools();
const { prompts } = await client.listPrompts();
const prompt = await client.getPrompt({ name: prompts[0].name });
await call("create_project", { ...project, name: "Demo", created_by: "alice" });
const gaveUp = await call("receive_messages", waiting, { timeout: 50 }).catch(() => true);

const answered = call("receive_messages", waiting);
await call("send_message", { ...project, to_agent: "alice", payload: [1], reply_expected: false });
const received = JSON.parse((await answered).content[0].text);

await client.close();
process.stdout.write(
  JSON.stringify({ tools: tools.map((tool) => tool.name), prompt, gaveUp, received }),
);
