/** Everything that a view can do, for its components to call. */

import { createContext, useContext } from "react";
import { createStore, useStore } from "zustand";
import { arranged, PITCH } from "./canvas/layout";
import type { Link } from "./link";
import {
  initial,
  nodeNamed,
  received,
  type Slot,
  type State,
  selectedNodes,
  type Tab,
} from "./state";
import type { End, Place, Sampling, Schema } from "./types";

const CLIPBOARD = "dali-lab:clipboard";
const PAINTING_MILLISECONDS = 150;

export class Editor {
  readonly store = createStore<State>(() => initial);
  readonly get = this.store.getState;
  readonly set = this.store.setState;
  /** Where the mouse last was on the canvas. */
  pointer: Place = [0, 0];
  /** Whether the user has panned or zoomed since the last layout. */
  steered = false;
  readonly schemas = new Map<string, Schema>();
  private asked = "";

  constructor(
    private readonly link: Link,
    readonly root: HTMLElement,
  ) {
    link.listen((news) => {
      this.set((state) => received(state, news));
      if (news.kind === "document") this.announce("document", news.text);
      if (news.kind === "graph" && news.nodes.some((node) => !node.place)) this.arrange("settle");
    });
  }

  /** Rejects with Python's message. */
  async request<Result = null>(command: string, args?: object): Promise<Result> {
    if (!this.get().connected) throw new Error("The kernel has stopped. Run the cell again.");
    this.set((state) => ({ pending: state.pending + 1 }));
    try {
      return await this.link.request<Result>(command, args);
    } finally {
      this.set((state) => ({ pending: state.pending - 1 }));
    }
  }

  /** Shows Python's message instead, and then gives undefined. */
  run<Result = null>(command: string, args?: object): Promise<Result | undefined> {
    return this.request<Result>(command, args).catch((error) => {
      this.notify(error.message, true);
      return undefined;
    });
  }

  notify(text: string, bad = false) {
    this.set({ notice: { text, bad } });
  }

  /** For the JupyterLab extension, if it is there. */
  announce(kind: string, text: string) {
    this.root.dispatchEvent(new CustomEvent(`dali-lab:${kind}`, { bubbles: true, detail: text }));
  }

  focus() {
    this.root.focus({ preventScroll: true });
  }

  close() {
    this.set({ palette: null, menu: null, dialog: null });
    this.focus();
  }

  refit() {
    this.set((state) => ({ refits: state.refits + 1 }));
  }

  inspect(node: string) {
    const { batches, view, pending, node: before } = this.get();
    if (node === before && (node === view?.node || (node === this.asked && pending))) return;
    const batch = batches.get(node);
    const ready = batch && batch.stamp === view?.stamp;
    this.asked = node;
    this.set(ready ? { node, batch, held: false } : { node });
    const ask = () => {
      const { node, tab } = this.get();
      this.run("inspect", { node, compare: tab === "Compare" });
    };
    ready ? this.afterPainting(ask) : ask();
  }

  /** For a command that can wait: JupyterLab redraws its own parts whenever the kernel works. */
  private afterPainting(act: () => void) {
    this.set((state) => ({ pending: state.pending + 1 }));
    setTimeout(() => {
      act();
      this.set((state) => ({ pending: state.pending - 1 }));
    }, PAINTING_MILLISECONDS);
  }

  show(tab: Tab) {
    const { node, tab: before } = this.get();
    this.set({ tab });
    if (tab === "Compare" && tab !== before) this.run("inspect", { node, compare: true });
  }

  select(names: string[]) {
    const marked = <Item extends { selected?: boolean }>(item: Item, selected: boolean) =>
      !!item.selected === selected ? item : { ...item, selected };
    this.set(({ nodes, edges }) => ({
      nodes: nodes.map((node) => marked(node, names.includes(node.id))),
      edges: edges.map((edge) => marked(edge, false)),
    }));
    if (names.length === 1 && names[0]) this.inspect(names[0]);
  }

  sample(changes: Partial<Sampling>) {
    this.run("sample", changes);
  }

  arrange(command = "move") {
    const { nodes, edges } = this.get();
    const places = arranged(nodes, edges);
    const moved = nodes.map((node) => {
      const [x, y] = places[node.id] ?? [0, 0];
      return { ...node, position: { x, y } };
    });
    this.set({ nodes: moved });
    this.steered = false;
    this.refit();
    this.run(command, { places });
  }

  /** Opens the palette on the wire that is selected, or else on the one after the inspected node. */
  openPalette() {
    const state = this.get();
    const node = nodeNamed(state, state.node);
    const near = state.edges.filter(({ source, sourceHandle, target, targetHandle }) =>
      node?.permanent
        ? target === node.name && targetHandle === node.inputs[0]?.key
        : source === node?.name && sourceHandle === node.outputs[0]?.key,
    );
    const edge = state.edges.find((each) => each.selected) ?? (near.length === 1 && near[0]);
    this.set({ palette: edge ? this.slotIn(edge.id) : { place: this.freePlace() }, menu: null });
  }

  slotIn(id: string): Slot {
    const { nodes, edges } = this.get();
    const wire = edges.find((edge) => edge.id === id)?.data?.wire;
    const from = nodes.find((node) => node.id === wire?.source)?.position;
    if (!wire || !from) return { place: this.freePlace() };
    const kind = wire.port === "sample" ? "sample" : "tensor";
    const ends = {
      source: [wire.source, wire.port] as End,
      target: [wire.target, wire.key] as End,
    };
    return { ...ends, place: [from.x + PITCH, from.y], takes: kind, gives: kind };
  }

  freePlace(): Place {
    const { nodes } = this.get();
    const bottoms = nodes.map((node) => node.position.y + (node.measured?.height ?? 0));
    return [Math.min(...nodes.map((node) => node.position.x)), Math.max(...bottoms) + 30];
  }

  async add(op: string, { place, source, target }: Slot) {
    this.close();
    const name = await this.run<string>("add", { op, place, source, target });
    if (!name) return;
    this.select([name]);
    this.refit();
  }

  remove() {
    const state = this.get();
    const wires = state.edges.filter((e) => e.selected).map((e) => [e.target, e.targetHandle]);
    const nodes = selectedNodes(state);
    if (nodes.length + wires.length) this.run("delete", { nodes, wires });
  }

  async rename(node: string, name: string) {
    this.select([await this.request<string>("rename", { node, name })]);
  }

  /** Runs a command on the selected nodes, if there are any. */
  onSelection<Result = null>(command: string, args: object = {}) {
    const nodes = selectedNodes(this.get());
    return nodes.length
      ? this.run<Result>(command, { nodes, ...args })
      : Promise.resolve(undefined);
  }

  /** The clipboard is shared by the editors in all of the browser's tabs. */
  async copy() {
    const text = await this.onSelection<string>("copy");
    if (text) localStorage.setItem(CLIPBOARD, text);
  }

  async paste(text = localStorage.getItem(CLIPBOARD), place = this.pointer) {
    const names = text && (await this.run<string[]>("paste", { text, place }));
    if (names) this.select(names);
  }

  async duplicate() {
    const at = this.get().nodes.find((node) => node.selected)?.position;
    const text = await this.onSelection<string>("copy");
    if (at && text) this.paste(text, [at.x + 40, at.y + 60]);
  }
}

export const EditorContext = createContext<Editor | null>(null);

export function useEditor(): Editor {
  const editor = useContext(EditorContext);
  if (!editor) throw new Error("This component has to be inside an editor.");
  return editor;
}

export function useEditorState<Part>(select: (state: State) => Part): Part {
  return useStore(useEditor().store, select);
}
