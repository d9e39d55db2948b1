/** The inspector's part of a view's state. */

import type { State } from "../state";
import type * as Py from "./types";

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

export const inspectorState = {
  batch: null as Py.Batch | null,
  /** Python has the tensors of `batch` at hand, for the zoom. */
  held: false,
  /** Each node's batch, for showing it at once when the node is selected. */
  batches: new Map<string, Py.Batch>(),
  failure: null as Py.Failure | null,
  cards: new Map<string, Py.Card>(),
  audit: null as Py.Audit | null,
  /** The number of the graph that is pinned as A. */
  baseline: null as number | null,
  versus: null as Py.Versus | null,
  profile: null as Py.Profile | null,
  progress: { done: 0, total: 1 },
  busy: false,
  auditing: false,
  profiling: false,
  tab: "Batch" as Tab,
  overlays: { boxes: true, names: true, quads: true, keypoints: true, masks: true },
  auditCount: "500",
  /** The frame that clips show. */
  frame: 0,
};

export function inspected(state: State, news: Py.InspectorNews): Partial<State> {
  switch (news.kind) {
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
    case "audit":
      return { audit: news };
    case "profile":
      return { profile: news };
    case "profiling":
      return { profiling: news.busy };
    case "activity":
      return { busy: news.busy };
    case "auditing":
      return {
        auditing: news.busy,
        progress: news.busy ? state.progress : inspectorState.progress,
      };
    case "progress":
      return { progress: news };
  }
}

function withBatch({ batches, view }: State, batch: Py.Batch): Partial<State> {
  const all = [...batches, [batch.node, batch] as const];
  return { batches: new Map(all.filter(([, each]) => each.stamp === view?.stamp)) };
}

/** The failure of the graph and samples as they are now. */
export const currentFailure = ({ failure, view, node }: State) =>
  failure?.stamp === view?.stamp && failure?.node === node ? failure : null;

export const showsInputs = (tab: Tab) => tab === "Compare" || tab === "Table";

export const batchIsFresh = ({ batch, view, node, tab }: State) =>
  batch !== null &&
  batch.stamp === view?.stamp &&
  batch.node === node &&
  (batch.compared || !showsInputs(tab));
