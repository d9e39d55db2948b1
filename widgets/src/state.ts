/** One view's state: what Python last said, and what only the browser needs to know. */

import type { Edge, Node } from "@xyflow/react";
import type * as Py from "./types";

export type FlowNode = Node<{ node: Py.GraphNode }, "card">;
export type FlowEdge = Edge<{ wire: Py.Wire }>;

export const TABS = [
  "Batch",
  "Compare",
  "A/B",
  "Journey",
  "Table",
  "Audit",
  "Profile",
  "Code",
] as const;
export type Tab = (typeof TABS)[number];
export const OVERLAYS = ["boxes", "names", "quads", "keypoints", "masks"] as const;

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
  | { kind: "zoom"; index: number; before: boolean }
  | { kind: "keys" | "trust" };

export const initial = {
  graph: null as Py.Graph | null,
  nodes: [] as FlowNode[],
  edges: [] as FlowEdge[],
  view: null as Py.View | null,
  batch: null as Py.Batch | null,
  /** Python has the tensors of `batch` at hand, for the zoom. */
  held: false,
  /** Each node's batch, for showing it at once when the node is selected. */
  batches: new Map<string, Py.Batch>(),
  failure: null as Py.Failure | null,
  cards: new Map<string, Py.Card>(),
  home: null as Py.Home | null,
  audit: null as Py.Audit | null,
  /** The number of the graph that is pinned as A. */
  baseline: null as number | null,
  versus: null as Py.Versus | null,
  profile: null as Py.Profile | null,
  progress: { done: 0, total: 1 },
  busy: false,
  auditing: false,
  profiling: false,
  connected: true,
  /** Goes up when one of the graph's operators is defined again. */
  definitions: 0,
  /** Commands that Python has yet to answer. */
  pending: 0,

  /** The node in the form and the inspector. */
  node: "",
  tab: "Batch" as Tab,
  overlays: { boxes: true, names: true, quads: true, keypoints: true, masks: true },
  auditCount: "500",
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
    case "baseline":
      return { baseline: news.number };
    case "versus":
      return { versus: news };
    case "batch":
      if (news.node !== state.node && batchIsFresh(state)) return withBatch(state, news);
      return { ...withBatch(state, news), batch: news, held: true, failure: null };
    case "ahead":
      if (news.node !== state.node || news.stamp !== state.view?.stamp || batchIsFresh(state))
        return withBatch(state, news);
      return { ...withBatch(state, news), batch: news, held: false };
    case "failure":
      return { failure: news };
    case "cards": {
      const { stamp } = news;
      const cards = new Map(state.cards);
      for (const [name, card] of Object.entries(news.cards)) {
        cards.set(name, { ...(card.error ? cards.get(name) : {}), ...card, stamp });
      }
      return { cards };
    }
    case "home":
      return { home: news };
    case "audit":
      return { audit: news };
    case "profile":
      return { profile: news };
    case "profiling":
      return { profiling: news.busy };
    case "activity":
      return { busy: news.busy };
    case "auditing":
      return { auditing: news.busy, progress: news.busy ? state.progress : initial.progress };
    case "progress":
      return { progress: news };
    case "notice":
      return { notice: { text: news.text, bad: true } };
    case "disconnected":
      return { connected: false, busy: false, auditing: false, profiling: false };
    case "catalog":
      return { definitions: state.definitions + 1 };
    case "document":
      return {};
  }
}

function withBatch({ batches, view }: State, batch: Py.Batch): Partial<State> {
  const all = [...batches, [batch.node, batch] as const];
  return { batches: new Map(all.filter(([, each]) => each.stamp === view?.stamp)) };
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

/** A graph that takes several rows gets more of the editor's height. */
export const canvasShare = ({ share, graph, nodes }: State) =>
  share ?? (nodes.length > 9 ? 0.46 : graph?.branches.length ? 0.42 : 0.34);

export const selectedNodes = (state: State) =>
  state.nodes.filter((each) => each.selected).map((each) => each.id);

/** The failure of the graph and samples as they are now. */
export const currentFailure = ({ failure, view, node }: State) =>
  failure?.stamp === view?.stamp && failure?.node === node ? failure : null;

export const showsInputs = (tab: Tab) => tab === "Compare" || tab === "Table";

export const batchIsFresh = ({ batch, view, node, tab }: State) =>
  batch !== null &&
  batch.stamp === view?.stamp &&
  batch.node === node &&
  (batch.compared || !showsInputs(tab));
