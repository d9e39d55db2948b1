/** What Python sends. */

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
  /** Code that came with the file, and has not run. */
  untrusted: { op: string; text: string }[];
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

export interface SceneObject {
  id: number | null;
  name: string;
  colour: string;
  box?: [number, number, number, number];
  quad?: Place[];
  points?: [x: number, y: number, visible: number][];
}

export interface PictureScene {
  image: Bytes;
  width: number;
  height: number;
  regions: Bytes | null;
  objects: SceneObject[];
}

export interface Tensor {
  name: string;
  text: string;
  range?: string;
  rows?: string[][];
  line?: Bytes;
  heat?: Bytes;
}

export type Scene = PictureScene | { values: Tensor[] };

export interface Partner {
  index: number;
  scene: Scene | null;
}

export interface Sample {
  index: number;
  file: string;
  caption: string;
  after: Scene | null;
  before: Scene | null;
  partners: Partner[];
  lost: { id: number; name: string; reason: string }[];
}

export interface Column {
  name: string;
  role: string;
  drawn: boolean;
  cells: string[];
}

export interface Batch {
  stamp: number;
  node: string;
  /** It has the pictures from before the node too. */
  compared: boolean;
  skeleton: [number, number][];
  samples: Sample[];
  columns: Column[];
  legend: [name: string, colour: string][];
}

/** In its samples, `before` is the output of A and `after` that of B. */
export interface Versus extends Pick<Batch, "stamp" | "samples" | "legend"> {
  number: number;
  error: string | null;
}

export interface Card {
  stamp: number;
  error?: string;
  scene?: Scene | null;
  partners?: Partner[];
  onPath?: boolean;
  came?: number;
  of?: number;
  shape?: string;
  dtype?: string;
  taken?: Record<string, number> | null;
  drawn?: Record<string, string>;
}

export interface Sampling {
  start: number;
  size: number;
  seed: number;
  epoch: number;
  pinned: number[];
  picked: number[];
  focus: number | null;
}

export interface View {
  stamp: number;
  revision: number;
  node: string;
  total: number | null;
  sampling: Sampling;
}

export interface Failure {
  stamp: number;
  node: string;
  culprit: string | null;
  text: string;
}

export interface Home {
  file: string | null;
  document: boolean;
  conflict: boolean;
  fault: string;
  /** The file that holds this editor's unsaved edits. */
  draft: string;
  /** Where data that is missing was once found. */
  lastSeen: string[];
  drafts: { id: string; time: number }[];
}

export interface Audit {
  revision: number;
  seed: number;
  epoch: number;
  /** The number of the pinned graph that it was made with, or 0. */
  baseline: number;
  headlines: { name: string; value: string; baseline?: string; change?: string }[];
  plots: Bytes;
}

export interface Profile {
  revision: number;
  speed: number;
  device: string;
  shares: [node: string, share: number][];
  advice: string[];
}

export type News =
  | ({ kind: "graph" } & Graph)
  | ({ kind: "view" } & View)
  | ({ kind: "batch" | "ahead" } & Batch)
  | ({ kind: "failure" } & Failure)
  | ({ kind: "home" } & Home)
  | ({ kind: "audit" } & Audit)
  | ({ kind: "profile" } & Profile)
  | { kind: "cards"; stamp: number; cards: Record<string, Omit<Card, "stamp">> }
  | { kind: "activity" | "auditing" | "profiling"; busy: boolean }
  | { kind: "progress"; done: number; total: number }
  | ({ kind: "versus" } & Versus)
  | { kind: "baseline"; number: number | null }
  | { kind: "notice"; text: string }
  | { kind: "document"; text: string; save: boolean }
  | { kind: "disconnected" | "catalog" };
