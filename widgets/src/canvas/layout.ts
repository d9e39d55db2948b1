import { Graph, graphlib, layout } from "@dagrejs/dagre";
import type { FlowEdge, FlowNode } from "../state";
import type { Place } from "../types";
import { type Box, boxOf, overlap, PITCH, WIDTH } from "./boxes";

export type Size = { width: number; height: number };
type Places = Map<string, Place>;

export const MARGIN = { x: 20, top: 28, bottom: 10 };
export const FIT = {
  padding: { x: `${MARGIN.x}px`, top: `${MARGIN.top}px`, bottom: `${MARGIN.bottom}px` },
  maxZoom: 1.1,
} as const;
const [HEIGHT, BARE_HEIGHT] = [190, 86];
const ROW_GAP = 40;
/** Between the lines of a wrapped graph there is room for a wire and a frame's heading. */
const LINE_GAP = 56;
/** A graph that fits one line at this zoom is not wrapped. */
export const UNWRAPPED_ZOOM = 0.62;
const LEAST_GAP = 16;

/**
 * Left to right. The whole graph decides the columns. The rows come from the samples alone, which
 * keeps a chain straight, and the nodes of tensors go below them where their column has any.
 */
export function arranged(nodes: FlowNode[], edges: FlowEdge[], room: Size): Record<string, Place> {
  const direct = inPortOrder(nodes, edges).filter((edge) => !edge.data?.wire.skips);
  const chained = direct.some((edge) => edge.sourceHandle === "sample");
  const carriesSample = ({ data: { node } }: FlowNode) =>
    chained && (node.permanent || node.outputs[0]?.kind === "sample");
  const columns = columnsOf(nodes, direct);
  const places: Places = new Map();
  const floors = new Map<number, number>();
  for (const band of [nodes.filter(carriesSample), nodes.filter((node) => !carriesSample(node))]) {
    const rows = new Map(
      partsOf(band, edges).flatMap((part) =>
        [...placed(part, direct)].map(([id, { y }]) => [id, y]),
      ),
    );
    const rowOf = (node: FlowNode) => rows.get(node.id) ?? 0;
    for (const node of band.sort((a, b) => rowOf(a) - rowOf(b))) {
      let x = columns.get(node.id) ?? 0;
      const packed = chained && !carriesSample(node);
      // A draw needs no input, so it can stand in the column before, if that has more room.
      const isFree = packed && !node.data.node.inputs.length;
      if (isFree && (floors.get(x - PITCH) ?? Infinity) < (floors.get(x) ?? 0)) x -= PITCH;
      const y = Math.max(packed ? 0 : rowOf(node), floors.get(x) ?? 0);
      floors.set(x, y + heightOf(node) + ROW_GAP);
      places.set(node.id, [x, y]);
    }
  }
  return Object.fromEntries(wrapped(nodes, places, room));
}

/** All the wires of a card's first branch come before those of its second, so they do not cross. */
function inPortOrder(nodes: FlowNode[], edges: FlowEdge[]): FlowEdge[] {
  const waiting = new Map(nodes.map(({ id, data }) => [id, data.node.inputs]));
  const behind = (name: string): FlowEdge[] => {
    const ports = waiting.get(name) ?? [];
    waiting.delete(name);
    return ports
      .flatMap(({ key }) => edges.filter((e) => e.target === name && e.targetHandle === key))
      .flatMap((edge) => [...behind(edge.source), edge]);
  };
  return nodes.toReversed().flatMap(({ id }) => behind(id));
}

/** Parts that no wire joins stand side by side, since the canvas is wide and low. */
function columnsOf(nodes: FlowNode[], edges: FlowEdge[]): Map<string, number> {
  const columns = new Map<string, number>();
  for (const part of partsOf(nodes, edges)) {
    const left = Math.max(-PITCH, ...columns.values()) + PITCH;
    for (const [name, { x }] of placed(part, edges)) columns.set(name, left + x);
  }
  return columns;
}

/** The sets of nodes that wires join. An output with nothing wired to it comes last. */
function partsOf(nodes: FlowNode[], edges: FlowEdge[]): FlowNode[][] {
  const graph = new Graph();
  for (const { source, target } of edges) graph.setEdge(`_${source}`, `_${target}`);
  for (const { id } of nodes) graph.setNode(`_${id}`);
  const rank = (part: FlowNode[]) => (part.some(isOutput) ? (part.length > 1 ? -1 : 1) : 0);
  return graphlib.alg
    .components(graph)
    .map((names) => nodes.filter(({ id }) => names.includes(`_${id}`)))
    .filter((part) => part.length)
    .sort((a, b) => rank(a) - rank(b));
}

const isOutput = (node: FlowNode) => node.data.node.permanent;

/** Breaks the columns into lines, like text, at the length that can be shown largest. */
function wrapped(nodes: FlowNode[], places: Places, room: Size): Places {
  const cards = nodes.map((node) => {
    const [x, y] = places.get(node.id) ?? [0, 0];
    return { name: node.id, column: Math.round(x / PITCH), y, bottom: y + heightOf(node) };
  });
  const columns = Math.max(...cards.map((card) => card.column)) + 1;
  const inLinesOf = (length: number) => {
    const moved: Places = new Map();
    let top = 0;
    for (let first = 0; first < columns; first += length) {
      const line = cards.filter(({ column }) => column >= first && column < first + length);
      const shift = top - Math.min(...line.map((card) => card.y));
      for (const { name, column, y, bottom } of line) {
        moved.set(name, [(column - first) * PITCH, y + shift]);
        top = Math.max(top, bottom + shift + LINE_GAP);
      }
    }
    return { moved, zoom: Math.min(room.width / (length * PITCH), room.height / top) };
  };
  if (room.width / (columns * PITCH) >= UNWRAPPED_ZOOM) return places;
  const options = Array.from({ length: Math.ceil(Math.sqrt(columns)) }, (_, breaks) =>
    inLinesOf(Math.ceil(columns / (breaks + 1))),
  );
  return options.reduce((best, each) => (each.zoom > best.zoom ? each : best)).moved;
}

/**
 * New places for the cards that lie on others. `fixed` stays, and pushes the others along. A
 * selected card that was dropped on another moves down.
 */
export function separated(nodes: FlowNode[], fixed?: string): Record<string, Place> {
  const rank = ({ id, selected, position }: FlowNode) =>
    id === fixed ? 0 : selected && position.x % PITCH !== 0 ? 2 : 1;
  const settled: Box[] = [];
  const moved: Places = new Map();
  for (const node of nodes.toSorted(
    (a, b) => rank(a) - rank(b) || a.position.y - b.position.y || a.position.x - b.position.x,
  )) {
    let { x, y } = node.position;
    const box = () => boxOf({ ...node, position: { x, y } });
    const blocker = () => settled.find((other) => overlap(other, box(), LEAST_GAP));
    for (let other = blocker(); other; other = blocker()) {
      const [right, down] = [other.left + PITCH, Math.ceil(other.bottom) + ROW_GAP];
      if (rank(node) < 2 && (y - other.top < ROW_GAP || right - x < down - y)) x = right;
      else y = down;
      moved.set(node.id, [x, y]);
    }
    settled.push(box());
  }
  return Object.fromEntries(moved);
}

/** A node grows when its thumbnail arrives, so one with a picture gets that room from the start. */
function heightOf({ measured, data: { node } }: FlowNode) {
  const hasPicture = node.permanent || /^sample|HW/.test(node.outputs[0]?.type ?? "");
  return Math.max(hasPicture ? HEIGHT : BARE_HEIGHT, measured?.height ?? 0);
}

function placed(nodes: FlowNode[], edges: FlowEdge[]) {
  const height = Math.max(HEIGHT, ...nodes.map(heightOf));
  const graph = new Graph().setGraph({ rankdir: "LR", ranksep: PITCH - WIDTH, nodesep: ROW_GAP });
  // By number, since dagre keeps names as keys of plain objects.
  const numbers = new Map(nodes.map((node, number) => [node.id, String(number)]));
  for (const number of numbers.values()) graph.setNode(number, { width: WIDTH, height });
  // Dagre stacks from the bottom up, and the first input should come from the top.
  for (const { source, target } of edges.toReversed()) {
    const [from, to] = [numbers.get(source), numbers.get(target)];
    if (from && to) graph.setEdge(from, to, {});
  }
  layout(graph);
  return new Map(
    [...numbers].map(([name, number]) => {
      const { x, y } = graph.node(number);
      return [name, { x: Math.round(x - WIDTH / 2), y: Math.round(y - height / 2) }];
    }),
  );
}
