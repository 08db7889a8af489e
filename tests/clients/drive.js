// Usage: node drive.js CLIENT COMMAND [ARGUMENT...]
// Runs a server under one of the official clients, calls its tools, and prints what came back.
import process from "node:process";
import { connect } from "./connect.js";

const { client, call } = await connect();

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
