import { Graph, layout } from "@dagrejs/dagre";
import type { FlowEdge, FlowNode } from "../state";
import type { Place } from "../types";

export const WIDTH = 156;
export const PITCH = 196;

/** Left to right. All nodes count as equally tall, which keeps the wires of a chain straight. */
export function arranged(nodes: FlowNode[], edges: FlowEdge[]): Record<string, Place> {
  const height = Math.max(190, ...nodes.map((node) => node.measured?.height ?? 0));
  const graph = new Graph().setGraph({ rankdir: "LR", ranksep: PITCH - WIDTH, nodesep: 36 });
  // By number, since dagre keeps names as keys of plain objects.
  const numbers = new Map(nodes.map((node, number) => [node.id, String(number)]));
  for (const number of numbers.values()) graph.setNode(number, { width: WIDTH, height });
  for (const { source, target, sourceHandle } of edges) {
    const weight = sourceHandle === "sample" ? 4 : 1;
    graph.setEdge(numbers.get(source) ?? "", numbers.get(target) ?? "", { weight });
  }
  layout(graph);
  return Object.fromEntries(
    [...numbers].map(([name, number]) => {
      const { x, y } = graph.node(number);
      return [name, [Math.round(x - WIDTH / 2), Math.round(y - height / 2)]];
    }),
  );
}
