// node client.mjs CORDON REVISION: takes the official TypeScript SDK through each end of an escalation.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const [cordon, revision] = process.argv.slice(2);
const outside = process.env.O;

// Version 2 of the SDK speaks 2026-07-28. Version 1 speaks the older revisions.
async function connect(answer, ...flags) {
  const info = { name: "itest", version: "0" };
  const capabilities = answer ? { elicitation: {} } : {};
  const server = { command: cordon, args: ["mcp", ...flags], env: process.env };
  if (revision === "2026-07-28") {
    const { Client } = await import("@modelcontextprotocol/client");
    const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
    const client = new Client(info, { capabilities, versionNegotiation: { mode: { pin: revision } } });
    if (answer) client.setRequestHandler("elicitation/create", answer);
    await client.connect(new StdioClientTransport(server));
    assert.equal(client.getNegotiatedProtocolVersion(), revision);
    return client;
  }
  const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
  const { StdioClientTransport } = await import("@modelcontextprotocol/sdk/client/stdio.js");
  const { ElicitRequestSchema, LATEST_PROTOCOL_VERSION } = await import("@modelcontextprotocol/sdk/types.js");
  assert.equal(LATEST_PROTOCOL_VERSION, revision);
  const client = new Client(info, { capabilities });
  if (answer) client.setRequestHandler(ElicitRequestSchema, answer);
  await client.connect(new StdioClientTransport(server));
  return client;
}

async function call(client, name, args) {
  const result = await client.callTool({ name, arguments: args });
  return { text: result.content[0].text, isError: result.isError ?? false, ...result._meta["cordon/result"] };
}

const append = (name) => ({ command: `echo ran >> "$O/${name}"` });
const wider = (args) => ({ ...args, sandbox_permissions: "danger-full-access", justification: "it belongs there" });
const decide = (decision) => ({ action: "accept", content: { decision } });

let reply;
const asked = [];
const client = await connect(({ params }) => {
  asked.push(params);
  return reply;
}, "--profile", "impatient");
const { tools } = await client.listTools();
assert.deepEqual(tools.map((tool) => tool.name).sort(), ["bash", "edit", "job_kill", "job_list", "job_output", "read", "write"]);
assert.match((await client.readResource({ uri: "cordon://policy" })).contents[0].text, /workspace-write/);

// Denied, asked, granted, and confined again.
const denied = await call(client, "bash", append("granted"));
assert.equal(denied.sandbox.denied, true);
assert.equal(denied.isError, false);
assert.match(denied.text, /escalation available/);
assert.equal(existsSync(`${outside}/granted`), false);
reply = decide("allow-once");
assert.equal((await call(client, "bash", wider(append("granted")))).exit_code, 0);
assert.equal(asked.length, 1);
assert.deepEqual(asked[0].requestedSchema.required, ["decision"]);
assert.ok(asked[0].message.includes(append("granted").command));
assert.equal((await call(client, "bash", append("granted"))).sandbox.denied, true);

const write = { file_path: `${outside}/written`, content: "text" };
assert.equal((await call(client, "write", write)).error.code, "FS_SANDBOX_DENIED");
assert.equal((await call(client, "write", wider(write))).isError, false);

// Rejected, cancelled and unanswered each have their own code and text.
reply = decide("reject");
const rejected = await call(client, "bash", wider(append("refused")));
reply = { action: "cancel" };
const cancelled = await call(client, "bash", wider(append("refused")));
await client.close();

const impatient = await connect(null, "--profile", "impatient");
const unanswered = await call(impatient, "bash", wider(append("refused")));
await impatient.close();

const refusals = [rejected, cancelled, unanswered];
assert.deepEqual(refusals.map((r) => r.error.code), ["APPROVAL_REJECTED", "APPROVAL_CANCELLED", "APPROVAL_UNAVAILABLE"]);
assert.equal(new Set(refusals.map((r) => r.text)).size, 3);
assert.match(rejected.text, /the user rejected escalating this command to "danger-full-access"/);

// Without elicitation, a person answers with `cordon approve`.
const plain = await connect(null);
const pending = call(plain, "bash", wider(append("inbox")));
let waiting = [];
for (let tries = 0; waiting.length === 0; tries++) {
  assert.ok(tries < 600, "the request never reached the inbox");
  await sleep(50);
  waiting = JSON.parse(execFileSync(cordon, ["approvals", "--json"]));
}
execFileSync(cordon, ["approve", waiting[0].id]);
assert.equal((await pending).exit_code, 0);
await plain.close();
