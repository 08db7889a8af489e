// Usage: node launched.js CLIENT COMMAND [ARGUMENT...], with $CALLS a JSON array of [tool, arguments]
// Makes those calls under one of the official clients, and prints their results.
import process from "node:process";
import { connect } from "./connect.js";

const { client, call } = await connect();
const results = [];

for (const [tool, values] of JSON.parse(process.env.CALLS)) {
  results.push(await call(tool, values));
}
await client.close();
process.stdout.write(JSON.stringify(results));
