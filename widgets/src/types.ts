/** What Python sends. */

import type { InspectorNews, View } from "./inspector/types";

export type * from "./inspector/types";

export type Bytes = Uint8Array<ArrayBuffer>;
export type Place = [x: number, y: number];
export type End = [node: string, port: string];
export type Kind = "sample" | "tensor";

/** An argument as a graph file holds it: plain JSON, or `{tag: body}`. */
export type Value = unknown;

/** A button's text, with the command that it runs. */
export interface Remedy {
  text: string;
  command: string;
  args: object;
}

export interface GraphNode {
  name: string;
  op: string;
  family: string;
  place: Place | null;
  args: Record<string, Value>;
  /** As text that can be typed, for those that are not plain values. */
  formulas: Record<string, string>;
  /** What its wired arguments were before they were wired. */
  former: Record<string, Value>;
  inputs: { key: string; label: string; kind: Kind | "wire" | "argument" }[];
  outputs: { key: string; label: string; kind: Kind; type: string; tucked: boolean }[];
  gives: [name: string, type: string][];
  device: string | null;
  problem: string | null;
  remedy: Remedy | null;
  runs: boolean;
  /** It feeds an output, and is not bypassed. */
  live: boolean;
  bypassed: boolean;
  permanent: boolean;
  /** Its data passes through a Python callback. */
  python: boolean;
  /** It stands for a closed group. */
  group: { name: string; summary: string; members: string[]; bypassed: number } | null;
  /** The path of the open group that it is in. */
  home: string;
}

export interface Wire {
  source: string;
  port: string;
  target: string;
  key: string;
  /** It passes by nodes that lie between its ends. */
  skips: boolean;
  live: boolean;
  /** It shows what a bypassed choice passes on, and cannot be edited. */
  fixed: boolean;
}

export interface Branch {
  choice: string;
  option: string;
  nodes: string[];
}

export interface Graph {
  /** Each after the nodes that feed it. */
  nodes: GraphNode[];
  wires: Wire[];
  branches: Branch[];
  /** The open groups, each after the one that it is in. */
  frames: { group: string; nodes: string[] }[];
  /** Code that came with the file, and has not run. The kernel may have `taken` its name. */
  untrusted: { op: string; text: string; taken: boolean }[];
  /** URLs that came with the file, and have not been contacted. */
  untrustedData: string[];
  canUndo: boolean;
  canRedo: boolean;
}

export interface PaletteEntry {
  op: string;
  group: string;
  family: string;
  summary: string;
  aliases: string[];
  gpuOnly: boolean;
  takes: Kind[];
  gives: Kind[];
}

export interface Param {
  name: string;
  kind: string;
  doc: string;
  default: Value;
  suggested: Value;
  required: boolean;
  main: boolean;
  perSample: boolean;
  vector: boolean;
  low: number | null;
  high: number | null;
  choices: string[];
}

export interface Schema {
  op: string;
  doc: string;
  params: Param[];
  namedInputs: boolean;
}

export interface DataSource {
  format: string;
  path: string | null;
  split: string | null;
  options: Record<string, string | boolean>;
  summary: string;
  fields: string[];
}

export interface Home {
  file: string | null;
  document: boolean;
  conflict: boolean;
  /** The conflict is that the file has been removed. */
  gone: boolean;
  fault: string;
  /** The file that holds this editor's unsaved edits. */
  draft: string;
  /** Where data that is missing was once found. */
  lastSeen: string[];
  drafts: { id: string; time: number }[];
}

export type News =
  | InspectorNews
  | ({ kind: "graph" } & Graph)
  | ({ kind: "view" } & View)
  | ({ kind: "home" } & Home)
  | { kind: "notice"; text: string; bad?: boolean }
  | { kind: "document"; text: string; save: boolean }
  | { kind: "disconnected" }
  | { kind: "catalog" };
