// Makes "stop" work for a voice agent's tool calls.

export { english } from "./engine.js";
export { Guard } from "./guard.js";
export { Unknown, Withdrawn } from "./job.js";
export { watch } from "./watch.js";

/** @typedef {import("./engine.js").Intent} Intent */
/** @typedef {import("./guard.js").Classifier} Classifier */
/** @typedef {import("./guard.js").Link} Link */
/** @typedef {import("./job.js").Call} Call */
/** @typedef {import("./job.js").GoAhead} GoAhead */
/** @typedef {import("./job.js").ToolOptions} ToolOptions */
