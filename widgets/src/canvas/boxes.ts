/** The rectangles that cards and frames take up on the canvas. */

import type { FlowNode } from "../state";
import type { Place } from "../types";

export const WIDTH = 156;
export const PITCH = 196;

export interface Box {
  left: number;
  top: number;
  right: number;
  bottom: number;
}

export const boxOf = ({ position: { x, y }, measured }: FlowNode): Box => ({
  left: x,
  top: y,
  right: x + WIDTH,
  bottom: y + (measured?.height ?? 0),
});

export const overlap = (a: Box, b: Box, gap = 0) =>
  a.left < b.right + gap &&
  b.left < a.right + gap &&
  a.top < b.bottom + gap &&
  b.top < a.bottom + gap;

export const contains = (outer: Box, inner: Box) =>
  outer.left <= inner.left &&
  outer.top <= inner.top &&
  inner.right <= outer.right &&
  inner.bottom <= outer.bottom;

export const union = (boxes: Box[]): Box => ({
  left: Math.min(...boxes.map((box) => box.left)),
  top: Math.min(...boxes.map((box) => box.top)),
  right: Math.max(...boxes.map((box) => box.right)),
  bottom: Math.max(...boxes.map((box) => box.bottom)),
});

export const boxAround = (...points: Place[]) =>
  union(points.map(([x, y]) => ({ left: x, top: y, right: x, bottom: y })));
