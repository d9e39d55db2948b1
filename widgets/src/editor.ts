/** Everything that a view can do, for its components to call. */

import { createContext, useContext } from "react";
import { createStore, useStore } from "zustand";
import { PITCH } from "./canvas/boxes";
import { Placing } from "./canvas/placing";
import { showsInputs, type Tab } from "./inspector/state";
import type { Link } from "./link";
import { initial, received, type Slot, type State, selectedNodes } from "./state";
import type { End, Place, Remedy, Sampling, Schema } from "./types";

const CLIPBOARD = "dali-lab:clipboard";
const PAINTING_MILLISECONDS = 150;

export class Editor {
  readonly store = createStore<State>(() => initial);
  readonly get = this.store.getState;
  readonly set = this.store.setState;
  /** Where the mouse last was on the canvas. */
  pointer: Place = [0, 0];
  readonly placing = new Placing(this);
  readonly schemas = new Map<string, Schema>();
  private asked = "";

  constructor(
    private readonly link: Link,
    readonly root: HTMLElement,
  ) {
    link.listen((news) => {
      this.set((state) => received(state, news));
      if (news.kind === "document") this.announce("document", news);
      if (news.kind === "graph" && news.nodes.some((node) => !node.place))
        this.placing.arrange("settle");
    });
  }

  /** Rejects with Python's message. */
  async request<Result = null>(command: string, args?: object): Promise<Result> {
    if (!this.get().connected) throw new Error("The kernel has stopped.");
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
      this.set({ notice: { text: error.message, bad: true, remedy: error.remedy } });
      return undefined;
    });
  }

  /** Resolves once Python has answered every command, or can no longer do so. */
  answered(): Promise<void> {
    return new Promise((resolve) => {
      const check = ({ pending, connected }: State) => {
        if (pending && connected) return;
        stop();
        resolve();
      };
      const stop = this.store.subscribe(check);
      check(this.get());
    });
  }

  /** The JupyterLab extension hears of a kernel's end in cases where the widget does not. */
  disconnect() {
    this.set((state) => received(state, { kind: "disconnected" }));
  }

  notify(text: string, bad = false) {
    this.set({ notice: { text, bad } });
  }

  /** For the JupyterLab extension, if it is there. */
  announce(kind: string, detail: object) {
    this.root.dispatchEvent(new CustomEvent(`dali-lab:${kind}`, { bubbles: true, detail }));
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
      this.run("inspect", { node, compare: showsInputs(tab) });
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
    if (showsInputs(tab) && tab !== before) this.run("inspect", { node, compare: true });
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

  /** Opens the palette on the wire that is selected, or else after the inspected node. */
  openPalette() {
    this.set({ palette: this.nextSlot(), menu: null });
  }

  private nextSlot(): Slot {
    const state = this.get();
    const card = state.nodes.find(({ id }) => id === state.node);
    const [node, port] = [card?.data.node, card?.data.node.outputs[0]];
    const near = state.edges.filter(({ source, sourceHandle, target, targetHandle, data }) =>
      node?.permanent
        ? target === node.name && targetHandle === node.inputs[0]?.key
        : source === node?.name && sourceHandle === port?.key && !data?.wire.fixed,
    );
    const edge = state.edges.find((each) => each.selected) ?? (near.length === 1 && near[0]);
    if (edge) return this.slotIn(edge.id);
    if (!card || !port) return { place: this.placing.freePlace() };
    return {
      place: [card.position.x + PITCH, card.position.y],
      source: [card.id, port.key],
      after: true,
      takes: port.kind,
      gives: near.length ? port.kind : undefined,
    };
  }

  slotIn(id: string): Slot {
    const { nodes, edges } = this.get();
    const wire = edges.find((edge) => edge.id === id)?.data?.wire;
    const from = nodes.find((node) => node.id === wire?.source)?.position;
    if (!wire || !from) return { place: this.placing.freePlace() };
    const kind = wire.port === "sample" ? "sample" : "tensor";
    const ends = {
      source: [wire.source, wire.port] as End,
      target: [wire.target, wire.key] as End,
    };
    return { ...ends, place: [from.x + PITCH, from.y], takes: kind, gives: kind };
  }

  async add(op: string, { place, source, target, after }: Slot) {
    this.close();
    const home = this.placing.groupAt(place);
    const name = await this.run<string>("add", { op, place, source, target, after, home });
    if (!name) return;
    this.select([name]);
    if (source && (target || after)) this.placing.makeRoomFor(name);
  }

  async mend({ command, args }: Remedy) {
    this.set({ notice: null });
    const known = this.get().nodes.map((node) => node.id);
    await this.run(command, args);
    const added = this.get().nodes.find((node) => !known.includes(node.id));
    if (added) this.placing.makeRoomFor(added.id);
  }

  async group() {
    const card = await this.onSelection<string>("group");
    if (card) this.select([card]);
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
