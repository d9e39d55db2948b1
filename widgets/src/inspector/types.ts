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
