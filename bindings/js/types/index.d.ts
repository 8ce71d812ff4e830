export { Guard } from "./guard.js";
export type Intent = import("./engine.js").Intent;
export type Classifier = import("./guard.js").Classifier;
export type Link = import("./guard.js").Link;
export type Call = import("./job.js").Call;
export type GoAhead = import("./job.js").GoAhead;
export type ToolOptions = import("./job.js").ToolOptions;
export { Engine, english } from "./engine.js";
export { Unknown, Withdrawn } from "./job.js";
