/** What Python sends for the inspector. */

import type { Bytes, Place } from "../types";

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
  /** The length of its clip, or 0. */
  frames: number;
  /** If its levels are not known, the values that it shows as black and white. */
  stretched: string;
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
  file: string;
  scene: Scene | null;
}

/** The objects that enter and are gained are those that leave and are lost. */
export interface Account {
  entered: number;
  gained: number;
  left: number;
  /** An id is null if the object could not be followed. */
  lost: { name: string; reason: string; ids: (number | null)[] }[];
}

export interface Sample {
  index: number;
  file: string;
  caption: string;
  after: Scene | null;
  before: Scene | null;
  partners: Partner[];
  account: Account | null;
  /** In the A/B tab, what belongs to A's picture. Null if A's data lacks the record. */
  baseline?: Pick<Sample, "caption" | "account"> | null;
}

/** One of a sample's pictures. In the A/B tab, `before` is that of A. */
export interface Zoomed {
  index: number;
  before: boolean;
  /** The place among the sample's partners. */
  partner?: number;
  frame?: number;
}

export interface Column {
  name: string;
  role: string;
  drawn: boolean;
  cells: string[];
}

/** Ignored pixels have no colour. */
export type Legend = [name: string, colour: string | null][];

export interface Pictures {
  samples: Sample[];
  legend: Legend;
}

export interface FullPicture extends Pick<Sample, "index" | "file" | "caption"> {
  scene: PictureScene;
  legend: Legend;
}

export interface Batch extends Pictures {
  stamp: number;
  node: string;
  /** It has the pictures from before the node too. */
  compared: boolean;
  skeleton: [number, number][];
  columns: Column[];
}

/** In its samples, `before` is the output of A and `after` that of B. */
export interface Versus extends Pictures {
  stamp: number;
  number: number;
  differences: [node: string, change: string][];
  /** A and B read different data sets. */
  otherData: boolean;
  error: string | null;
}

export interface Card {
  stamp: number;
  error?: string;
  scene?: Scene | null;
  caption?: string;
  account?: Account | null;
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
  shares: [name: string, share: number, nodes: string[]][];
  advice: string[];
}

export type InspectorNews =
  | ({ kind: "batch" | "ahead" } & Batch)
  | ({ kind: "failure" } & Failure)
  | ({ kind: "audit" } & Audit)
  | ({ kind: "profile" } & Profile)
  | { kind: "cards"; stamp: number; cards: Record<string, Omit<Card, "stamp">> }
  | { kind: "activity" | "auditing" | "profiling"; busy: boolean }
  | { kind: "progress"; done: number; total: number }
  | ({ kind: "versus" } & Versus)
  | { kind: "baseline"; number: number | null };
