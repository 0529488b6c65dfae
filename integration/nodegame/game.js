// A game for tests, built on Agones's own Node SDK. It pings, watches, calls Ready, and then obeys UDP commands.
//
// A command is {"id", "call", "args"}. Its reply is {"id", "result"} or {"id", "error": {"code", "message"}}.
// The call is a method of the SDK, such as "reserve" or "beta.appendListValue", or one of the commands below.
// A command runs once, however often its id is sent. Anyone who can reach the game can give commands.
"use strict";

const dgram = require("node:dgram");
const dns = require("node:dns");
const { parseArgs } = require("node:util");
const AgonesSDK = require("@google-cloud/agones-sdk");

const { values: flags } = parseArgs({
  options: {
    host: { type: "string", default: "0.0.0.0" },
    port: { type: "string", default: "7654" },
    "ping-ms": { type: "string", default: "500" },
    "no-ready": { type: "boolean", default: false },
  },
});

// gRPC asks DNS for a service configuration even for localhost. That query must not leave the machine.
dns.promises.setServers(["127.0.0.1"]);

const sdk = new AgonesSDK();
const seen = { pid: process.pid, updates: 0, last: null, errors: [] };
let pinging = true;

const commands = {
  // What the watch has delivered, and every error of the watch and health streams.
  watched: () => seen,
  pings: (on) => (pinging = on),
  env: (name) => process.env[name],
  exit: (code) => void setTimeout(() => process.exit(code), 100),
};

async function run({ id, call, args }) {
  try {
    const [, group, name] = /^(?:(alpha|beta)\.)?(.*)$/.exec(call);
    const owner = group ? sdk[group] : Object.hasOwn(commands, name) ? commands : sdk;
    return { id, result: (await owner[name](...(args ?? []))) ?? null };
  } catch (error) {
    return { id, error: { code: Number.isInteger(error.code) ? error.code : 2, message: error.details ?? error.message } };
  }
}

function listen() {
  const replies = new Map();
  const socket = dgram.createSocket("udp4");
  socket.on("message", async (data, from) => {
    let command;
    try {
      command = { ...JSON.parse(data) };
    } catch {
      return;
    }
    if (!replies.has(command.id)) replies.set(command.id, run(command));
    socket.send(JSON.stringify(await replies.get(command.id)), from.port, from.address, () => {});
  });
  socket.bind(Number(flags.port), flags.host, () => console.log(`listening on ${flags.host}:${socket.address().port}`));
}

async function main() {
  process.on("SIGTERM", () => process.exit(0));
  await sdk.connect();
  setInterval(() => pinging && sdk.health((error) => seen.errors.push(`health: ${error.message}`)), Number(flags["ping-ms"]));
  sdk.watchGameServer(
    (server) => Object.assign(seen, { updates: seen.updates + 1, last: server }),
    (error) => seen.errors.push(`watch: ${error.message}`),
  );
  listen();
  if (!flags["no-ready"]) await sdk.ready();
}

main();
