import { Graph, layout } from "@dagrejs/dagre";
import type { FlowEdge, FlowNode } from "../state";
import type { Place } from "../types";

export const WIDTH = 156;
export const PITCH = 196;
export const FIT = { padding: { x: "16px", top: "26px", bottom: "16px" }, maxZoom: 1.1 } as const;
const HEIGHT = 190;
const ROW_GAP = 40;

/**
 * Left to right. The whole graph decides the columns. The rows come from the samples alone, which
 * keeps a chain straight, and the nodes of tensors go below them.
 */
export function arranged(nodes: FlowNode[], edges: FlowEdge[]): Record<string, Place> {
  const direct = edges.filter((edge) => !edge.data?.wire.skips);
  const chained = direct.some((edge) => edge.sourceHandle === "sample");
  const carriesSample = ({ data: { node } }: FlowNode) =>
    chained && (node.permanent || node.outputs[0]?.kind === "sample");
  const columns = placed(nodes, direct);
  const places = new Map<string, Place>();
  const floors = new Map<number, number>();
  for (const band of [nodes.filter(carriesSample), nodes.filter((node) => !carriesSample(node))]) {
    const top = Math.max(0, ...floors.values());
    const rows = placed(band, direct);
    const rowOf = (node: FlowNode) => top + (rows.get(node.id)?.y ?? 0);
    for (const node of band.sort((a, b) => rowOf(a) - rowOf(b))) {
      const x = columns.get(node.id)?.x ?? 0;
      const packed = chained && !carriesSample(node);
      const y = Math.max(packed ? top : rowOf(node), floors.get(x) ?? 0);
      floors.set(x, y + heightOf(node) + ROW_GAP);
      places.set(node.id, [x, y]);
    }
  }
  return Object.fromEntries(places);
}

/** A node grows when its thumbnail arrives, so it gets that room from the start. */
const heightOf = (node: FlowNode) => Math.max(HEIGHT, node.measured?.height ?? 0);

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
