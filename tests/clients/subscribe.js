// Usage: node subscribe.js CLIENT COMMAND [ARGUMENT...]
// Subscribes to two files, ends one subscription, and prints the updates that their edits bring.
import { writeFileSync } from "node:fs";
import process from "node:process";
import { pathToFileURL } from "node:url";
import { connect } from "./connect.js";

const { client, onUpdate } = await connect();

// Resolves to the function that ends the subscription.
async function subscribe(name) {
  const uri = pathToFileURL(name).href;

  if (client.getNegotiatedProtocolVersion?.() === "2026-07-28") {
    const subscription = await client.listen({ resourceSubscriptions: [uri] });
    return () => subscription.close();
  }
  await client.subscribeResource({ uri });
  return () => client.unsubscribeResource({ uri });
}

const updates = [];

function editAndWait(...names) {
  return new Promise((resolve) => {
    onUpdate(({ params }) => resolve(updates.push(params.uri)));
    names.forEach((name) => writeFileSync(name, "edited"));
  });
}

const end = await subscribe("first one.txt");
await subscribe("second.txt");
await editAndWait("first one.txt");
await end();
await client.listTools();
await editAndWait("first one.txt", "second.txt");
await client.close();
process.stdout.write(JSON.stringify(updates));
