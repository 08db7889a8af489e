// Usage: node confirm.js CLIENT COMMAND [ARGUMENT...]
// Deletes a folder twice, for a user who first declines and then accepts.
import process from "node:process";
import { pathToFileURL } from "node:url";
import { connect } from "./connect.js";

const answers = [{ action: "decline" }, { action: "accept", content: {} }];
const questions = [];
const { client, call } = await connect((question) => {
  questions.push(question);
  return answers.shift();
});
const remove = (source) =>
  call("fs_batch_operations", { operations: [{ type: "delete", source }] });

const report = {
  questions,
  declined: await remove("folder"),
  kept: await client.readResource({ uri: pathToFileURL("folder/a").href }),
  accepted: await remove("folder"),
};
await client.close();
process.stdout.write(JSON.stringify(report));
