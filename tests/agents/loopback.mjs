// Node loads this with --import. It ends an agent before it can reach past loopback.

import { Socket } from "node:net";

const connect = Socket.prototype.connect;
Socket.prototype.connect = function (...args) {
  const [first, second] = args.flat();
  const host = typeof first === "object" ? first.host : second;
  // The module that stoptest injects lies beneath this one, and leads that host to loopback.
  const isRedirected = host === "api.openai.com" && connect.name === "redirected";
  if (host !== "127.0.0.1" && !isRedirected) {
    console.error(`tried to reach ${host}`);
    process.exit(70);
  }
  return connect.apply(this, args);
};
