// Loaded into a Node agent under test. It sends TLS connections for OpenAI's host to the loopback port
// that this file is named after, since some SDKs fix their URL and read no proxy variable.
"use strict";

const path = require("node:path");
const tls = require("node:tls");

const HOST = "api.openai.com";
const port = Number(path.basename(__filename, ".cjs"));
const connect = tls.connect;

/** @param {any[]} args */
function redirected(...args) {
  const [options, ...rest] = args;
  if (options?.host !== HOST && options?.hostname !== HOST) {
    return Reflect.apply(connect, tls, args);
  }
  const ours = { ...options, host: "127.0.0.1", hostname: "127.0.0.1", servername: HOST, port };
  return Reflect.apply(connect, tls, [ours, ...rest]);
}

tls.connect = redirected;
require("node:module").syncBuiltinESMExports();
