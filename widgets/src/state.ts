/** One view's state: what Python last said, and what only the browser needs to know. */

import type { Edge, Node } from "@xyflow/react";
import { inspected, inspectorState } from "./inspector/state";
import type * as Py from "./types";

export type FlowNode = Node<{ node: Py.GraphNode }, "card">;
export type FlowEdge = Edge<{ wire: Py.Wire }>;

/** Where a node picked from the palette goes. */
export interface Slot {
  place: Py.Place;
  source?: Py.End;
  target?: Py.End;
  /** It feeds all that `source` did. */
  after?: boolean;
  takes?: Py.Kind;
  gives?: Py.Kind;
  /** The mouse's place across the screen, for the palette to open near. */
  near?: number;
}

export type Dialog =
  | { kind: "save"; what: "module" | "graph" | "code" }
  | { kind: "wrap"; how: "repeat" | "some_of"; nodes: string[] }
  | { kind: "data"; node: string; key: string; source: Py.DataSource | undefined }
  | ({ kind: "zoom" } & Py.Zoomed)
  | { kind: "keys" | "trust" };

export const initial = {
  ...inspectorState,
  graph: null as Py.Graph | null,
  nodes: [] as FlowNode[],
  edges: [] as FlowEdge[],
  view: null as Py.View | null,
  home: null as Py.Home | null,
  connected: true,
  /** Goes up when one of the graph's operators is defined again. */
  definitions: 0,
  /** Commands that Python has yet to answer. */
  pending: 0,

  /** The node in the form and the inspector. */
  node: "",
  /** The canvas's share of the height, once the user has chosen one. */
  share: null as number | null,
  /** Arguments that show a port while they wait for their wire. */
  exposed: [] as Py.End[],
  unpacked: [] as string[],
  inSight: [] as string[],
  /** The wire that a dragged node would go into. */
  aimedAt: undefined as string | undefined,
  /** Goes up whenever the view should take in the whole graph again. */
  refits: 0,
  palette: null as Slot | null,
  menu: null as Py.Place | null,
  dialog: null as Dialog | null,
  notice: null as { text: string; bad: boolean; remedy?: Py.Remedy } | null,
};

export type State = typeof initial;

export function received(state: State, news: Py.News): Partial<State> {
  switch (news.kind) {
    case "graph":
      return { graph: news, ...elements(state, news) };
    case "view": {
      // A complaint about one graph does not hold for the next.
      const outdated = state.notice?.bad && news.revision !== state.view?.revision;
      const node = nodeNamed(state, state.node) ? state.node : news.node;
      return { view: news, node, notice: outdated ? null : state.notice };
    }
    case "home":
      return { home: news };
    case "notice":
      return { notice: { text: news.text, bad: news.bad ?? true } };
    case "disconnected":
      return { connected: false, busy: false, auditing: false, profiling: false };
    case "catalog":
      return { definitions: state.definitions + 1 };
    case "document":
      return {};
    default:
      return inspected(state, news);
  }
}

/** Objects that have not changed are kept, so that React redraws only what an edit touched. */
function elements(state: State, graph: Py.Graph): Partial<State> {
  const oldNodes = new Map(state.nodes.map((each) => [each.id, each]));
  const nodes = graph.nodes.map((node): FlowNode => {
    const old = oldNodes.get(node.name);
    if (old && JSON.stringify(old.data.node) === JSON.stringify(node)) return old;
    const placed = node.place && !old?.dragging && { x: node.place[0], y: node.place[1] };
    const position = placed || old?.position || { x: 0, y: 0 };
    return { ...old, id: node.name, type: "card", position, data: { node } };
  });
  const oldEdges = new Map(state.edges.map((each) => [each.id, each]));
  const edges = graph.wires.map((wire): FlowEdge => {
    const id = JSON.stringify(Object.values(wire));
    return (
      oldEdges.get(id) ?? {
        id,
        type: "wire",
        source: wire.source,
        sourceHandle: wire.port,
        target: wire.target,
        targetHandle: wire.key,
        className: `dl-${wire.port === "sample" ? "sample" : "tensor"} ${wire.live ? "" : "dl-idle"}`,
        interactionWidth: 32,
        reconnectable: !wire.fixed && "target",
        selectable: !wire.fixed,
        data: { wire },
      }
    );
  });
  const names = new Set(graph.nodes.map((node) => node.name));
  const cards = new Map([...state.cards].filter(([name]) => names.has(name)));
  const unpacked = state.unpacked.filter((name) => names.has(name));
  const exposed = state.exposed.filter(
    ([name, key]) =>
      names.has(name) && !graph.wires.some((w) => w.target === name && w.key === key),
  );
  return {
    nodes,
    edges,
    cards,
    unpacked,
    exposed,
    node: names.has(state.node) ? state.node : (state.view?.node ?? ""),
  };
}

export const nodeNamed = (state: State, name: string) =>
  state.nodes.find((each) => each.id === name)?.data.node;

/** A node's own card, or that of the closed group that it is in. */
export const cardOf = (state: State, name: string) =>
  state.graph?.nodes.find((node) => node.group?.members.includes(name))?.name ?? name;

export const TALL_SHARE = 0.48;

/** A graph that takes several rows gets more of the editor's height. */
export function canvasShare({ share, graph }: State) {
  const tops = graph?.nodes.map(({ place }) => place?.[1] ?? 0) ?? [];
  return share ?? (Math.max(...tops) - Math.min(...tops) > 120 ? TALL_SHARE : 0.36);
}

export const selectedNodes = (state: State) =>
  state.nodes.filter((each) => each.selected).map((each) => each.id);
