#!/usr/bin/env node
// An approval plugin that uses nothing of Cordon's but its .proto files.
// It passes each request to a program, such as a desktop dialog or a chat bot.
'use strict';

const { spawn } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const readline = require('node:readline');
const grpc = require('@grpc/grpc-js');
const protoLoader = require('@grpc/proto-loader');
const { version } = require('./package.json');

const PROTOCOL = 1;
const protoDir = path.resolve(process.env.CORDON_PROTO_DIR || path.join(__dirname, '../../sdk/proto'));
const { PluginService, ApprovalService } = grpc.loadPackageDefinition(
  protoLoader.loadSync(['cordon/v1/plugin.proto', 'cordon/v1/approval.proto'], {
    includeDirs: [protoDir],
    enums: String,
    defaults: true,
  }),
).cordon.v1;

const config = { command: [], timeout: 50e9 }; // Durations arrive in nanoseconds.
const asking = new Set();

const plugin = {
  describe: (_, reply) =>
    reply(null, {
      name: 'node-approval',
      version,
      protocolVersion: PROTOCOL,
      seam: 'SEAM_APPROVAL',
      schema: {
        attributes: [
          { name: 'command', type: 'TYPE_ARGV', required: true, doc: 'Reads the prompt, and prints allow-once or reject.' },
          { name: 'timeout', type: 'TYPE_DURATION', doc: 'How long the command has.' },
        ],
      },
    }),

  configure({ request }, reply) {
    Object.assign(config, JSON.parse(request.config));
    const [program = ''] = config.command;
    // PATH could lead to a program that a confined command wrote.
    if (!path.isAbsolute(program) || !fs.existsSync(program)) {
      const message = `"${program}" is not the path of a program. Name one by its path, such as "./ask.sh".`;
      return reply(null, { configErrors: [{ path: ['command'], message }] });
    }
    // Whoever can change any of these can approve anything.
    const programs = [program, __dirname, protoDir, process.execPath];
    reply(null, { programs: programs.map((p) => Buffer.from(p)) });
  },

  ping: (_, reply) => reply(null, {}),
};

const approval = {
  defaultPolicy: (_, reply) => reply(null, { policy: 'APPROVAL_POLICY_ASK' }),

  decide(call) {
    call.once('data', ({ request }) => {
      const child = ask(request.prompt, (verdict, detail) => {
        call.write({ decision: { verdict, detail, answerer: 'node-approval' } });
        call.end();
      });
      call.on('cancelled', () => stop(child));
    });
  },
};

const verdicts = new Map([
  ['allow-once', 'VERDICT_ALLOWED_ONCE'],
  ['reject', 'VERDICT_REJECTED'],
]);

// ask runs the command. The request is allowed only if it gives a clear answer and exits cleanly.
function ask(prompt, done) {
  const [program, ...args] = config.command;
  const child = spawn(program, args, { stdio: ['pipe', 'pipe', 'inherit'], detached: true });
  const timer = setTimeout(() => stop(child), config.timeout / 1e6);
  let output = '';
  asking.add(child);
  child.on('error', (err) => console.error(err.message));
  child.stdin.on('error', () => {}); // The command need not read the prompt.
  child.stdin.end(prompt);
  child.stdout.on('data', (data) => (output = (output + data).slice(0, 1024)));
  child.on('close', (code) => {
    clearTimeout(timer);
    asking.delete(child);
    const verdict = code === 0 && verdicts.get(output.trim());
    done(verdict || 'VERDICT_UNAVAILABLE', verdict ? '' : 'the approval command gave no answer');
  });
  return child;
}

// stop ends the command's whole process group.
function stop(child) {
  try {
    if (asking.has(child)) process.kill(-child.pid, 'SIGKILL');
  } catch {
    // The command has just ended by itself.
  }
}

function serve({ cert, key }, socket) {
  const server = new grpc.Server();
  server.addService(PluginService.service, plugin);
  server.addService(ApprovalService.service, approval);
  // The last argument demands a client certificate. Without it anyone could connect.
  const pair = { cert_chain: Buffer.from(cert), private_key: Buffer.from(key) };
  const credentials = grpc.ServerCredentials.createSsl(pair.cert_chain, [pair], true);
  server.bindAsync(`unix:${socket}`, credentials, (err) => {
    if (err) throw err;
    console.log(`1|${PROTOCOL}|unix|${socket}|grpc`);
  });
}

if (process.env.CORDON_PLUGIN !== 'cordon') {
  console.error('This is a Cordon plugin, which Cordon starts itself. Name it in the deployment file.');
  process.exit(1);
}
const socket = path.join(process.env.PLUGIN_UNIX_SOCKET_DIR, 'plugin');
for (const name of Object.keys(process.env)) {
  if (name === 'CORDON_PLUGIN' || name.startsWith('PLUGIN_')) delete process.env[name];
}
readline
  .createInterface({ input: process.stdin })
  .once('line', (line) => serve(JSON.parse(line), socket))
  .once('close', () => {
    // The host is gone.
    asking.forEach(stop);
    // Both are gone already, unless the host was killed while it was starting.
    fs.unlink(socket, () => fs.rmdir(path.dirname(socket), () => process.exit(0)));
  });
