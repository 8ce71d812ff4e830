// Loaded into a Node agent under test. It sends connections for OpenAI's host to the loopback port that
// this file is named after, since some SDKs fix their URL and read no proxy variable. In a sandbox with
// no network of its own, it does that for every host.
"use strict";

const net = require("node:net");
const path = require("node:path");

const LOOPBACK = /^(localhost|127\.[\d.]+|::1?|0\.0\.0\.0)$/;
const port = Number(path.basename(__filename, ".cjs"));
const [redirectsAll, ...openPorts] = (process.env.STOPTEST_REDIRECT ?? "").split(" ");
const connect = net.Socket.prototype.connect;

/** @param {any} options */
function isRedirected(options) {
  if (typeof options?.host !== "string" || LOOPBACK.test(options.host)) return false;
  return redirectsAll ? !openPorts.includes(String(options.port)) : options.host === "api.openai.com";
}

/**
 * @this {import("node:net").Socket}
 * @param {any[]} args
 */
function redirected(...args) {
  // Node's own modules pass their arguments on as one list.
  const given = Array.isArray(args[0]) ? args[0] : args;
  if (isRedirected(given[0])) given[0] = { ...given[0], host: "127.0.0.1", port };
  return Reflect.apply(connect, this, args);
}

net.Socket.prototype.connect = redirected;
